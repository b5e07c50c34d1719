/**
 * The marks that an unfinished run leaves on a user's cluster, written out as format 1 has them. They take nothing from
 * the provider's code, and are never edited: if one of these fails, an upgrade would strand that user's rollout.
 */
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { LIVE, QUICK, Stack, World } from "../support/scenario";

const big = { offering: "cks-4x8" };
const offerings = (world: World) => world.cluster.workers.map(({ offering }) => offering);
const idOf = (world: World, offering: string) => world.operator.idOf("offerings", offering);

function tag(world: World, vm: { id: string }, key: string, value: string) {
  const tags = { "tags[0].key": key, "tags[0].value": value };
  return world.operator.call("createTags", { resourcetype: "UserVm", resourceids: vm.id, ...tags });
}

const tagCluster = (world: World, key: string, value: string) => tag(world, world.cluster.controls[0], key, value);

function cordon(world: World, { nodeName }: { nodeName: string }) {
  return world.nodes.request("PATCH", `/api/v1/nodes/${nodeName}`, {
    metadata: { annotations: { "pulumi-cks.io/cordon": '{"v":1}' } },
    spec: { unschedulable: true },
  });
}

describe("marks of format 1", () => {
  it("a restart: the stopped worker is finished first, and is not the one to leave", async () => {
    const world = await World.withCluster(QUICK);
    const [first, second] = world.cluster.workers;
    const { bootId } = (await world.nodes.nodes()).find(({ name }) => name === second.nodeName);
    await tag(world, second, "pulumi-cks.io/restart", `{"v":1,"from":"${idOf(world, "cks-2x4")}","boot":"${bootId}"}`);
    await cordon(world, second);
    await world.stop(second);
    await world.converge(world.pool({ ...big, size: 2 }));
    assert.equal(world.calls(0, "scaleVirtualMachine")[0].vmId, second.id);
    assert.deepEqual(
      world.cluster.workers.map(({ id }) => id),
      [first.id, second.id],
    );
  });

  it("a live resize: the scaled worker's guest and Node are brought up to date", async () => {
    const world = await World.withCluster(LIVE);
    const last = world.cluster.workers[2];
    await tag(world, last, "pulumi-cks.io/live", `{"v":1,"from":"${idOf(world, "cks-2x4")}"}`);
    await cordon(world, last);
    await world.operator.call("scaleVirtualMachine", { id: last.id, serviceofferingid: idOf(world, "cks-4x8") });
    const { text } = await world.converge(world.pool(big));
    assert.match(text, new RegExp(`1\\. resize +${last.name} +live.*an earlier run left it half done`));
  });

  it("a removal: that worker goes, and not the newest", async () => {
    const world = await World.withCluster(QUICK);
    const [oldest, ...rest] = world.cluster.workers;
    await tag(world, oldest, "pulumi-cks.io/remove", `{"v":1,"from":"${idOf(world, "cks-2x4")}"}`);
    await world.converge(world.pool({ size: 2 }));
    assert.deepEqual(
      world.cluster.workers.map(({ id }) => id),
      rest.map(({ id }) => id),
    );
  });

  it("the lock: it holds up another stack, and its own stack clears it", async () => {
    const world = await World.withCluster(QUICK);
    await tagCluster(world, "pulumi-cks.io/lock", '{"v":1,"stack":"shop/prod","resource":"workers","run":"0a1b2c3d"}');
    const { error } = await new Stack(world, "staging").up(world.pool({ size: 2 }));
    assert.match(error, /CKS_LOCKED.*workers of stack shop\/prod/);
    await world.converge(world.pool({}));
  });

  it("an offline resize: the cluster that it stopped is started", async () => {
    const world = await World.withCluster(QUICK);
    const from = `{"worker":"${idOf(world, "cks-2x4")}"}`;
    await tagCluster(world, "pulumi-cks.io/offline", `{"v":1,"stack":"shop/prod","from":${from}}`);
    await world.operator.call("stopKubernetesCluster", { id: world.id });
    await world.converge(world.pool({ ...big, rollout: { method: "offline" } }), { allowOutage: true });
    assert.deepEqual([world.cluster.state, ...offerings(world)], ["Running", ...Array(3).fill("cks-4x8")]);
  });

  it("a paused growth: it stays paused, and goes on from where it began", async () => {
    const world = await World.withCluster(QUICK);
    const small = idOf(world, "cks-2x4");
    const mark = `{"v":1,"fromSize":1,"toSize":5,"fromOffering":"${small}","toOffering":"${small}"}`;
    await tagCluster(world, "pulumi-cks.io/rollout-worker", mark);
    await world.converge(world.pool({ size: 5, rollout: { batches: 2, pauseAfterBatch: 1 } }), { paused: true });
    assert.deepEqual([world.stack.outputs("workers").status, world.cluster.workers.length], ["paused", 3]);
    await world.converge(world.pool({ size: 5, rollout: { batches: 2 } }));
    assert.equal(world.cluster.workers.length, 5);
  });

  it("an evacuation: its hook is found again, and restores the node", async () => {
    const world = await World.withCluster(QUICK);
    const { evacuate, runs } = world.watchEvacuations();
    const { id, nodeName } = world.cluster.workers[0];
    const hook = "75ae294c962e";
    const key = createHash("sha256").update(`${id} ${hook} `).digest("hex").slice(0, 12);
    const mark = `{"v":1,"role":"worker","node":"${nodeName}","vm":"${id}","hook":"${hook}","name":""}`;
    await tagCluster(world, `pulumi-cks.io/evacuation-${key}`, mark);
    await world.converge(world.pool({ rollout: { evacuate } }));
    assert.deepEqual(
      runs.map(({ node, phase }) => [node, phase]),
      [[nodeName, "restore"]],
    );
  });

  it("a detached VM: it is destroyed", async () => {
    const world = await World.withCluster(QUICK);
    const { id } = world.operator.deployVm(world.id);
    await world.operator.stopVm(id);
    await tagCluster(world, `pulumi-cks.io/detached-${id}`, '{"v":1}');
    await world.converge(world.pool({}));
    assert.deepEqual(
      world.calls(0, "destroyVirtualMachine").map(({ vmId }) => vmId),
      [id],
    );
  });

  it("a steering taint: it is lifted", async () => {
    const world = await World.withCluster(QUICK);
    const { nodeName } = world.cluster.workers[0];
    const taints = [{ key: "pulumi-cks.io/restart-pending", effect: "PreferNoSchedule" }];
    await world.nodes.request("PATCH", `/api/v1/nodes/${nodeName}`, { spec: { taints } });
    await world.converge(world.pool({}));
    assert.deepEqual((await world.nodes.nodes()).find(({ name }) => name === nodeName).taints, []);
  });

  it("a paused autoscaler: it runs again", async () => {
    const autoscaling = { min: 1, max: 4 };
    const world = await World.withCluster(QUICK, { autoscaling });
    await world.nodes.request("PATCH", "/apis/apps/v1/namespaces/kube-system/deployments/cluster-autoscaler", {
      metadata: { annotations: { "pulumi-cks.io/paused": '{"v":1,"resource":"workers","replicas":1}' } },
      spec: { replicas: 0 },
    });
    await world.wait(60);
    assert.deepEqual(await world.operator.autoscale(world.id, { size: 4 }), { outcome: "not-running" });
    await world.converge(world.pool({ autoscaling }));
    await world.wait(60);
    assert.deepEqual(await world.operator.autoscale(world.id, { size: 4 }), { outcome: "scaled" });
  });
});
