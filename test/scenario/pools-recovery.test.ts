import assert from "node:assert/strict";
import { assertInvariants } from "../support/invariants";
import { succeeded } from "../support/scenario";
import { actions, sizeCalls } from "../support/scenario/capacity";
import { killedAfter, killedBefore } from "../support/scenario/mishaps";
import {
  addHungryApp,
  appsIn,
  BIG,
  BOTH,
  HIGHMEM,
  layoutOf,
  MAY_WAIT,
  nodeOf,
  pooled,
  SMALL,
  workersIn,
} from "../support/scenario/pools";

const pools = { highmem: HIGHMEM };

async function killed(options, seconds = 0) {
  // This release adds both workers in one call.
  const scene = await pooled({ release: "4.23" });
  await addHungryApp(scene.world);
  const since = scene.world.now;
  assert.ok((await scene.world.stack.up(scene.programFor({ pools }), options)).killed);
  await scene.world.wait(seconds);
  return { ...scene, since };
}

describe("a named pool after a mishap", () => {
  for (const [when, seconds] of [
    ["while its job still runs", 0],
    ["long after", 300],
  ] as const)
    it(`drains the pods that a killed growth let in, ${when}`, async () => {
      const { world, programFor, since } = await killed(killedAfter("scaleKubernetesCluster"), seconds);
      const { text, steps } = succeeded(await world.stack.up(programFor({ pools })));
      assert.equal(steps.length, 2, "Each worker goes out once.");
      assert.match(text, /1\. resize .*evicts 1 pod; .*adds the taint example\.com\/dedicated=memory:NoSchedule/);
      assertInvariants(world.sandbox.history, { since, pools, mayLetPodsIn: true, finished: true });
      assert.deepEqual([layoutOf(world), sizeCalls(world), await appsIn(world, "highmem")], [BOTH, 1, []]);
      await world.assertSettled(programFor({ pools }));
    });

  it("makes the call that a killed run only announced", async () => {
    const { world, up } = await killed(killedBefore("scaleKubernetesCluster"));
    await up({ pools });
    assert.deepEqual([layoutOf(world), sizeCalls(world)], [BOTH, 1]);
  });

  it("takes only as many untagged workers as it had asked for", async () => {
    const { world, programFor } = await killed(killedAfter("scaleKubernetesCluster"), 120);
    await world.operator.call("scaleKubernetesCluster", { id: world.id, size: 5 });
    succeeded(await world.stack.up(programFor({ workers: { offering: SMALL }, pools })));
    assert.deepEqual(layoutOf(world), [...BOTH, `base ${SMALL}`]);
  });

  it("finishes the resize of new workers, which have taken no pod meanwhile", async () => {
    const { world, up } = await killed(killedAfter("stopVirtualMachine"), 60);
    assert.match(actions(await up({ pools })), /resize label$/);
    assert.deepEqual([layoutOf(world), await appsIn(world, "highmem")], [BOTH, []]);
  });

  it("lifts a holding taint that is left on a finished node", async () => {
    const { world, up } = await pooled();
    await up({ pools });
    await world.nodes.taint(workersIn(world, "highmem")[0].id, { key: "pulumi-cks.io/joining", effect: "NoSchedule" });
    assert.equal(actions(await up({ pools })), "label");
  });

  it("deletes the Nodes of a growth that CloudStack took back", async () => {
    const { world, programFor, up } = await pooled({ release: "4.23" });
    const mend = world.operator.faults.limitHosts({ spareCpus: 2, seenByEstimate: false });
    assert.match(await world.failure(programFor({ pools }), { pools }), /That call added no VM/);
    assert.equal((await world.nodes.nodes()).length, 3);
    mend();
    await world.wait(60);
    await up({ pools });
  });

  it("keeps the VM that a failed growth left before 4.23, and names the cure", async () => {
    const { world, programFor } = await pooled();
    world.operator.faults.limitHosts({ spareCpus: 2, seenByEstimate: false });
    assert.match(await world.failure(programFor({ pools }), { pools }), /It left .* in the cluster/);
    assert.equal(workersIn(world).length, 2);
    assert.match((await world.stack.preview(programFor({ pools }))).text, /node_count/);
  });

  for (const release of ["4.19", "4.22"])
    it(`on ${release} removes new workers again whose offering fits no host`, async () => {
      const { world, programFor } = await pooled({ release });
      world.operator.faults.fitNoHost(BIG);
      assert.match(
        await world.failure(programFor({ pools })),
        /CKS_VM_WONT_START[^]*no host has room for cks-4x8[^]*was removed again/,
      );
      await world.wait(60);
      assert.deepEqual([layoutOf(world), world.cluster.state], [BOTH.slice(0, 2), "Running"]);
    });

  it("gets its labels and taints back on a Node that was made again, and loses the pods that came meanwhile", async () => {
    const { world, up } = await pooled({}, {}, MAY_WAIT);
    await up({ pools });
    const [vm] = workersIn(world, "highmem");
    await world.nodes.request("DELETE", `/api/v1/nodes/${vm.nodeName}`);
    await world.operator.call("rebootVirtualMachine", { id: vm.id });
    await addHungryApp(world);
    await world.wait(90);
    assert.deepEqual(await appsIn(world, "highmem"), ["hungry"]);
    assert.equal(actions(await up({ pools })), "taint");
    assert.deepEqual([await appsIn(world, "highmem"), (await nodeOf(world, vm)).labels.tier], [[], "memory"]);
  });

  it("gets a deleted Node back before its VM is started", async () => {
    const { world, up } = await pooled();
    await up({ pools });
    const [vm] = workersIn(world, "highmem");
    await world.stop(vm);
    await world.nodes.request("DELETE", `/api/v1/nodes/${vm.nodeName}`);
    await addHungryApp(world);
    await up({ pools });
    assert.deepEqual(await appsIn(world, "highmem"), []);
  });

  it("keeps a held worker that will not start on a new offering, if it has a volume", async () => {
    const { world, programFor, up } = await pooled();
    await up({ pools: { highmem: { ...HIGHMEM, size: 1 } } });
    const [vm] = workersIn(world, "highmem");
    await world.during(world.nodes.addVolume({ name: "data", node: vm.nodeName }));
    await world.nodes.taint(vm.id, { key: "pulumi-cks.io/joining", effect: "NoSchedule" });
    world.operator.faults.fitNoHost("cks-8x16");
    await world.failure(programFor({ pools: { highmem: { ...HIGHMEM, size: 1, offering: "cks-8x16" } } }));
    assert.deepEqual(layoutOf(world), BOTH.slice(0, 3));
  });

  it("is rolled back after someone has had CKS resize every worker", async () => {
    const { world, up } = await pooled();
    await up({ pools });
    await world.operator.call("stopKubernetesCluster", { id: world.id });
    const offering = world.operator.idOf("offerings", "cks-8x16");
    await world.operator.call("scaleKubernetesCluster", {
      id: world.id,
      "nodeofferings[0].node": "worker",
      "nodeofferings[0].offering": offering,
    });
    await world.operator.call("startKubernetesCluster", { id: world.id });
    await world.wait(60);
    assert.equal(actions(await up({ pools })), "resize resize resize resize");
    assert.deepEqual(layoutOf(world), BOTH);
  });
});

describe("a named pool's growth while CloudStack does not answer", () => {
  it("holds the new Node all the same", async () => {
    const { world, up } = await pooled({ durations: undefined });
    await world.during(world.nodes.addCni());
    await addHungryApp(world);
    const { clock } = world.sandbox;
    let silentUntil = 0;
    world.operator.intercept(({ command }) => {
      if (command === "scaleKubernetesCluster") silentUntil = clock.now() + 100_000;
      else if (clock.now() < silentUntil) return { when: "before", fault: 503 };
    });
    await up({ pools });
    assert.deepEqual(await appsIn(world, "highmem"), []);
  });
});
