/** Decides what a plan sets out to do, before its first step. */
import { isAiling, type Planned } from "../forecast/projection";
import { BASE_POOL, type PoolId } from "../model/pools";
import type { Snapshot, Version } from "../model/snapshot";
import { poolOf, type Spec, workerPools } from "../model/spec";
import { mostSpares, mostUnavailable } from "../rules/batches";
import { isNamedIn } from "../rules/cluster-state";
import { lastingSize, wouldPause } from "./batches";
import { type Aim, type Draft, type Goal, stoppedByUs, type Variant } from "./draft";
import { chooseLeavers } from "./leavers";
import { firstWorker } from "./wanted";
import { chooseWholePools } from "./whole-pools";

export function setGoal(draft: Draft, variant: Variant): Goal {
  const { spec, snapshot, stopped } = draft;
  const reassigned = chooseReassigned(draft);
  const { sizes, leavers } = chooseLeavers(draft, reassigned?.older);
  const aims = new Map<PoolId, Aim>();
  const aimOf = (id: PoolId): Aim => aims.get(id) ?? aimFor(draft, variant, id, sizes.get(id), leavers);
  for (const { id } of spec.pools) aims.set(id, aimOf(id));
  // Scaling every stopped VM at once would pass over the pause.
  const asStopped = stopped && !spec.pools.some((pool) => wouldPause(draft, pool, aimOf(pool.id).size));
  const staying = [...draft.nodes].filter((node) => !leavers.has(node));
  const { changes, refusals } = chooseWholePools(draft, staying, asStopped);
  return {
    ...variant,
    aimOf,
    leavers,
    reassigned,
    cameLate: lateComers(draft),
    beforeStart: asStopped ? changes : [],
    wholePools: asStopped ? [] : changes,
    methodRefusals: refusals,
    // A pool leaves a cluster as it found it, unless it stopped the cluster itself.
    running: spec.power === undefined ? !stopped || stoppedByUs(draft) : spec.power === "running",
    autoscaling: autoscalingChange(snapshot, spec),
    version: upgradeTarget(snapshot, spec),
  };
}

/** Once the older base workers are gone, only a worker of a named pool is old enough to be the anchor. */
function chooseReassigned(draft: Draft): Goal["reassigned"] {
  if (draft.anchorOffering === undefined || !draft.spec.pools.some(({ name }) => name)) return undefined;
  const { leavers } = chooseLeavers(draft);
  const first = firstWorker(draft, leavers);
  const pool = poolOf(draft.spec, first?.pool);
  if (first === undefined || pool?.name === undefined) return undefined;
  // An older worker that leaves only for the pool's size would stay once another has moved out, so it moves instead.
  const couldStay = (one: Planned): boolean =>
    !one.spare && !isAiling(one) && one.progress !== "leaving" && !!one.member && !isNamedIn(pool.remove, one.member);
  const node = draft.pool(pool.id).find((one) => one === first || couldStay(one)) ?? first;
  // A worker with local data cannot leave its pool, because its pods would be left Pending.
  if (draft.holdsData(node)) return undefined;
  const from = node.pool;
  const peers = draft.pool(from);
  draft.moveToBasePool(node);
  return { node, from, older: peers.slice(0, peers.indexOf(node)) };
}

/** A Node that lacks our list of labels while an older one has it joined later, unless a rollout has yet to reach it. */
function lateComers(draft: Draft): Set<Planned> {
  // By the age of their Nodes, since one may have been made again.
  const madeAt = ({ member }: Planned): number => member?.node?.createdAt ?? Number.MAX_SAFE_INTEGER;
  const late = workerPools(draft.spec).flatMap(({ id, name }) => {
    const nodes = draft.pool(id).sort((a, b) => madeAt(a) - madeAt(b));
    if (name !== undefined) return nodes;
    const first = nodes.findIndex(({ member }) => member?.node?.applied !== undefined);
    return first < 0 || id in draft.snapshot.marks.rollouts ? [] : nodes.slice(first + 1);
  });
  return new Set(late);
}

function aimFor(draft: Draft, variant: Variant, id: PoolId, wanted: number | undefined, leavers: Goal["leavers"]): Aim {
  const { maxSurge = 0, maxUnavailable = 1 } = poolOf(draft.spec, id) ?? {};
  const nodes = draft.pool(id);
  const size = wanted ?? nodes.length;
  const kept = nodes.filter((node) => !leavers.has(node)).length;
  const spares = nodes.filter(({ spare }) => spare).length;
  const mark = draft.snapshot.marks.rollouts[id];
  const earlier = mark?.toSize === size ? mark : undefined;
  // A worker that becomes the anchor is replaced in its old pool, and that is no growth.
  const before = Math.max(nodes.length - spares, lastingSize(draft.snapshot, id));
  const base = Math.min(size, earlier?.fromSize ?? before);
  const surge = mostSpares(maxSurge, size);
  // Of the workers that are there throughout, so that the number holds in every batch and every run.
  const throughout = Math.min(kept, Math.max(0, base - (earlier?.replaces ?? 0)));
  const unavailable = mostUnavailable(maxUnavailable, throughout, surge);
  const aim = { size, kept, base, width: unavailable + surge };
  if (variant.fullSurge?.includes(id)) return { ...aim, surge: aim.width, unavailable: 0 };
  // An anchor's spares are not the program's to ask for, so they serve until the roll ends.
  return { ...aim, surge: Math.max(surge, id === BASE_POOL && draft.anchorOffering ? spares : 0), unavailable };
}

/** The autoscaling that the plan must set, if it differs. A pool that gives neither it nor a size leaves it alone. */
function autoscalingChange({ cluster }: Snapshot, spec: Spec): Goal["autoscaling"] {
  const { autoscaling: bounds, size } = poolOf(spec, BASE_POOL) ?? {};
  const current = cluster.autoscaling;
  if (bounds === undefined) return size !== undefined && current !== undefined ? {} : undefined;
  return current?.min === bounds.min && current.max === bounds.max ? undefined : { bounds };
}

function upgradeTarget(snapshot: Snapshot, { version }: Spec): Version | undefined {
  return version?.semantic === snapshot.version?.semantic ? undefined : version;
}
