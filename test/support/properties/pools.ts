/** Random programs with several pools, on clouds where nothing stands in their way. */
import assert from "node:assert/strict";
import fc from "fast-check";
import { TRAITS } from "../../../sandbox/cloudstack/releases";
import { assertInvariants, type Expectations } from "../invariants";
import { succeeded, type World } from "../scenario";
import { appsIn, BIG, DEDICATED, expectationsFor, MAY_WAIT, nodeOf, poolOf, SMALL, workersIn } from "../scenario/pools";
import { maybe, offering, seldom, type ValueOf } from "./cases";
import type { Subject } from "./judge";
import { anyCallResizes } from "./obstacles";

export const plainCloud = fc.record({
  release: fc.constantFrom("4.19", "4.20", "4.21", "4.22", "4.23"),
  hypervisor: fc.constantFrom("KVM", "VMware"),
  liveScaling: fc.boolean(),
  network: fc.constantFrom("isolated", "vpc", "shared"),
  offering: fc.constant(SMALL),
  controlNodes: fc.constant(1),
  etcdNodes: fc.constant(0),
  workers: fc.integer({ min: 1, max: 2 }),
});

const common = {
  offering,
  labels: maybe(fc.constantFrom({ tier: "a" }, { tier: "b", zone: "1" })),
  replaces: seldom(fc.constant(true)),
};
const rollout = fc.constantFrom({}, {}, { maxSurge: 1, maxUnavailable: 0 }, { maxUnavailable: 2 }, { batches: 2 });
const named = fc.record({
  ...common,
  size: fc.integer({ min: 0, max: 2 }),
  taints: maybe(
    fc.constantFrom("NoSchedule", "NoExecute", "PreferNoSchedule").map((effect) => [{ ...DEDICATED, effect }]),
  ),
  rollout: fc.oneof({ weight: 6, arbitrary: rollout }, fc.constant({ method: "offline" })),
});

export const poolRound = fc.record({
  base: fc.record({ ...common, size: fc.integer({ min: 1, max: 2 }), autoscaled: fc.boolean(), rollout }),
  a: fc.option(named, { nil: undefined, freq: 4 }),
  b: maybe(named),
  /** The position of a worker that is stopped before the run. */
  stop: seldom(fc.nat(5)),
  killAt: maybe(fc.integer({ min: 1, max: 30 })),
});
type Round = ValueOf<typeof poolRound>;

export const canaryChange = fc.constantFrom("offering", "labels", "taints", "replacement");

function argsFor(world: World, { base: { autoscaled, ...base }, a, b }: Round) {
  const toPool = ({ replaces, ...pool }, name?: string) => ({
    ...pool,
    remove: workersIn(world, name).flatMap((vm, index) => (replaces && index === 0 ? vm.name : [])),
  });
  const sizing = autoscaled ? { size: undefined, autoscaling: { min: base.size, max: base.size + 1 } } : {};
  const emptied = (name: string) =>
    workersIn(world, name).length > 0 && { offering: SMALL, size: 0, rollout: {}, replaces: false };
  const pools = Object.entries({ a: a ?? emptied("a"), b: b ?? emptied("b") }).flatMap(([name, pool]) =>
    pool ? [[name, toPool(pool, name)]] : [],
  );
  return { workers: { ...toPool(base), ...sizing }, pools: Object.fromEntries(pools), ...MAY_WAIT };
}
type Args = ReturnType<typeof argsFor>;

/** Once the anchor has gone, CKS may have no call that switches autoscaling off and leaves every VM alone. */
function losesAnchor({ world, cloud }: Subject, { workers: base }: Args): boolean {
  const { autoscaling, offering, roleOfferings, workers } = world.cluster;
  const [oldest, ...others] = workers;
  const { length } = workersIn(world);
  const goesFirst = oldest.state !== "Running" && length > 1 && (base.remove.length > 0 || base.size < length);
  if (!TRAITS[cloud.release].nodeTypes || !autoscaling || base.autoscaling || !goesFirst) return false;
  return others[0].offering !== offering && anyCallResizes(cloud, others, roleOfferings.worker ?? offering);
}

/** What the invariants may expect of a run that begins now. */
function limitsFor(world: World, args: Args): Partial<Expectations> {
  const limits = (pool, name?: string) => {
    const size = pool.size ?? pool.autoscaling.min;
    return { size, fullSize: Math.min(size, workersIn(world, name).length), taints: pool.taints, ...pool.rollout };
  };
  return {
    ...expectationsFor(args),
    ...limits(args.workers),
    pools: Object.fromEntries(Object.entries(args.pools).map(([name, pool]) => [name, limits(pool, name)])),
    allowOutage: Object.values(args.pools).some(({ rollout }) => rollout.method === "offline"),
  };
}

async function lacksExpellingTaint(world: World, { pools }: Args): Promise<boolean> {
  const expelling = Object.entries(pools).filter(([, { taints }]) => taints?.[0].effect === "NoExecute");
  const nodes = await Promise.all(expelling.flatMap(([name]) => workersIn(world, name)).map((vm) => nodeOf(world, vm)));
  return nodes.some(({ taints }) => taints.every(({ effect }) => effect !== "NoExecute"));
}

