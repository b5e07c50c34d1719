import assert from "node:assert/strict";
import { RELEASES } from "../../../sandbox";
import { MINUTE, withCluster } from "./client";

describe("sandbox: a stopped worker", () => {
  for (const release of RELEASES.filter((other) => other !== "next")) {
    it(`blocks all scaling on ${release}, until it is started`, async () => {
      const { takeDown, scaleFails, refused, operator, workers, id } = await withCluster({ release });
      await takeDown(workers[0]);
      await scaleFails({ size: 3 }, /is in Alert state and can not be scaled/);
      await scaleFails({ nodeids: workers[0].id }, /is in Alert state and can not be scaled/);
      await refused("destroyVirtualMachine", { id: workers[0].id }, /Instance is a part of a Kubernetes cluster/);
      await operator.startVm(workers[0].id);
      await operator.awaitState(id, "Running");
    });
  }

  it("keeps 4.22 in Alert while its Node is cordoned", async () => {
    const { takeDown, kubernetes, operator, workers, clock, view, id } = await withCluster();
    await kubernetes.cordon(workers[0].id);
    await takeDown(workers[0]);
    await operator.startVm(workers[0].id);
    await clock.advance(10 * MINUTE);
    assert.equal(view().state, "Alert");
    await kubernetes.uncordon(workers[0].id);
    await operator.awaitState(id, "Running");
  });

  for (const [release, state] of [
    ["4.20", "Alert"],
    ["4.21", "Running"],
  ]) {
    it(`leaves ${release} in ${state} when the cluster is started with its kubelet hung`, async () => {
      const { takeDown, kubernetes, ok, workers, id } = await withCluster({ release });
      kubernetes.hangKubelet(workers[0].id, "forGood");
      await takeDown(workers[0]);
      assert.equal((await ok("startKubernetesCluster", { id })).kubernetescluster.state, state);
    });
  }

  it("is not what a reboot looks like to the scanner", async () => {
    const { ok, workers, history } = await withCluster();
    await ok("rebootVirtualMachine", { id: workers[0].id });
    assert.ok(!history.events.some((event) => event.kind === "cluster" && event.state === "Alert"));
  });

  it("takes the cluster to Stopped when all the others stop too", async () => {
    const { operator, view, id } = await withCluster();
    for (const vm of view().members) await operator.stopVm(vm.id);
    await operator.awaitState(id, "Stopped");
  });
});

describe("sandbox: scaling in Alert on next", () => {
  it("removes the down worker first, without starting or draining it", async () => {
    const { takeDown, scale, workers, workerIds, view, history } = await withCluster(
      { release: "next" },
      { workers: 3 },
    );
    await takeDown(workers[0]);
    await scale({ size: 2 });
    assert.deepEqual([view().state, workerIds()], ["Running", [workers[1].id, workers[2].id]]);
    assert.ok(!history.events.some((event) => event.kind === "node" && event.cordoned));
  });

  it("grows past a down worker, and returns to Alert", async () => {
    const { takeDown, scale, workers, operator, id } = await withCluster({ release: "next" });
    await takeDown(workers[0]);
    await scale({ size: 3 });
    assert.equal((await operator.awaitState(id, "Alert")).size, 3);
  });

  it("refuses all else, in words that the old refusal lacks", async () => {
    const { takeDown, scaleFails, byRole, workers, control } = await withCluster({ release: "next" });
    await takeDown(workers[0]);
    await scaleFails({ size: 3, ...byRole({ worker: "cks-4x8" }) }, /Recover the cluster before/);
    await scaleFails({ size: 2 }, /and the request does neither/);
    await scaleFails({ nodeids: control.id }, /only worker nodes can be removed from it/);
    await takeDown(control);
    await scaleFails({ size: 1 }, /its first control node VM is not running/);
  });
});

describe("sandbox: detaching and external nodes", () => {
  it("detaches a dead worker only once its SSH forward is gone", async () => {
    const { takeDown, ok, refused, operator, kubernetes, workers, view, id } = await withCluster();
    const [dead] = workers;
    await takeDown(dead);
    operator.faults.refuseStart(dead.id);
    await refused("startKubernetesCluster", { id }, /Failed to start all VMs/);
    await refused("removeNodesFromKubernetesCluster", { id, nodeids: dead.id }, /Failed to remove node\(s\)/);

    await kubernetes.request("DELETE", `/api/v1/nodes/${dead.nodeName}`);
    const { portforwardingrule: rules } = await ok("listPortForwardingRules");
    await ok("deletePortForwardingRule", { id: rules.find((rule) => rule.virtualmachineid === dead.id).id });
    await ok("removeNodesFromKubernetesCluster", { id, nodeids: dead.id });
    assert.deepEqual([view().state, view().size, view().workers], ["Running", 1, [workers[1]]]);

    await refused("destroyVirtualMachine", { id: dead.id, expunge: true }, /allow.user.expunge.recover.vm/, 531);
    await ok("destroyVirtualMachine", { id: dead.id });
    await refused("deleteKubernetesCluster", { id }, /has instances using it which are not part/);
  });

  it("lowers the size again when a removal is repeated", async () => {
    const { ok, workers, view, id } = await withCluster({}, { workers: 3 });
    await ok("removeNodesFromKubernetesCluster", { id, nodeids: workers[0].id });
    await ok("removeNodesFromKubernetesCluster", { id, nodeids: workers[0].id });
    assert.deepEqual([view().size, view().workers.length], [1, 2]);
  });

  it("counts an external node in the size, and leaves it in place when it is named for removal", async () => {
    const { operator, ok, refused, scale, kubernetes, view, id } = await withCluster();
    const external = await operator.addExternalNode(id);
    const [{ virtualmachines }] = (await ok("listKubernetesClusters")).kubernetescluster;
    assert.equal(virtualmachines.find((vm) => vm.isexternalnode).id, external.id);
    assert.deepEqual([view().size, external.sshPort, (await kubernetes.nodes()).length], [3, 2225, 4]);
    await scale({ size: 4 });
    assert.equal(operator.vm(external.id).sshPort, 2226);
    await scale({ nodeids: external.id });
    assert.deepEqual([view().size, view().workers.length], [3, 4]);
    await refused("deleteKubernetesCluster", { id }, /external node\(s\) present/);
  });

  it("takes none on a shared network, or from a template that is not for CKS", async () => {
    const { operator, refused, id } = await withCluster({}, { network: "shared" });
    operator.stock.addTemplate({ name: "plain", forCks: false });
    const adding = (spare) => ({ id, nodeids: operator.deployVm(id, spare).id });
    await refused("addNodesToKubernetesCluster", adding({ template: "plain" }), /No valid nodes found/);
    await refused("addNodesToKubernetesCluster", adding({}), /Failed to retrieve public IP/);
  });
});
