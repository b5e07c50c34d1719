import assert from "node:assert/strict";
import { realisticDurations } from "../../sandbox/durations";
import { cluster, type Declaration, describeThroughBoth, QUICK, Stack, World } from "../support/scenario";
import {
  assertWithin,
  duringLongDrain,
  duringLongHook,
  isCordoned,
  justBefore,
  killedAfter,
  MINUTE,
  SECOND,
  workerOfferings,
} from "../support/scenario/mishaps";
import type { RunOptions } from "../support/scenario/stack";

const big = { offering: "cks-4x8" };
const sent = (world: World, command: string) => () => world.calls(0, command).length > 0;
const states = (world: World) => [...new Set(world.cluster.members.map(({ state }) => state))];

describeThroughBoth("Ctrl-C while nodes are off", () => {
  const offline = { ...big, rollout: { method: "offline" } };

  for (const command of [
    "stopKubernetesCluster",
    "stopVirtualMachine",
    "scaleKubernetesCluster",
    "startKubernetesCluster",
    "startVirtualMachine",
  ]) {
    it(`leaves the cluster running, when it comes during the ${command} of \`offline\``, async () => {
      const world = await World.withCluster(QUICK);
      const { error } = await world.stack.up(world.pool(offline), { cancelled: sent(world, command) });
      assert.deepEqual([world.cluster.state, ...states(world)], ["Running", "Running"]);
      assert.match(error, /^$|CKS_CANCELLED/);
      await world.converge(world.pool(offline), { allowOutage: true });
      assert.deepEqual(workerOfferings(world), Array(3).fill("cks-4x8"));
    });
  }

  it("leaves the cluster running, when the run has taken over an `offline` that was killed", async () => {
    const world = await World.withCluster(QUICK);
    await world.stack.up(world.pool(offline), killedAfter("stopKubernetesCluster"));
    await world.wait(60);
    await world.stack.up(world.pool(offline), { cancelled: sent(world, "scaleKubernetesCluster") });
    assert.deepEqual([world.cluster.state, ...states(world)], ["Running", "Running"]);
  });

  for (const role of ["worker", "control", "etcd"]) {
    it(`brings back the ${role} node that it has stopped, and stops no other`, async () => {
      const world = await World.withCluster(QUICK, { controlNodes: 3, etcdNodes: 3 });
      const cancelled = sent(world, "stopVirtualMachine");
      assert.match(await world.failure(world.pool({ role, ...big }), {}, { cancelled }), /CKS_CANCELLED/);
      assert.deepEqual([world.calls(0, "stopVirtualMachine").length, ...states(world)], [1, "Running"]);
      assert.ok((await world.nodes.nodes()).every(({ ready, cordoned }) => ready && !cordoned));
    });
  }
});

describe("Ctrl-C in a long wait", () => {
  /** Presses it half a minute after `waiting` has come true. */
  async function assertEndsPromptly(
    world: World,
    program: Declaration[],
    waiting: () => boolean,
    options: RunOptions = {},
  ) {
    const { clock } = world.sandbox;
    let pressAt: number | undefined;
    const cancelled = () => {
      if (waiting()) pressAt ??= clock.now() + 30 * SECOND;
      return clock.now() >= pressAt;
    };
    const { error } = await world.stack.up(program, { ...options, cancelled });
    assertWithin(world, MINUTE, pressAt);
    assert.match(error, /CKS_CANCELLED/);
  }

  /** A cloud in which the next job that is given to `stall` takes twenty minutes longer. */
  async function withSlowJob() {
    let stalled = false;
    const durations = (operation) => {
      if (!stalled || ["request", "scan"].includes(operation)) return realisticDurations(operation) / 10;
      stalled = false;
      return 20 * MINUTE;
    };
    return { world: await World.withCluster({ ...QUICK, durations }), stall: () => (stalled = true) };
  }

  for (const [job, command, args] of [
    ["growth", "scaleKubernetesCluster", { workers: { offering: "cks-2x4", size: 4 } }],
    ["removal", "scaleKubernetesCluster", { workers: { offering: "cks-2x4", size: 2 } }],
    ["upgrade", "upgradeKubernetesCluster", { kubernetesVersion: "1.34.3" }],
    ["declared stop", "stopKubernetesCluster", { state: "stopped" }],
  ] as const) {
    it(`ends the wait for the job of its ${job}, and the next run converges`, async () => {
      const { world, stall } = await withSlowJob();
      const program = (await world.adopt())(args);
      await assertEndsPromptly(world, program, sent(world, command), justBefore(command, stall));
      await world.wait(30 * 60);
      await world.converge(program);
    });
  }

  it("ends the wait for a new cluster, which the next run finds", async () => {
    const world = new World(QUICK);
    const program = cluster({ workers: { offering: "cks-2x4", size: 2 } });
    world.operator.faults.delayNextCreate(20 * MINUTE);
    await assertEndsPromptly(world, program, sent(world, "createKubernetesCluster"));
    await world.converge(program);
    assert.equal(world.operator.clusters().length, 1);
  });

  it("ends the wait for a cluster's deletion", async () => {
    const { world, stall } = await withSlowJob();
    await world.adopt({ deletionProtection: false });
    const command = "deleteKubernetesCluster";
    await assertEndsPromptly(world, [], sent(world, command), justBefore(command, stall));
  });

  it("ends the wait for someone else's job", async () => {
    const { world, stall } = await withSlowJob();
    stall();
    world.operator.submit("scaleKubernetesCluster", { id: world.id, size: 4 });
    world.operator.faults.forceClusterState(world.id, "Scaling");
    await assertEndsPromptly(world, world.pool(big), () => true);
  });

  it("ends the wait for another stack's lock", async () => {
    const world = await World.withCluster(QUICK);
    await new Stack(world, "staging").up(world.pool(big), killedAfter("/eviction"));
    await assertEndsPromptly(world, world.pool({ role: "control", ...big }, "control"), () => true);
  });

  it("ends the wait for a node's turn", async () => {
    const world = await World.withCluster(QUICK);
    const options = justBefore("stopVirtualMachine", () => world.nodes.hangKubelet(world.cluster.workers[2].id));
    await assertEndsPromptly(world, world.pool(big), sent(world, "startVirtualMachine"), options);
  });

  it("ends the wait for a management server in maintenance", async () => {
    const world = await World.withCluster(QUICK);
    world.operator.configure({ maintenance: true });
    await assertEndsPromptly(world, world.pool(big), () => true);
  });

  for (const [taking, args, first] of [
    ["restart", big, 0],
    ["removal", { size: 2 }, 2],
  ] as const) {
    it(`ends the drain before a ${taking}, and puts the node back in service`, async () => {
      const world = await World.withCluster(QUICK);
      const node = world.cluster.workers[first];
      let waiting = false;
      const options = await duringLongDrain(world, node, () => (waiting = true));
      await assertEndsPromptly(world, world.pool(args), () => waiting, options);
      assert.equal(await isCordoned(world, node), false);
    });

    it(`ends the hook before a ${taking}, and puts the node back in service`, async () => {
      const world = await World.withCluster(QUICK);
      let waiting = false;
      const evacuate = duringLongHook(world, () => (waiting = true));
      await assertEndsPromptly(world, world.pool({ ...args, rollout: { evacuate } }), () => waiting);
      assert.equal(await isCordoned(world, world.cluster.workers[first]), false);
    });
  }
});
