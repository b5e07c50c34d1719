import { isBusy, poolMembers } from "../model/cluster-state";
import { isHalfResized } from "../model/half-done";
import type { Snapshot } from "../model/snapshot";
import { poolOf, type Spec } from "../model/spec";
import { checkQuota, checkSizeLimit } from "./allowances";
import { Draft, type Planned } from "./draft";
import { checkFirewall } from "./firewall";
import { checkDownNodes, checkReachable, checkRecovery, checkState } from "./health";
import { chooseLeaving, type Leaver, type Sizing } from "./leaving";
import { fenceAutoscaler, tidy } from "./leftovers";
import { checkMoves, checkRecord } from "./offerings";
import type { Plan } from "./plan";
import { choosePoolWide, coveredBy, type PoolWide, resizeOffline } from "./pool-wide";
import { shouldRun, startCluster, stopCluster, stoppedByUs } from "./power";
import { releaseAll, removeDown, repair, repairAll, resume, takesOutAgain } from "./repair";
import { Roll } from "./roll";
import { autoscalingChange, setAutoscaling, tryToRecord, upgrade, upgradeTarget } from "./settings";
import { describeChange, describeLimits } from "./summary";
import { checkDrains, checkRoom } from "./workloads";

/** The steps that bring a cluster to its spec, or why there are none. Pure: preview and apply both call it. */
export function planChange(snapshot: Snapshot, spec: Spec): Plan {
  const draft = new Draft(snapshot, spec);
  const workers = poolOf(spec, "worker");
  const sizing = workers ? chooseLeaving(draft, workers) : { target: draft.pool("worker").length, leaving: [] };
  addSteps(draft, sizing);
  tidy(draft);
  for (const check of PREFLIGHT) check(draft);
  const { steps, rollouts, pausedAt, warnings, refusals } = draft;
  return {
    bound: { steps, existing: steps.length > 0 ? snapshot.members.map(({ id }) => id) : [], rollouts, pausedAt },
    heading: describeChange(draft, sizing.target),
    notes: steps.map((step) => draft.notes.get(step) ?? ""),
    remarks: [...draft.remarks, ...describeLimits(draft)],
    warnings,
    refusals,
  };
}

function addSteps(draft: Draft, { target, leaving }: Sizing): void {
  const leavers = new Set(leaving.map(({ node }) => node));
  const running = shouldRun(draft);
  const autoscaling = autoscalingChange(draft);
  const version = upgradeTarget(draft);
  let poolWide = choosePoolWide(
    draft,
    [...draft.nodes].filter((node) => !leavers.has(node)),
  );

  if (draft.stopped) {
    if (poolWide.length > 0) resizeOffline(draft, poolWide);
    poolWide = [];
    const needed =
      leaving.length > 0 || draft.pool("worker").length < target || autoscaling !== undefined || version !== undefined;
    if (!running && !needed) return;
    if (!running && !draft.spec.ownsCluster)
      draft.refuse(
        undefined,
        "The cluster is stopped, and its size or autoscaling can change only while it runs. Start it first.",
      );
    startCluster(draft, running ? "" : "for the changes that need it running");
  } else if (
    stoppedByUs(draft) &&
    !poolWide.some(({ method }) => method === "offline") &&
    ![...draft.nodes].some(({ down }) => down)
  ) {
    startCluster(draft, "an earlier run stopped it: wait for every Node");
  }

  const roll = new Roll(draft, target, poolWide);
  const deferred = finishInterrupted(draft, leavers, poolWide);
  const settled = draft.steps.length;
  const healthy = settleDownWorkers(draft, leaving);
  for (const resumeNode of deferred) resumeNode();
  if (autoscaling && !autoscaling.bounds) setAutoscaling(draft, autoscaling);
  roll.plan(healthy);
  releaseAll(draft, new Set());
  if (draft.pausedAt === undefined) tryToRecord(draft);
  fenceAutoscaler(draft, settled);
  if (draft.pausedAt !== undefined) return;
  if (autoscaling?.bounds) setAutoscaling(draft, autoscaling);
  if (version) upgrade(draft, version);
  if (!running && draft.spec.ownsCluster) stopCluster(draft);
}

