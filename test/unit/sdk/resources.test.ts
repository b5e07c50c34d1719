import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { Cluster, NodePool } from "../../../sdk";

const BASE = { zone: "zone-1", kubernetesVersion: "1.33.1", controlPlane: { offering: "cks-2x4" } };
const valueOf = (output) => new Promise((resolve) => pulumi.output(output).apply(resolve));

describe("the SDK's resources", () => {
  const inputs = new Map<string, pulumi.Inputs>();
  const sent = async (resource: pulumi.Resource) => inputs.get(String(await valueOf(resource.urn)));

  before(() =>
    pulumi.runtime.setMocks({
      call: () => ({}),
      newResource({ name, inputs: given }) {
        inputs.set(given.__urn, given);
        return { id: `${name}-id`, state: { ...given, kubeconfig: "the kubeconfig" } };
      },
    }),
  );

  it("mark the secret inputs that the program forgot, and no others", async () => {
    const opensearch = { url: "https://search", namespace: "n", selector: "s", password: "p2" };
    const given = await sent(
      new Cluster("marked", {
        ...BASE,
        registry: { url: "https://registry", username: "u", password: "p1" },
        workers: { offering: "cks-2x4", rollout: { evacuate: [{ command: ["x"] }, { opensearch }] } },
        kubernetes: { tlsServerName: "kubernetes" },
        ssh: Promise.resolve({ privateKey: "p3" }),
      }),
    );
    // Mocks show a nested secret as a secret of the whole argument.
    const secrets = Object.keys(given).filter((key) => pulumi.runtime.isRpcSecret(given[key]));
    assert.deepEqual(secrets.sort(), ["registry", "ssh", "workers"]);
  });

  it("pass a Cluster's access and id on to its pool, whose own settings win", async () => {
    const cluster = new Cluster("parent", { ...BASE, project: "team-a", ssh: { user: "a" } });
    const given = await sent(new NodePool("child", { cluster, offering: "cks-2x4", ssh: { user: "b" } }));
    assert.deepEqual([given.cluster, given.project, given.ssh], ["parent-id", "team-a", { user: "b" }]);
  });

  it("give a pool the id of an adopted cluster, and never the name that found it", async () => {
    const cluster = new Cluster("adopter", { ...BASE, adopt: "legacy" });
    const given = await sent(new NodePool("follower", { cluster, offering: "cks-2x4" }));
    assert.deepEqual([given.cluster, given.__program.clusterUrn], ["adopter-id", await valueOf(cluster.urn)]);
  });

  it("name both claimants of a pool, on one line", () => {
    const cluster = new Cluster("whole", { ...BASE, workers: { offering: "cks-2x4" } });
    assert.throws(() => new NodePool("a\nb", { cluster, offering: "cks-2x4" }), /"whole" and "a.b" both manage/);
  });

  describe("cluster.provider", () => {
    const home = process.cwd();
    beforeEach(() => process.chdir(fs.mkdtempSync(path.join(os.tmpdir(), "cks-sdk-"))));
    afterEach(() => {
      const scratch = process.cwd();
      process.chdir(home);
      fs.rmSync(scratch, { recursive: true });
    });

    it("says which package to install", () => {
      assert.throws(() => new Cluster("bare", BASE).provider, /npm install @pulumi\/kubernetes/);
    });

    it("is made once, by the program's own copy of the package, from the kubeconfig", async () => {
      fs.mkdirSync("node_modules/@pulumi/kubernetes", { recursive: true });
      const source = "exports.Provider = class { constructor(name, args) { this.args = args; } };";
      fs.writeFileSync("node_modules/@pulumi/kubernetes/index.js", source);
      const cluster = new Cluster("served", BASE);
      assert.equal(cluster.provider, cluster.provider);
      assert.equal(await valueOf(cluster.provider["args"].kubeconfig), "the kubeconfig");
    });
  });
});
