/** Adds before it takes away: which workers come ahead of a drain, and which leavers stay on as spares. */
import { type Planned, takesPods } from "../forecast/projection";
import { BASE_POOL } from "../model/pools";
import { type Pool, poolOf, workerPools } from "../model/spec";
import { poolMembers } from "../rules/cluster-state";
import { arrivalsOf } from "../rules/progress";
import { isBelow } from "../rules/record";
import { isAutoscaled } from "./anchor";
import type { Batch, Draft } from "./draft";
import { growTo } from "./growth";
import { updateNodes } from "./operations";
import { mustRecord } from "./recording";
import { spareForUpgrade } from "./upgrade";
import { anchorOf, differencesOf, firstWorker, leaves, operationFor, wantedOf } from "./wanted";
import { awaitsWholePool } from "./whole-pools";

const FIRST = "first, so that pods have somewhere to go";

/** A live resize moves no pod, so its cordon matters only where no worker may be missing. */
export function needsRoom(draft: Draft, node: Planned): boolean {
  const differences = differencesOf(draft, node);
  if (differences.every((difference) => difference === "labels")) return false;
  if (node.role === "worker" && draft.goal.aimOf(node.pool).unavailable === 0) return true;
  // CKS's own resize of a whole pool drains no node.
  const pool = poolOf(draft.spec, node.pool);
  const wanted = { ...wantedOf(draft, node), ...(pool && awaitsWholePool(draft, pool) && { offering: node.offering }) };
  return differences.includes("taints") || operationFor(draft, node, wanted)?.operation === "restart";
}

/** The workers that the rest of the roll takes out, and for which a spare stands in. */
function toCover(draft: Draft, pool: Pool): Planned[] {
  if (draft.goal.aimOf(pool.id).surge === 0) return [];
  if (awaitsWholePool(draft, pool)?.method === "offline") return [];
  const anchor = anchorOf(draft);
  const moves = mustRecord(draft, pool) ? anchor : undefined;
  return draft
    .pool(pool.id)
    .filter((node) => (node.member !== undefined || node === anchor) && !leaves(draft, node))
    .filter((node) => node === moves || needsRoom(draft, node));
}

/** A server that compares with its record would resize any worker that is not on the offering to be recorded. */
function recordsOnlyIfAllMatch(draft: Draft, pool: Pool): boolean {
  return draft.snapshot.server.can.mayResizeToRecord && mustRecord(draft, pool);
}

/** The workers that a batch removes, in order: those that go `now`, and those that are `held` until the roll ends. */
export function departures(draft: Draft, batch: Batch): { now: Planned[]; held: Planned[] } {
  const { pool } = batch;
  const nodes = draft.pool(pool.id);
  const added = nodes.filter(({ spare, member }) => spare && member === undefined).reverse();
  const queue = [...added, ...draft.goal.leavers.keys()].filter(
    (node) => node.pool === pool.id && draft.nodes.has(node),
  );
  const waiting = new Set(batch.waiting > 0 ? queue.filter(({ spare }) => !spare).slice(-batch.waiting) : []);
  const going = queue.filter((node) => !waiting.has(node));
  if (toCover(draft, pool).length === 0) {
    const spare = spareForUpgrade(draft, pool);
    return { now: going.filter((node) => node !== spare), held: going.filter((node) => node === spare) };
  }
  // The autoscaler's server takes the oldest worker for the whole pool, so that one must be a worker that stays.
  const first = pool.id === BASE_POOL && isAutoscaled(draft) ? firstWorker(draft, draft.goal.leavers) : nodes[0];
  const younger = new Set(first && !recordsOnlyIfAllMatch(draft, pool) ? nodes.slice(nodes.indexOf(first)) : []);
  const fit = [...queue.filter((node) => !node.spare && younger.has(node)), ...queue.filter(({ spare }) => spare)];
  const held = new Set(fit.filter(takesPods).slice(-draft.goal.aimOf(pool.id).surge));
  return { now: going.filter((node) => !held.has(node)), held: going.filter((node) => held.has(node)) };
}

