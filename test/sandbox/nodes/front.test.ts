import assert from "node:assert/strict";
import { CoreV1Api } from "@kubernetes/client-node";
import { configOf, frontContract } from "./front-contract";
import { seedServed, type Seeded } from "./seeded";

describe("the in-memory Kubernetes behind a socket", () => {
  let cluster: Seeded;
  before(async () => (cluster = await seedServed("memory")));
  after(() => cluster.close());

  frontContract(() => cluster);

  it("can have a certificate that covers only the name kubernetes", async () => {
    const other = await seedServed("memory", { certificateLacksPublicAddress: true });
    try {
      const list = (name?: string) => configOf(other, name).makeApiClient(CoreV1Api).listNode();
      await assert.rejects(list(), { code: "ERR_TLS_CERT_ALTNAME_INVALID" });
      assert.equal((await list("kubernetes")).items.length, 3);
    } finally {
      await other.close();
    }
  });
});
