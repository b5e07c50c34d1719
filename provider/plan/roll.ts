/** The one roll. It changes sizes, and brings every outdated node up to date, whatever differs. */
import { runnerIn } from "../forecast/own-run";
import { isAiling, isNeverOpened, type Planned } from "../forecast/projection";
import { BASE_POOL } from "../model/pools";
import { type Pool, workerPools } from "../model/spec";
import { mustLeave } from "../rules/drains";
import { isEmpty } from "../rules/labelling";
import { pendingChecks } from "../rules/progress";
import { addFirstWorker, growAndRecord, replaceLostAnchor } from "./autoscaler";
import { scheduleBatches } from "./batches";
import { resizeOffline, resizeOnServer } from "./cluster-steps";
import type { Batch, Draft } from "./draft";
import { takeIn } from "./growth";
import { relabel, removeHealthy, updateNodes } from "./operations";
import { makesWay, mustRecord } from "./recording";
import { departures, growOtherPools, isArrival, makeRoom, needsRoom, stillToAdd } from "./room";
import { spareForUpgrade } from "./upgrade";
import { anchorOf, differencesOf, isOutdated, leaves, mayLackLabels, needsResize, operationFor } from "./wanted";
import { awaitsWholePool, covers } from "./whole-pools";

export function roll(draft: Draft): void {
  scheduleBatches(draft);
  const workers = inOrder(draft);
  const firstBatches = workers.flatMap(({ id }) => draft.batches.get(id)?.[0] ?? []);
  const [opening] = firstBatches;

  // A label or a lifted taint may be the room that a drain needs, and a leaver is never resized.
  for (const batch of firstBatches) prepare(draft, batch);
  addFirstWorker(draft);
  for (const { vm, failed } of pendingChecks(draft.snapshot)) if (failed) retryUnhealthy(draft, vm, opening);
  for (const batch of firstBatches) finishLateArrivals(draft, batch);
  if (opening) draft.inBatch(opening, () => removeLeavers(draft, opening));
  resizeOffline(draft);

  for (const pool of [...draft.spec.pools.filter(({ role }) => role !== "worker"), ...workers]) {
    for (const batch of draft.batches.get(pool.id) ?? []) {
      // The pods of a control node need their room among the workers.
      const room = pool.role === "worker" ? batch : opening;
      draft.inBatch(batch, () => {
        if (batch !== opening) removeLeavers(draft, batch);
        resizeWholePool(draft, pool, opening);
        replaceLostAnchor(draft, batch);
        updateOutdated(draft, batch, room);
        growAndRecord(draft, batch);
        removeLeavers(draft, batch);
      });
      if (batch.pauses && isUnfinished(draft, pool)) {
        for (const one of workers) openHeld(draft, one, (node) => leaves(draft, node));
        draft.pausedAt = pool.id;
        return;
      }
    }
  }
}

/**
 * A pool shrinks once the others have all their workers, unless only its shrinking lets them grow. Recording comes
 * last, since the server may take another pool's leaver for the oldest worker.
 */
function inOrder(draft: Draft): Pool[] {
  const { aimOf, adds } = draft.goal;
  const rank = (pool: Pool): number => {
    const shrinks = draft.pool(pool.id).filter(({ spare }) => !spare).length > aimOf(pool.id).size;
    return mustRecord(draft, pool) ? 2 : Number(shrinks) * (adds === "last" ? -1 : 1);
  };
  return workerPools(draft.spec).sort((a, b) => rank(a) - rank(b));
}

/** The outdated nodes that the batch brings up to date. Those that are so already count, as do its new workers. */
function dueIn(draft: Draft, batch: Batch): Planned[] {
  const { pool, upToDate } = batch;
  const exempt = [anchorOf(draft), makesWay(draft, pool)];
  const staying = draft.pool(pool.id).filter((node) => !leaves(draft, node) && !exempt.includes(node));
  const outdated = staying.filter((node) => isOutdated(draft, node));
  // A held worker is taken in whatever the batch, and a canary that lacks only a new label stays the canary.
  const rank = (node: Planned): number => (node.joining ? 0 : needsResize(draft, node) ? 2 : 1);
  const ordered = outdated.toSorted((a, b) => rank(a) - rank(b));
  const done = staying.length - outdated.length + stillToAdd(draft, batch);
  return ordered.slice(0, Math.max(0, upToDate - done));
}

/** Sets the labels and taints that move no pod, and opens the workers that an earlier run added. */
function prepare(draft: Draft, batch: Batch): void {
  if (draft.stopped) return;
  const { pool, upToDate } = batch;
  const { labelling } = pool;
  // A leaver is left as it is, unless it serves as a spare meanwhile.
  const present = draft.pool(pool.id).filter((node) => !draft.goal.leavers.has(node) || node.spare);
  const due = new Set(upToDate === Infinity ? present : dueIn(draft, batch));
  const nodes = present.filter((node) => due.has(node) || node.spare);
  draft.inBatch(batch, () => relabel(draft, pool, nodes));

  const unseen = draft.snapshot.kubernetesError !== undefined && draft.has("mends") && !isEmpty(labelling);
  if (unseen && present.length > 0 && pool.pauseAfterBatch === undefined) {
    const expels = labelling.taints.some(({ effect }) => effect === "NoExecute");
    const waits = expels
      ? "; a Node that lacks a NoExecute taint waits for the next run, which can plan its drain"
      : "";
    const step = { action: "label", nodes: present.map(({ ref }) => ref), labelling, unseen } as const;
    draft.add(step, `if its pool's labels or taints differ${waits}`, { pool: pool.id });
  }
  const going = departures(draft, batch).now.filter(({ spare }) => !spare);
  openHeld(draft, pool, (node) => !going.includes(node));
}

