import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { cluster, LIVE, QUICK, succeeded, World } from "../support/scenario";
import { actions, fewestInService, spares } from "../support/scenario/capacity";
import { killedAfter, workerIds, workerOfferings } from "../support/scenario/mishaps";
import { emptyCluster, previewOf } from "../support/scenario/workloads";

const autoscaling = { min: 2, max: 5 };
const [SMALL, BIG] = ["cks-2x4", "cks-4x8"];
const autoscaled = (options = {}, shape = {}) => World.withCluster({ ...QUICK, ...options }, { autoscaling, ...shape });
const to = (world: World, offering: string, args = {}) => world.pool({ offering, autoscaling, ...args });
const anchors = (world: World, name = "workers") =>
  world.stack.outputs(name).nodes.flatMap(({ id, anchor }) => (anchor ? id : []));

/** Lets the autoscaler add a worker and remove it again, and gives the offering that it was built on. */
async function autoscalerBuildsOn(world: World): Promise<string> {
  await world.wait(10);
  const size = world.cluster.workers.length + 1;
  assert.deepEqual(await world.operator.autoscale(world.id, { size }), { outcome: "scaled" });
  const { id, offering } = world.cluster.workers.at(-1);
  assert.deepEqual(await world.operator.autoscale(world.id, { remove: [id] }), { outcome: "scaled" });
  return offering;
}

async function isProtected(world: World, index: number): Promise<boolean> {
  const node = await world.nodes.request("GET", `/api/v1/nodes/${world.cluster.workers[index].nodeName}`);
  return JSON.stringify(node).includes('scale-down-disabled":"true');
}

async function anchored(options = {}): Promise<World> {
  const world = await autoscaled(options);
  await world.converge(to(world, BIG));
  return world;
}

