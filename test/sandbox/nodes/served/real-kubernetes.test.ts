import assert from "node:assert/strict";
import { once } from "node:events";
import { Socket } from "node:net";
import * as k8s from "@kubernetes/client-node";
import { ensureTools, type KubernetesTools } from "../../../../scripts/tools";
import { kubernetesContract } from "../contract";
import { configOf, frontContract } from "../front-contract";
import { seedServed, type Seeded } from "../seeded";

describe("the real Kubernetes", function () {
  this.timeout(600_000);
  let programs: KubernetesTools | undefined;
  let cluster: Seeded;

  before(async () => {
    // It throws when CKS_REQUIRE_REAL_KUBERNETES=1 and the programs cannot be had.
    programs = (await ensureTools()).kubernetes;
    if (!programs) console.log("    There is no real Kubernetes here: the contract runs on the in-memory one alone.");
    cluster = await seedServed(programs ?? "memory");
  });
  after(() => cluster?.close());

  kubernetesContract(() => cluster);
  frontContract(() => cluster);

  it("passes a watch on as it happens, which the in-memory one refuses", async () => {
    const seen = await new Promise((resolve) => {
      const query = { fieldSelector: "metadata.name=worker-1", resourceVersion: "0" };
      void new k8s.Watch(configOf(cluster)).watch("/api/v1/nodes", query, resolve, (error) => resolve(error?.message));
    });
    assert.equal(seen, programs ? "ADDED" : "Method Not Allowed");
  });

  it("says which program failed when it cannot start", async () => {
    const missing = "/no/such/etcd";
    const broken = { etcd: missing, apiserver: missing, scheduler: missing, controllerManager: missing };
    await assert.rejects(seedServed(broken), /did not start, because \/no\/such\/etcd ended/);
  });

  // Mocha runs nested suites after plain tests, and this has to come last.
  describe("once closed", () => {
    it("stops answering", async () => {
      await cluster.close();
      await assert.rejects(once(new Socket().connect(cluster.machines.apiAddress), "connect"), {
        code: "ECONNREFUSED",
      });
    });
  });
});