/** A worker that an interrupted growth still holds counts towards its pool's size while it `stays`, so it must take pods. */
function openHeld(draft: Draft, pool: Pool, stays: (node: Planned) => boolean): void {
  const held = draft.pool(pool.id).filter((node) => node.joining && !isAiling(node) && stays(node));
  if (!draft.stopped) takeIn(draft, pool, held);
}

/**
 * Finishes the new workers that were open to pods before they were set up, whatever their batch. One that has pods which
 * its taints forbid is of no use to the roll, and one that missed its resize would serve its pool on the wrong offering.
 */
function finishLateArrivals(draft: Draft, batch: Batch): void {
  const { pool } = batch;
  const mayResize = pool.name !== undefined && !draft.stopped && !draft.goal.idle && !awaitsWholePool(draft, pool);
  for (const node of draft.pool(pool.id).filter((one) => one.joining || one.spare || isNeverOpened(one))) {
    const missedResize =
      mayResize && isArrival(draft, node) && !leaves(draft, node) && !isAiling(node) && needsResize(draft, node);
    const lacksTaints = differencesOf(draft, node).includes("taints");
    if (!(missedResize || lacksTaints) || operationFor(draft, node)?.operation === "replace") continue;
    if (lacksTaints && draft.podsOn(node.ref).some(mustLeave)) growOtherPools(draft);
    if (missedResize && needsRoom(draft, node)) makeRoom(draft, batch, [node]);
    updateNodes(draft, pool, [node], missedResize ? undefined : { to: node.offering });
  }
}

/** A failed health check holds back every other node, so the change that may cure its own node goes first. */
function retryUnhealthy(draft: Draft, vmId: string, opening: Batch | undefined): void {
  const [node, pool] = draft.ownNodes().find(([{ ref }]) => ref.vmId === vmId) ?? [];
  if (!node || !pool || draft.stopped || node.spare || !isOutdated(draft, node) || awaitsWholePool(draft, pool)) return;
  const room = pool.role === "worker" ? draft.batches.get(pool.id)?.[0] : opening;
  if (room && (leaves(draft, node) || needsRoom(draft, node))) makeRoom(draft, room);
  if (leaves(draft, node)) removeHealthy(draft, pool, node);
  else updateNodes(draft, pool, [node]);
}

function removeLeavers(draft: Draft, batch: Batch): void {
  const { now } = departures(draft, batch);
  for (const node of now) {
    if (node === now[0] || draft.goal.adds !== undefined) makeRoom(draft, batch);
    removeHealthy(draft, batch.pool, node);
  }
}

function resizeWholePool(draft: Draft, pool: Pool, room: Batch | undefined): void {
  const change = awaitsWholePool(draft, pool);
  if (change === undefined) return;
  // Each guest is cordoned for a moment.
  if (room && draft.goal.aimOf(BASE_POOL).unavailable === 0 && covers(change, { id: BASE_POOL })) makeRoom(draft, room);
  resizeOnServer(draft, change);
}

function updateOutdated(draft: Draft, batch: Batch, room: Batch | undefined): void {
  // A cluster that is about to stop gets only what moves no pod.
  const isDue = (node: Planned): boolean =>
    !draft.goal.idle || differencesOf(draft, node).every((one) => one === "labels");
  // The run stops at its own node. If that is the last, the next run's pod finds the others done.
  const runner = runnerIn(draft.snapshot);
  const rank = (node: Planned): number =>
    Number(runner !== undefined && node.ref.vmId === runner.vmId && needsRoom(draft, node));
  const nodes = dueIn(draft, batch)
    .filter(isDue)
    .sort((a, b) => rank(a) - rank(b));
  // An etcd node runs no pods.
  const drained = batch.pool.role === "etcd" ? [] : nodes.filter((node) => needsRoom(draft, node));
  if (room && drained.length > 0) makeRoom(draft, room, drained);
  updateNodes(draft, batch.pool, nodes);
}

function isUnfinished(draft: Draft, pool: Pool): boolean {
  const nodes = draft.pool(pool.id);
  const spare = spareForUpgrade(draft, pool);
  const behind = nodes.some((node) => node !== spare && (leaves(draft, node) || isOutdated(draft, node)));
  return (
    behind || mayLackLabels(draft, pool.id) || nodes.length < draft.goal.aimOf(pool.id).size || mustRecord(draft, pool)
  );
}