describe("the workers' offering under the autoscaler", () => {
  for (const release of ["4.21", "4.22", "4.23"]) {
    it(`on ${release} goes up around an anchor, and the autoscaler then builds on it`, async () => {
      const world = await autoscaled({ release });
      const before = workerIds(world);
      const { text } = await world.converge(to(world, BIG));
      assert.match(text, new RegExp(`${world.cluster.workers[0].name} stays on ${SMALL} as the anchor`));
      assert.doesNotMatch(text, /warning/);
      assert.deepEqual([workerIds(world), workerOfferings(world)], [before, [SMALL, BIG, BIG]]);
      assert.deepEqual([anchors(world), world.stack.outputs("workers").status], [[before[0]], "converged"]);
      assert.equal(world.calls(0, "stopVirtualMachine").length, 4);
      assert.equal(await autoscalerBuildsOn(world), BIG);
      assert.equal((await world.operator.autoscale(world.id, { remove: [before[0]] })).outcome, "declined");
    });

    it(`on ${release} goes down with no growth, and says that the autoscaler builds on the old one`, async () => {
      const world = await autoscaled({ release }, { offering: BIG });
      const result = await world.converge(to(world, SMALL));
      assert.match(result.text, / The autoscaler will still build new workers as cks-4x8/);
      assert.doesNotMatch(actions(result), /grow/);
      assert.deepEqual([workerOfferings(world), await autoscalerBuildsOn(world)], [[BIG, SMALL, SMALL], BIG]);
    });

    it(`on ${release} may differ from the control plane's in a new cluster`, async () => {
      const world = new World({ ...QUICK, release });
      const program = cluster({ controlPlane: { offering: SMALL }, workers: { offering: BIG, autoscaling } });
      assert.match((await world.converge(program)).text, /new worker 1 stays on cks-2x4 as the anchor/);
      assert.deepEqual([workerOfferings(world), await autoscalerBuildsOn(world)], [[SMALL, BIG], BIG]);
    });

    it(`on ${release} lets autoscaling be turned on after a plain roll, with no stop`, async () => {
      const world = await World.withCluster({ ...QUICK, release });
      assert.doesNotMatch((await world.converge(world.pool({ offering: BIG }))).text, /autoscaler/);
      await world.converge(to(world, BIG));
      assert.deepEqual([workerOfferings(world), await autoscalerBuildsOn(world)], [[SMALL, BIG, BIG], BIG]);
    });
  }

  it("is resized live where it can be, with one restart to bring the anchor back", async () => {
    const world = await anchored(LIVE);
    assert.deepEqual([world.calls(0, "stopVirtualMachine").length, await autoscalerBuildsOn(world)], [1, BIG]);
  });

  it("is not recorded under `live`, which may restart nothing", async () => {
    const world = await autoscaled(LIVE);
    const { text } = await world.converge(to(world, BIG, { rollout: { method: "live" } }));
    assert.match(text, /The autoscaler will still build new workers as cks-2x4/);
    assert.deepEqual([world.calls(0, "stopVirtualMachine"), await autoscalerBuildsOn(world)], [[], SMALL]);
  });

  for (const release of ["4.22", "4.23"])
    it(`on ${release} keeps full capacity with surge: a growth, the roll, and one more growth to record`, async () => {
      const world = await autoscaled({ release });
      const [rollout, since] = [{ maxSurge: 1, maxUnavailable: 0 }, world.now];
      const result = await world.converge(to(world, BIG, { rollout }), { ...rollout, size: 3 });
      assert.match(actions(result), /pause-autoscaler grow (resize )+grow resize remove remove/);
      assert.deepEqual([fewestInService(world, since), await autoscalerBuildsOn(world)], [3, BIG]);
    });

  it("gets a spare unasked where the pods need room", async () => {
    const world = await emptyCluster({ autoscaling });
    await world.during(
      world.nodes.addDeployment({ name: "api", replicas: 3, requests: { cpu: "1500m" }, budget: { minAvailable: 2 } }),
    );
    const since = world.now;
    const { text } = await world.converge(to(world, BIG));
    assert.match(text, /^Safe[^]*The roll has a spare, because pods would lack room/);
    assert.equal(fewestInService(world, since), 3);
  });

  it("is recorded only after the canary, with the autoscaler working during the pause", async () => {
    const world = await autoscaled();
    const batches = [1, "100%"];
    await world.converge(to(world, BIG, { rollout: { batches, pauseAfterBatch: 1 } }), { paused: true });
    assert.deepEqual([workerOfferings(world), await autoscalerBuildsOn(world)], [[SMALL, BIG, SMALL], SMALL]);
    assert.ok(await isProtected(world, 0));
    await world.converge(to(world, BIG, { rollout: { batches } }));
    assert.equal(await autoscalerBuildsOn(world), BIG);
  });

  it("is never cut by a deadline while the anchor is off its offering", async () => {
    const world = await autoscaled();
    const program = to(world, BIG);
    // As slow as the estimate takes a restart to be.
    const onChange = async ({ name, go }) => {
      if (name === "stopVirtualMachine") await world.sandbox.clock.sleep(150_000);
      return go();
    };
    assert.match(
      succeeded(await world.stack.up(program, { env: { CKS_DEADLINE: "10m" }, onChange })).text,
      /pause before steps 5 to 7 \(resize \S+, add new worker 1, resize \S+\)/,
    );
    assert.deepEqual([workerOfferings(world), await autoscalerBuildsOn(world)], [[SMALL, BIG, BIG], SMALL]);
    assert.ok((await world.stack.up(program, killedAfter("scaleKubernetesCluster"))).killed);
    await world.wait(60);
    assert.match(succeeded(await world.stack.up(program, { env: { CKS_DEADLINE: "1s" } })).text, /stays paused/);
    assert.deepEqual(await world.operator.autoscale(world.id, { size: 5 }), { outcome: "not-running" });
    await world.converge(program);
    assert.deepEqual([spares(world), await autoscalerBuildsOn(world)], [[], BIG]);
  });

  it("is recorded at a limit by replacing the newest worker, which is not resized first", async () => {
    const world = await autoscaled();
    world.operator.faults.setQuota({ vms: 4 });
    const result = await world.converge(to(world, BIG));
    assert.match(actions(result), /pause-autoscaler resize resize remove grow resize resize test/);
    assert.deepEqual([workerOfferings(world), world.cluster.roleOfferings.worker], [[SMALL, BIG, BIG], BIG]);
  });

  it("stays unrecorded where recording would be refused, and says why", async () => {
    const world = await autoscaled();
    world.operator.faults.setQuota({ cpus: 12 });
    const { text } = await world.converge(to(world, BIG));
    assert.match(
      text,
      /The new offering is not recorded, because the quota[^]*will still build new workers as cks-2x4/,
    );
  });

  it("keeps the autoscaler paused, and names the cure, where the growth to record has failed for good", async () => {
    const world = await autoscaled();
    const program = to(world, BIG);
    const onChange = async ({ name, go }) => {
      if (name === "scaleKubernetesCluster") world.nodes.hangKubelet(workerIds(world)[1]);
      return go();
    };
    assert.match(await world.failure(program, {}, { onChange }), /failed to grow the pool/);
    assert.match(await world.refusal(program), /an administrator must change its node_count from 3 to 4/);
    assert.deepEqual(await world.operator.autoscale(world.id, { size: 5 }), { outcome: "not-running" });
  });

  it("is recorded by `offline` also when it is smaller, with the anchor put back in the same stop", async () => {
    const world = await autoscaled({}, { offering: BIG });
    await world.converge(to(world, SMALL, { rollout: { method: "offline" } }), { allowOutage: true });
    assert.deepEqual([workerOfferings(world), await autoscalerBuildsOn(world)], [[BIG, SMALL, SMALL], SMALL]);
  });

  it("fails on a server that compares with its record, and names a way that works", async () => {
    const world = await autoscaled({ release: "next" });
    const programFor = await world.adopt();
    const workers = { offering: BIG, autoscaling };
    for (let run = 0; run < 2; run++)
      assert.match(
        await world.failure(programFor({ workers })),
        /The autoscaler's calls would fail in the same way[^]*"offline"/,
      );
    const controlPlane = { offering: BIG, rollout: { method: "offline" } };
    await world.converge(programFor({ controlPlane, workers }), { allowOutage: true });
    assert.deepEqual([await isProtected(world, 0), await autoscalerBuildsOn(world)], [false, BIG]);
  });
});