/**
 * Control and etcd nodes are repaired before all else, since nothing can be verified without their API.
 * Returns the resumptions that must wait for the down workers, because they would take out one that still serves.
 */
function finishInterrupted(draft: Draft, leavers: ReadonlySet<Planned>, poolWide: readonly PoolWide[]): (() => void)[] {
  const halfDone = [...draft.nodes].filter((node) => {
    const leftToServer = poolWide.some((change) => coveredBy(change, node));
    return node.member && isHalfResized(node.member) && !leavers.has(node) && !leftToServer;
  });
  repairAll(draft, ["control", "etcd"], new Set(halfDone));
  const deferred: (() => void)[] = [];
  for (const pool of draft.spec.pools) {
    const nodes = halfDone.filter(({ role }) => role === pool.role);
    const serving = nodes.filter((node) => node.member?.health === "up" && takesOutAgain(draft, pool, node));
    for (const node of nodes.filter((node) => !serving.includes(node))) resume(draft, pool, node);
    const waiting = pool.role === "worker" && [...draft.nodes].some(({ role, down }) => role === "worker" && down);
    for (const node of serving) {
      if (waiting) deferred.push(() => resume(draft, pool, node));
      else resume(draft, pool, node);
    }
  }
  return deferred;
}

/** Removes the down workers that are leaving and repairs the rest. Returns the leavers that remain. */
function settleDownWorkers(draft: Draft, leaving: readonly Leaver[]): Leaver[] {
  const pool = poolOf(draft.spec, "worker");
  if (pool === undefined) return [];
  // A cordon of ours would keep the server from counting its Node, and so from leaving Alert.
  const held = [...draft.nodes].filter((node) => node.member?.node?.cordon !== "ours");
  releaseAll(draft, new Set([...held, ...leaving.map(({ node }) => node)]));
  const down = leaving.filter(({ node }) => node.down);
  const last = down.length === draft.pool("worker").length ? down.pop() : undefined;
  removeDown(draft, pool, down);
  if (last) repair(draft, last.node, "; the last worker must run for the cluster to grow");
  repairAll(draft, ["worker"], new Set());
  // One that is already out goes first, or the others would wait for it.
  return leaving
    .filter(({ node }) => draft.nodes.has(node))
    .sort((a, b) => Number(b.node.marked) - Number(a.node.marked));
}

function checkCounts(draft: Draft): void {
  const { members, cluster } = draft.snapshot;
  for (const { role, size, path } of draft.spec.pools.filter((pool) => pool.role !== "worker")) {
    const actual = isBusy(cluster.state) ? cluster.recordedCounts[role] : poolMembers(members, role).length;
    if (actual === 0)
      draft.refuse(
        path === "" ? "role" : path.slice(0, -1),
        `The cluster has no ${role} nodes, and they can only be given when it is created.`,
      );
    else if (size !== undefined && size !== actual)
      draft.refuse(`${path}size`, `The cluster has ${actual} ${role} nodes, and only workers can change in number.`);
  }
}

function checkAllowances(draft: Draft): void {
  const { quota, sizeLimit, members } = draft.snapshot;
  checkQuota(draft, quota, draft.peak);
  const most = draft.steps.reduce(
    (size, step) =>
      Math.max(size, step.action === "grow" ? step.size : step.action === "autoscale" ? (step.bounds?.max ?? 0) : 0),
    0,
  );
  const others = members.filter(({ role, external }) => role === "control" || external).length;
  const pool = poolOf(draft.spec, "worker");
  if (most > 0)
    checkSizeLimit(draft, sizeLimit, most + others, `${pool?.path}${pool?.autoscaling ? "autoscaling" : "size"}`);
}

const PREFLIGHT = [
  checkState,
  checkCounts,
  checkReachable,
  checkDownNodes,
  checkRecovery,
  checkMoves,
  checkRecord,
  checkFirewall,
  checkAllowances,
  checkDrains,
  checkRoom,
];