/** How many workers the batch still has to add, as growth or as replacements. */
function lacking(draft: Draft, batch: Batch, going: number): number {
  const nodes = draft.pool(batch.pool.id);
  const inAll = draft.goal.aimOf(batch.pool.id).size - nodes.filter((node) => !leaves(draft, node)).length;
  return Math.max(0, Math.min(inAll, batch.size - (nodes.length - going)));
}

export function stillToAdd(draft: Draft, batch: Batch): number {
  const { now, held } = departures(draft, batch);
  return lacking(draft, batch, now.length + held.length);
}

/** A worker leaves only a pool of this size, so that replacing several takes away one at a time. */
export function leastSize({ snapshot, goal }: Draft, pool: Pool): number {
  return Math.max(pool.name ? 1 : 2, Math.min(poolMembers(snapshot.members, pool.id).length, goal.aimOf(pool.id).size));
}

function mostSize(draft: Draft, pool: Pool): number {
  if (draft.goal.adds === undefined) return Infinity;
  const { size, surge } = draft.goal.aimOf(pool.id);
  return draft.goal.adds === "last" && surge === 0 ? leastSize(draft, pool) : size + Math.max(1, surge);
}

/** The pods of one pool may be meant for another, so each has its first growth before any is drained. */
export function growOtherPools(draft: Draft, except?: Pool): void {
  for (const pool of draft.goal.adds === "last" ? [] : workerPools(draft.spec)) {
    const { size } = draft.goal.aimOf(pool.id);
    const first = Math.min(size, draft.batches.get(pool.id)?.[0]?.size ?? size);
    if (pool !== except && draft.sizeOf(pool.id) < first)
      draft.inBatch(undefined, () => growTo(draft, pool, first, FIRST));
  }
}

/** Whether an interrupted growth has added the worker. */
export function isArrival({ snapshot }: Draft, { member }: Planned): boolean {
  return member !== undefined && arrivalsOf(snapshot.members, snapshot.marks.workersDue).all.includes(member);
}

/** Comes before a drain. Adds the batch's growth, its replacements and the roll's spares, in one call if it can. */
export function makeRoom(draft: Draft, batch: Batch, drained?: readonly Planned[]): void {
  // A worker that an interrupted growth has let pods onto must not bring other pools forward, past a pause.
  if (!drained?.every((node) => isArrival(draft, node))) growOtherPools(draft, batch.pool);
  draft.inBatch(batch, () => growAhead(draft, batch));
}

function growAhead(draft: Draft, batch: Batch): void {
  const { pool } = batch;
  const { base, surge } = draft.goal.aimOf(pool.id);
  const { now, held } = departures(draft, batch);
  const covered = toCover(draft, pool);
  // A leaver that waits for its batch is no spare if it takes no pods.
  const isClosed = (node: Planned): boolean => leaves(draft, node) && !now.includes(node) && !takesPods(node);
  const closed = covered.length > 0 ? draft.pool(pool.id).filter(isClosed).length : 0;
  const size = Math.max(
    draft.sizeOf(pool.id) + lacking(draft, batch, now.length + held.length),
    covered.length > 0 ? base + Math.min(surge, covered.length) + now.length + closed : 0,
  );
  const why = draft.goal.adds === "last" ? "before the next one goes" : FIRST;
  growTo(draft, pool, Math.min(size, mostSize(draft, pool) + closed), why);
  if (covered.length === 0 || awaitsWholePool(draft, pool)) return;

  const anchor = anchorOf(draft);
  const tooSmall = ({ offering }: Planned): boolean =>
    isBelow(offering, pool.offering) && covered.some((node) => node !== anchor && isBelow(offering, node.offering));
  const all = recordsOnlyIfAllMatch(draft, pool);
  const spares = draft.pool(pool.id).filter((node) => node.spare && !now.includes(node));
  const unfit = spares.filter((node) => node.offering.id !== pool.offering.id && (all || tooSmall(node)));
  updateNodes(draft, pool, unfit);
}

/** The growth that no drain had to wait for. It comes after the resizes, when it may record the offering. */
export function fill(draft: Draft, batch: Batch): void {
  const { pool } = batch;
  growTo(draft, pool, draft.sizeOf(pool.id) + stillToAdd(draft, batch));
}
