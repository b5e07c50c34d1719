/** Random programs that create a cluster, which must end as their first preview announced. */
import assert from "node:assert/strict";
import fc from "fast-check";
import type { FindingCode } from "../../../provider/model/findings";
import { METHODS } from "../../../provider/model/spec";
import { nodesOf, type Step } from "../../../provider/steps/step";
import { RELEASES } from "../../../sandbox";
import { TRAITS } from "../../../sandbox/cloudstack/releases";
import { assertInvariants, assertOnlyReads } from "../invariants";
import { cluster, QUICK, type Result, succeeded, World } from "../scenario";
import { DEDICATED, expectationsFor, poolOf, workersIn } from "../scenario/pools";
import { maybe, offering, seldom, type ValueOf } from "./cases";
import { isSmaller } from "./goal";
import { assertRefusals } from "./obstacles";
import { assertAsDeclared } from "./pools";
import type { Journal } from "./runner";

interface Rollout {
  method?: string;
  batches?: number | (number | string)[];
  pauseAfterBatch?: number;
  maxSurge?: number;
  maxUnavailable?: number;
}

const CANARY = { batches: [1, "100%"], pauseAfterBatch: 1 };
const STRICT = { maxSurge: 1, maxUnavailable: 0 };

const rollout = (methods: readonly string[]) =>
  fc.oneof(
    { weight: 3, arbitrary: fc.constantFrom<Rollout>({}, { batches: 2 }, CANARY, CANARY, STRICT) },
    fc.constantFrom<Rollout>(...methods.map((method) => ({ method }))),
  );
const common = {
  offering,
  size: fc.constantFrom(1, 2, 2),
  labels: maybe(fc.constant({ tier: "a" })),
};
const named = fc.record({
  ...common,
  rollout: rollout(METHODS.filter((method) => method !== "server")),
  taints: maybe(fc.constantFrom("NoSchedule", "NoExecute").map((effect) => [{ ...DEDICATED, effect }])),
});

const anyCreation = fc.record({
  cloud: fc.record({
    release: fc.constantFrom(...RELEASES),
    hypervisor: fc.constantFrom("KVM", "VMware"),
    liveScaling: fc.boolean(),
  }),
  controlPlane: fc.record({ offering, size: fc.constantFrom(1, 1, 1, 3) }),
  etcd: seldom(fc.record({ offering, size: fc.constant(3) })),
  base: fc.record({ ...common, rollout: rollout(METHODS), autoscaled: fc.constantFrom(false, false, true) }),
  a: fc.option(named, { nil: undefined, freq: 4 }),
  b: seldom(named),
  kill: maybe(
    fc.record({
      at: fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 20 })),
      seconds: fc.constantFrom(1, 300),
    }),
  ),
});
type Creation = ValueOf<typeof anyCreation>;

/**
 * An anchor does not work on the server with the proposed fixes, which the other properties meet as a hidden cause.
 * And before its first VM exists, only a server that reports it can be known to have live scaling off.
 */
export const creation = anyCreation
  .filter(
    ({ cloud, base, controlPlane }) =>
      !(cloud.release === "next" && base.autoscaled && base.offering !== controlPlane.offering),
  )
  .map(({ cloud, ...rest }) => ({
    ...rest,
    cloud: { ...cloud, liveScaling: cloud.liveScaling || !TRAITS[cloud.release].reportsLiveScaling },
  }));

function argsFor({ cloud, controlPlane, etcd, base: { autoscaled, ...base }, a, b }: Creation, pauses: boolean) {
  const toPool = (pool) => (pauses ? pool : { ...pool, rollout: { ...pool.rollout, pauseAfterBatch: undefined } });
  const sizing = autoscaled ? { size: undefined, autoscaling: { min: base.size, max: base.size + 1 } } : {};
  const pools = Object.entries({ a, b }).flatMap(([name, pool]) => (pool ? [[name, toPool(pool)]] : []));
  return {
    keypair: "ops",
    controlPlane,
    etcd: TRAITS[cloud.release].nodeTypes ? etcd : undefined,
    workers: { ...toPool(base), ...sizing },
    pools: Object.fromEntries(pools),
  };
}
type Args = ReturnType<typeof argsFor>;