describe("recording the offering for the autoscaler", () => {
  const STRICT = { maxSurge: 1, maxUnavailable: 0 };
  async function autoscalerRuns(world: World): Promise<boolean> {
    await world.wait(60);
    // Beyond its bounds, so it only answers.
    return (await world.operator.autoscale(world.id, { size: 99 })).outcome !== "not-running";
  }

  it("makes way with a worker that holds no data", async () => {
    const world = await emptyCluster({ autoscaling });
    world.operator.faults.setQuota({ vms: 4 });
    const [first, , holder] = world.cluster.workers;
    await world.during(world.nodes.addVolume({ name: "data", node: holder.nodeName }));
    await world.converge(to(world, BIG, { rollout: { drain: { deleteLocalVolumes: true } } }));
    assert.deepEqual(workerIds(world).slice(0, 2), [first.id, holder.id]);
  });

  it("adds no spare unasked beyond the default size limit, or against maxSurge 0", async () => {
    for (const [workers, rollout] of [
      [9, {}],
      [3, { maxSurge: 0 }],
    ] as const) {
      const bounds = { min: 2, max: 9 };
      const world = await emptyCluster({ workers, autoscaling: bounds });
      await world.during(world.nodes.addDeployment({ name: "api", replicas: workers, requests: { cpu: "1500m" } }));
      const { text } = await world.converge(to(world, BIG, { autoscaling: bounds, rollout }));
      assert.doesNotMatch(text, /The roll has a spare/);
    }
  });

  it("is given up where the cloud has no room for its growth, and not tried again", async () => {
    const world = await autoscaled();
    world.operator.faults.limitHosts({ spareCpus: 6 });
    assert.match(succeeded(await world.stack.up(to(world, BIG))).text, /cks-4x8 stays unrecorded/);
    assert.deepEqual([workerOfferings(world), await autoscalerRuns(world)], [[SMALL, BIG, BIG], true]);
    assert.deepEqual(succeeded(await world.stack.preview(to(world, BIG))).steps, []);
    await world.converge(to(world, SMALL));
  });

  it("is given up where the anchor will not start on the new offering", async () => {
    const world = await autoscaled();
    world.operator.faults.limitHosts({ spareCpus: 4 });
    assert.match(await world.failure(to(world, BIG)), /cks-4x8 stays unrecorded/);
    assert.deepEqual([workerOfferings(world), await autoscalerRuns(world)], [[SMALL, BIG, BIG], true]);
    // Only the anchor's health check is left.
    assert.deepEqual(succeeded(await world.stack.up(to(world, BIG))).steps, [{ number: 1, action: "tidy" }]);
  });

  it("leaves the autoscaler running where the spare cannot be had", async () => {
    const world = await autoscaled();
    world.operator.faults.limitHosts({ spareCpus: 0 });
    assert.match(await world.failure(to(world, BIG, { rollout: STRICT })), /That call added no VM/);
    assert.ok(await autoscalerRuns(world));
  });

  it("waits behind a pause, also where the canary is the only worker to roll", async () => {
    const world = await autoscaled({}, { workers: 2 });
    await world.converge(to(world, BIG, { rollout: { batches: [1, "100%"], pauseAfterBatch: 1 } }), { paused: true });
    assert.deepEqual([world.stack.outputs("workers").status, await autoscalerBuildsOn(world)], ["paused", SMALL]);
  });

  it("stays approved after the autoscaler has added a worker", async () => {
    const world = await autoscaled();
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "cks-anchor-"));
    succeeded(await world.stack.preview(to(world, BIG), { env: { CKS_PLAN_DIR: folder } }));
    await world.wait(60);
    await world.operator.autoscale(world.id, { size: 4 });
    await world.converge(to(world, BIG), {}, { env: { CKS_APPROVED_PLAN_DIR: folder } });
    fs.rmSync(folder, { recursive: true });
    assert.deepEqual([workerOfferings(world), await autoscalerBuildsOn(world)], [[SMALL, BIG, BIG, BIG], BIG]);
  });

  it("is done by `server` for a second upsize too", async () => {
    const world = await autoscaled(LIVE);
    for (const offering of [BIG, "cks-8x16"])
      await world.converge(to(world, offering, { rollout: { method: "server" } }), { allowServerResize: true });
    assert.equal(await autoscalerBuildsOn(world), "cks-8x16");
  });
});