/** Runs one program to its end, through a kill if the round has one. Gives the program, unless it was refused. */
export async function judgeRound(subject: Subject, round: Round): Promise<Args | undefined> {
  const { world, programFor, logs, verdicts } = subject;
  const args = argsFor(world, round);
  const program = programFor(args);
  const { workers } = world.cluster;
  const stopped = round.stop === undefined ? [] : [workers[round.stop % workers.length]];
  if (stopped[0]) await world.stop(...stopped);
  if (losesAnchor(subject, args)) {
    assert.match(await world.refusal(program), /^[^\n]*Leave autoscaling on for one more run[^\n]*$/);
    await world.operator.call("startVirtualMachine", { id: stopped[0].id });
    await world.wait(120);
    verdicts.push("refused");
    return undefined;
  }
  const expected = { ...limitsFor(world, args), surplus: stopped.map(({ id }) => id) };
  let calls = 0;
  const onChange = ({ go, die }) => (++calls === round.killAt ? go().then(die) : go());
  let leftADrain;
  do {
    const since = world.now;
    const blind = world.cluster.state === "Stopped";
    const result = await world.stack.up(program, { onChange });
    logs.push(`--- ${JSON.stringify(args)}\n${result.text}`);
    const { killed, steps } = result.killed ? result : succeeded(result);
    assertInvariants(world.sandbox.history, { ...expected, since, steps, finished: !killed, mayLetPodsIn: killed });
    verdicts.push(killed ? "killed" : "converged");
    await world.wait(killed ? 60 : 10);
    // A run that cannot read the Nodes leaves a drain for a taint to the next one.
    leftADrain = blind && !killed && (await lacksExpellingTaint(world, args));
  } while (verdicts.at(-1) === "killed" || leftADrain);
  await world.assertSettled(program);
  await assertAsDeclared(world, args, new Set(workers.map(({ id }) => id)));
  return args;
}

/** Each worker with all that a program can change of it, oldest first. */
async function describeWorkers(world: World) {
  const nodes = await world.nodes.nodes();
  return world.cluster.workers.map((vm) => {
    const { labels, taints } = nodes.find(({ name }) => name === vm.nodeName);
    return { pool: poolOf(vm), state: JSON.stringify([vm.name, vm.offering, labels.tier, taints]) };
  });
}

/** Changes a named pool of two workers behind a pause. Exactly one worker of the cluster may change until that goes. */
export async function judgeCanary(subject: Subject, args: Args, change: ValueOf<typeof canaryChange>): Promise<void> {
  const { world, programFor, logs, verdicts } = subject;
  const name = Object.keys(args.pools).find((key) => args.pools[key].size === 2);
  if (name === undefined) return;
  const pool = args.pools[name];
  const changed = {
    offering: { offering: pool.offering === SMALL ? BIG : SMALL },
    labels: { labels: { tier: "canary" } },
    taints: { taints: [{ ...DEDICATED, value: "canary", effect: "NoExecute" }] },
    replacement: { remove: workersIn(world, name).map((vm) => vm.name) },
  }[change];
  const earlier = new Set(world.cluster.workers.map(({ id }) => id));
  const run = async (pauseAfterBatch?: number) => {
    const rollout = { batches: [1, "100%"], pauseAfterBatch };
    const next = { ...args, pools: { ...args.pools, [name]: { ...pool, ...changed, rollout } } };
    logs.push(`--- ${JSON.stringify(next)}`);
    const { text } = await world.converge(programFor(next), { ...limitsFor(world, next), paused: !!pauseAfterBatch });
    logs.push(text);
    verdicts.push(pauseAfterBatch ? "paused" : "converged");
    return next;
  };

  const before = await describeWorkers(world);
  await run(1);
  const after = await describeWorkers(world);
  const poolsOnlyIn = (these: typeof before, those: typeof before) =>
    these.filter(({ state }) => those.every((other) => other.state !== state)).map((worker) => worker.pool);
  assert.deepEqual(
    [poolsOnlyIn(before, after), poolsOnlyIn(after, before)],
    [[name], [name]],
    "Not one worker changed.",
  );
  assert.equal(world.stack.outputs("prod").status, "paused");
  await assertAsDeclared(world, await run(), earlier);
}

export async function assertAsDeclared(
  world: World,
  { workers: base, pools }: Args,
  earlier: Set<string>,
): Promise<void> {
  const { workers, autoscaling, controls } = world.cluster;
  const named = Object.values(pools).reduce((sum, { size }) => sum + size, 0);
  assert.deepEqual(
    autoscaling,
    base.autoscaling && { min: base.autoscaling.min + named, max: base.autoscaling.max + named },
  );
  for (const name of ["a", "b"])
    assert.equal(workersIn(world, name).length, pools[name]?.size ?? 0, `The size of ${name}`);
  for (const [index, vm] of workers.entries()) {
    const { offering, labels = {}, taints = [], remove = [] } = pools[poolOf(vm)] ?? base;
    const anchors = index === 0 && autoscaling && !poolOf(vm) && vm.offering === controls[0].offering;
    assert.ok((anchors || vm.offering === offering) && !remove.includes(vm.name), `${vm.name} is still ${vm.offering}`);
    const node = await nodeOf(world, vm);
    assert.deepEqual(
      [node.labels.tier, node.labels["pulumi-cks.io/pool"], node.taints],
      [labels.tier, poolOf(vm), taints],
    );
  }
  for (const [name, { taints: [taint] = [] }] of Object.entries(pools)) {
    const isNew = workersIn(world, name).every(({ id }) => !earlier.has(id));
    if (taint?.effect === "NoExecute" || (taint?.effect === "NoSchedule" && isNew))
      assert.deepEqual(await appsIn(world, name), [], `The pods in ${name}`);
  }
  // Beside etcd nodes, CKS's second size change fails on the SSH rules, whoever asks for it.
  if (autoscaling && world.cluster.etcd.length === 0 && world.cluster.size < autoscaling.max) {
    assert.deepEqual(await world.operator.autoscale(world.id, { size: workers.length + 1 }), { outcome: "scaled" });
    assert.deepEqual(await world.operator.autoscale(world.id, { remove: [world.cluster.workers.at(-1).id] }), {
      outcome: "scaled",
    });
  }
}
