import assert from "node:assert/strict";
import { E2E_TIMEOUT, planLines, program, Rig } from "../support/end-to-end";

describe("a cluster's life cycle", function () {
  this.timeout(E2E_TIMEOUT);
  const rig = Rig.forSuite({ kubernetes: "memory" });
  const URN = "urn:pulumi:test::scratch::pulumi-nodejs:dynamic/cks:Cluster::prod";
  const verbs = (output: string) => planLines(output).map(([verb]) => verb);
  const declare = (args: string) => `
    const cluster = new cks.Cluster("prod", {
      zone: "zone-1", controlPlane: { offering: "cks-2x4" }, deletionProtection: false, ${args}
    });
    new cks.NodePool("workers", { cluster, offering: "cks-2x4", size: 1 });
    exports.status = cluster.status;`;

  before(() => rig.up(declare(`kubernetesVersion: "1.33.1"`)));

  it("upgrades and stops", async () => {
    const output = await rig.up(declare(`kubernetesVersion: "1.34.3", state: "stopped"`), { allowOutage: true });
    assert.deepEqual(verbs(output), ["upgrade", "stop"]);
    assert.deepEqual([rig.cluster.version, rig.cluster.state], ["1.34.3", "Stopped"]);
  });

  it("starts", async () => {
    const output = await rig.up(declare(`kubernetesVersion: "1.34.3"`), { allowOutage: true });
    assert.deepEqual([verbs(output), rig.cluster.state], [["start"], "Running"]);
    assert.match(output, /status: "converged"/);
  });

  it("makes a new cluster for --replace, and then deletes the old one", async () => {
    const [old, since] = [rig.cluster.id, rig.now];
    const { output } = await rig.project.succeed(["up", "--yes", "--skip-preview", "--replace", URN]);
    assert.match(output, new RegExp(`already has the cluster ${old}`));
    const calls = rig.events("call", since).filter(({ name }) => /^(create|delete)KubernetesCluster/.test(name));
    assert.deepEqual(
      calls.map(({ clusterId }) => clusterId),
      [undefined, old],
    );
    assert.deepEqual([rig.sandbox.operator.clusters().length, rig.cluster.state], [1, "Running"]);
  });

  it("drops a deleted cluster, its pool and its kubeconfig on refresh", async () => {
    await rig.sandbox.operator.call("deleteKubernetesCluster", { id: rig.cluster.id });
    assert.match(await rig.readOnly("refresh", "--yes", "--skip-preview"), /- 3 deleted/);
  });

  it("destroys a cluster whose creation failed", async () => {
    rig.sandbox.operator.faults.failNextCreate("worker-vm");
    rig.project.writeProgram(program(declare(`kubernetesVersion: "1.33.1", deletionProtection: true`)));
    const { output } = await rig.project.run(["up", "--yes", "--skip-preview"]);
    assert.match(output, /CKS_CREATE_FAILED: .*Provisioning node VM failed/);
    await rig.project.succeed(["destroy", "--yes", "--skip-preview"]);
    assert.deepEqual(rig.sandbox.operator.vms(), []);
  });
});