describe("an anchor", () => {
  it("is not made under `live`, which warns instead", async () => {
    const world = await autoscaled({}, { roleOfferings: { worker: BIG } });
    const { steps, text } = await world.converge(world.pool({ offering: BIG, rollout: { method: "live" } }));
    assert.deepEqual(steps, []);
    assert.match(text, /takes a restart: set rollout\.method to "auto"\. \[autoscaler-blocked/);
  });

  it("is replaced by the next run once it is lost", async () => {
    const world = await anchored();
    await world.operator.call("scaleKubernetesCluster", {
      ...{ id: world.id, nodeids: workerIds(world)[0], "nodeofferings[0].node": "control" },
      "nodeofferings[0].offering": world.operator.idOf("offerings", SMALL),
    });
    assert.equal((await world.operator.autoscale(world.id, { size: 3 })).outcome, "failed");
    await world.converge(to(world, BIG));
    assert.deepEqual([workerOfferings(world), await isProtected(world, 0)], [[SMALL, BIG], true]);
    assert.equal(await autoscalerBuildsOn(world), BIG);
  });

  it("stays through a shrink and new bounds, and goes only when it is named", async () => {
    const world = await anchored();
    const [first, second] = workerIds(world);
    const bounds = { min: 1, max: 2 };
    const { text } = await world.converge(to(world, BIG, { autoscaling: bounds }));
    assert.match(text, /Set autoscaling\.min to 2 or more\. \[autoscaler-misjudges/);
    assert.deepEqual([workerIds(world), world.cluster.autoscaling], [[first, second], bounds]);
    await world.converge(to(world, BIG, { remove: [first] }), { named: [first] });
    assert.deepEqual([anchors(world), await autoscalerBuildsOn(world)], [[second], BIG]);
  });

  it("becomes an ordinary worker when the pool gets a size, and someone else's protection stays", async () => {
    const world = await anchored();
    const annotations = { "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" };
    await world.nodes.request("PATCH", `/api/v1/nodes/${world.cluster.workers[1].nodeName}`, {
      metadata: { annotations },
    });
    await world.converge(world.pool({ offering: BIG, size: 3 }));
    assert.deepEqual([workerOfferings(world), anchors(world)], [[BIG, BIG, BIG], []]);
    assert.deepEqual([await isProtected(world, 0), await isProtected(world, 1)], [false, true]);
  });

  it("is no mismatch in an adoption", async () => {
    const world = await anchored();
    succeeded(await world.stack.up([]));
    await world.adopt({ workers: { offering: BIG, autoscaling } });
    assert.deepEqual(anchors(world, "prod"), [workerIds(world)[0]]);
  });

  it("follows the control plane, whose change is refused until it says `offline`", async () => {
    const world = await autoscaled();
    const programFor = await world.adopt();
    const workers = { offering: "cks-8x16", autoscaling };
    await world.converge(programFor({ workers }));
    assert.match(
      await world.refusal(programFor({ controlPlane: { offering: BIG }, workers })),
      /controlPlane\.offering: .*cluster-wide offering, cks-2x4.*Set controlPlane\.rollout\.method to "offline"/,
    );
    const program = programFor({ controlPlane: { offering: BIG, rollout: { method: "offline" } }, workers });
    assert.match(await previewOf(world, program), /stays on cks-4x8 as the anchor/);
    await world.converge(program, { allowOutage: true });
    assert.deepEqual(
      [workerOfferings(world), await autoscalerBuildsOn(world)],
      [[BIG, "cks-8x16", "cks-8x16"], "cks-8x16"],
    );
  });

  it("lifts the protection of an anchor that only its Node shows, when autoscaling ends on a stopped cluster", async () => {
    const world = await autoscaled();
    const programFor = await world.adopt();
    await world.converge(programFor({ workers: { offering: BIG, autoscaling } }));
    assert.equal(await isProtected(world, 0), true);
    await world.operator.call("stopKubernetesCluster", { id: world.id }, "root");
    for (const { id } of world.cluster.workers.slice(1))
      await world.operator.call(
        "scaleVirtualMachine",
        { id, serviceofferingid: world.operator.idOf("offerings", SMALL) },
        "root",
      );
    await world.converge(programFor({ workers: { offering: BIG, size: 3 } }), { allowOutage: true });
    assert.equal(await isProtected(world, 0), false);
  });

  it("cannot make up for a control plane that is off the cluster-wide offering, which `offline` mends", async () => {
    const world = await World.withCluster(QUICK, { offering: BIG, roleOfferings: { control: SMALL } });
    const programFor = await world.adopt();
    const workers = { offering: BIG, autoscaling };
    assert.match(await world.refusal(programFor({ workers })), /only while the control nodes are on.*"offline"/);
    const controlPlane = { offering: SMALL, rollout: { method: "offline" } };
    await world.converge(programFor({ controlPlane, workers }), { allowOutage: true });
    assert.equal(await autoscalerBuildsOn(world), BIG);
  });
});