interface Node {
  pool: string;
  offering: string;
  tier?: string;
}

const sorted = (nodes: Node[]) => nodes.map(({ pool, offering, tier = "" }) => `${pool} ${offering} ${tier}`).sort();

/** The nodes that a preview's steps lead to. Before 4.21 CKS builds every VM on the workers' offering. */
function announcedBy(steps: Step[], { cloud, base }: Creation, args: Args): string[] {
  const nodes = new Map<string, Node>();
  const create = (pool: string, noun: string, { size, offering }: { size: number; offering: string }) => {
    for (let number = 1; number <= size; number++)
      nodes.set(`new ${noun} ${number}`, {
        pool,
        offering: TRAITS[cloud.release].nodeTypes ? offering : base.offering,
      });
  };
  create("control", "control node", args.controlPlane);
  if (args.etcd) create("etcd", "etcd node", args.etcd);
  create("worker", "worker", base);

  for (const step of steps)
    for (const { name } of nodesOf(step)) {
      if (step.action === "grow") nodes.set(name, { pool: step.pool.split("/").at(-1), offering: base.offering });
      if (step.action === "remove") nodes.delete(name);
      if ("offering" in step) nodes.get(name).offering = step.offering.name;
      if ("labelling" in step && step.labelling) nodes.get(name).tier = step.labelling.labels.tier;
    }
  return sorted([...nodes.values()]);
}

async function nodesIn(world: World): Promise<string[]> {
  const nodes = await world.nodes.nodes();
  const tierOf = (nodeName: string) => nodes.find(({ name }) => name === nodeName)?.labels.tier;
  const { members } = world.cluster;
  return sorted(
    members.map((vm) => ({ pool: poolOf(vm) ?? vm.role, offering: vm.offering, tier: tierOf(vm.nodeName) })),
  );
}

/** Runs a program to its end, through a kill if there is one. */
async function apply(world: World, { logs, verdicts }: Journal, args: Args, kill?: Creation["kill"]): Promise<void> {
  const methods = [args.workers, ...Object.values(args.pools)].map(({ rollout }) => rollout.method);
  const size = args.workers.size ?? args.workers.autoscaling.min;
  const { pools, ...limits } = expectationsFor(args);
  // The new workers of a named pool serve as each other's spares.
  const present = (name: string) => (world.operator.clusters().length > 0 ? workersIn(world, name).length : 0);
  const expected = {
    ...limits,
    size,
    pools: Object.fromEntries(
      Object.entries(pools).map(([name, pool]) => [name, { ...pool, fullSize: present(name) }]),
    ),
    allowOutage: methods.includes("offline"),
  };
  let calls = 0;
  const onChange = ({ go, die }) => (++calls === kill?.at ? go().then(die) : go());
  for (;;) {
    const since = world.now;
    const result = await world.stack.up(cluster(args), { onChange });
    logs.push(`--- ${JSON.stringify(args)}\n${result.text}`);
    const { killed } = result.killed ? result : succeeded(result);
    // A plan that creates the cluster cannot name its VMs, even if a killed run has made them.
    const steps = result.steps.some(({ action }) => action === "create") ? undefined : result.steps;
    assertInvariants(world.sandbox.history, { ...expected, since, steps, finished: !killed, mayLetPodsIn: killed });
    if (!killed) return;
    verdicts.push("killed");
    await world.wait(kill.seconds);
  }
}

/** The codes with which the program must be refused, at once or when its pause is removed. */
function obstaclesTo({ cloud, base }: Creation, { controlPlane, etcd, pools }: Args): FindingCode[] {
  const { nodeTypes, kvmLiveScaling } = TRAITS[cloud.release];
  const canHotPlug = cloud.liveScaling && (cloud.hypervisor === "VMware" || kvmLiveScaling);
  const named = Object.values(pools);
  // CKS builds every worker on the base pool's offering, and the oldest one may then have to become the anchor.
  const failsLive = (rollout, to: string) =>
    rollout.method === "live" && to !== base.offering && (!canHotPlug || isSmaller(to, base.offering));
  const needsAnchor = nodeTypes && base.autoscaled && base.offering !== controlPlane.offering;
  const splitPlane = nodeTypes && base.autoscaled && !!etcd && etcd.offering !== controlPlane.offering;
  const noAnchor =
    splitPlane || (needsAnchor && base.rollout.method === "live" && isSmaller(controlPlane.offering, base.offering));
  const movesAnchor = needsAnchor && !noAnchor;
  const growths = named.reduce((sum, { size, rollout }) => sum + (rollout.batches ? size : 1), 0);
  const stands: Partial<Record<FindingCode, boolean>> = {
    "needs-one-offering": noAnchor,
    "method-impossible":
      named.some(({ rollout, offering }) => failsLive(rollout, offering)) ||
      (movesAnchor && failsLive(base.rollout, controlPlane.offering)),
    "firewall-rule": !!etcd && (growths > 1 || (movesAnchor && !!base.rollout.maxSurge)),
  };
  return Object.keys(stands).filter((code) => stands[code]) as FindingCode[];
}

/** Previews and runs a program, and gives the preview. */
async function judgeProgram(world: World, journal: Journal, given: Creation, args: Args): Promise<Result> {
  const since = world.now;
  const preview = await world.stack.preview(cluster(args));
  assertOnlyReads(world.sandbox.history, since);
  journal.logs.push(`--- preview\n${preview.text}`);
  const allowed = obstaclesTo(given, args);
  const mayPause = [args.workers, ...Object.values(args.pools)].some(({ rollout }) => rollout.pauseAfterBatch);
  assertRefusals(preview.error, { required: mayPause ? [] : allowed, allowed });
  if (preview.refused) {
    await world.refusal(cluster(args));
    journal.verdicts.push("refused");
    return preview;
  }
  await apply(world, journal, args, world.operator.clusters().length === 0 ? given.kill : undefined);
  const verdict = /Paused after batch/.test(preview.text) ? "paused" : "converged";
  assert.ok(verdict === "paused" || allowed.length === 0, `The preview did not refuse with ${allowed}.`);
  await world.assertSettled(cluster(args), verdict === "paused");
  assert.equal(world.stack.outputs("prod").status, verdict);
  journal.verdicts.push(verdict);
  return preview;
}

export async function judgeCreation(journal: Journal, given: Creation): Promise<void> {
  const world = new World({ ...QUICK, ...given.cloud });
  const [args, whole] = [argsFor(given, true), argsFor(given, false)];
  const { refused, steps } = await judgeProgram(world, journal, given, args);
  assert.equal(world.operator.clusters().length, refused ? 0 : 1, "The number of clusters is wrong.");
  if (refused) return;
  const [announced, made] = [announcedBy(steps, given, args), await nodesIn(world)];
  assert.deepEqual(made, announced, `The preview announced ${announced}, and the run made ${made}.`);

  for (const [name, { size, rollout }] of Object.entries(args.pools))
    if (rollout.pauseAfterBatch && size > 1) assert.ok(workersIn(world, name).length <= 1, `${name} passed its pause.`);
  if (journal.verdicts.at(-1) === "paused") {
    assert.equal(world.cluster.autoscaling, undefined, "Autoscaling did not wait behind the pause.");
    if ((await judgeProgram(world, journal, given, whole)).refused) return;
  }
  for (const { name, role, offering } of [...world.cluster.controls, ...world.cluster.etcd])
    assert.equal(offering, (role === "etcd" ? args.etcd : args.controlPlane).offering, `${name} is ${offering}.`);
  await assertAsDeclared(world, whole, new Set());
}
