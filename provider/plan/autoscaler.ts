/** The steps that set, pause and resume CKS's autoscaler, and those that keep it working through a roll. */
import { isAiling, type Planned } from "../forecast/projection";
import { BASE_POOL, describePool, isNamedPool } from "../model/pools";
import { type Pool, poolOf, workerPools } from "../model/spec";
import { othersWorking, recordedOffering } from "../rules/cluster-state";
import { isBelow } from "../rules/record";
import { has } from "../steps/kinds";
import { hasNamedWorkers, isAutoscaled } from "./anchor";
import type { Batch, Draft } from "./draft";
import { growTo } from "./growth";
import { SPARE } from "./leavers";
import { chooseMethod } from "./methods";
import { addRemoval, describeEvictions, updateNodes } from "./operations";
import { makesWay, mustRecord, othersAreBehind } from "./recording";
import { fill, makeRoom, needsRoom } from "./room";
import { isHalfUpgraded } from "./upgrade";
import { anchorOf, firstWorker, isOutdated, leaves, needsResize } from "./wanted";

/** CKS then deletes the autoscaler, and the mark of its pause with it. */
export function switchOffAutoscaling(draft: Draft): void {
  const { autoscaling } = draft.goal;
  if (autoscaling === undefined || autoscaling.bounds) return;
  draft.add({ action: "autoscale" }, "off, since the pool has a size", { pool: BASE_POOL });
  draft.autoscaler = "off";
}

export function setAutoscaling(draft: Draft): void {
  const { autoscaling: { bounds } = {} } = draft.goal;
  if (bounds === undefined || draft.pausedAt !== undefined) return;
  testAutoscaler(draft);
  const reason = `between ${bounds.min} and ${bounds.max} workers`;
  draft.add({ action: "autoscale", bounds }, reason, { pool: BASE_POOL });
}

/** The server's bounds count the named pools' workers, so they follow every change in their number. */
export function fitBounds(draft: Draft): void {
  const { snapshot, spec, steps, autoscaler } = draft;
  const changed = steps.some(
    (step) => has("changesPools")(step) && (isNamedPool(step.pool) || !has("changesSize")(step)),
  );
  const left = snapshot.marks.bounds && workerPools(spec).length > 0 && !othersWorking(snapshot, spec.holder);
  if (draft.stopped || !(left || (changed && autoscaler !== "off"))) return;
  draft.add({ action: "fit-bounds" }, "they count the workers of every pool");
}

export function resumeAutoscaler(draft: Draft): void {
  const { snapshot, spec, autoscaler } = draft;
  if (autoscaler === "off" || draft.stopped || isHalfUpgraded(draft)) return;
  const ours = snapshot.autoscalerPausedBy === spec.holder.resource || poolOf(spec, BASE_POOL) !== undefined;
  const left =
    autoscaler === "paused earlier"
      ? ours && !othersWorking(snapshot, spec.holder)
      : snapshot.kubernetesError !== undefined && draft.has("mends");
  if (autoscaler !== "paused" && !left) return;
  testAutoscaler(draft);
  draft.add({ action: "resume-autoscaler" }, autoscaler === "paused" ? "" : "if an earlier run left it paused");
}

// The steps that keep the autoscaler working while the workers are not on the cluster-wide offering.

function moveAnchor(draft: Draft, pool: Pool, batch?: Batch): void {
  const [anchor, to] = [anchorOf(draft), draft.anchorOffering];
  if (anchor?.pool !== pool.id || to === undefined || draft.goal.idle || !isOutdated(draft, anchor)) return;
  if (batch && needsRoom(draft, anchor)) makeRoom(draft, batch);
  updateNodes(draft, pool, [anchor], {
    to,
    why: needsResize(draft, anchor) ? `to ${to.name}, as the anchor` : undefined,
  });
}

/** An autoscaler that has lost its anchor does not wait for the whole roll. */
export function replaceLostAnchor(draft: Draft, batch: Batch): void {
  const { pool } = batch;
  const anchor = draft.autoscaler === "off" ? undefined : anchorOf(draft);
  if (anchor && needsResize(draft, anchor) && othersAreBehind(draft, pool)) moveAnchor(draft, pool, batch);
}

/**
 * Ends a batch with its growth and, once the other workers are resized, with the record and the anchor. The record
 * comes last because only a stop can lower it again.
 */
export function growAndRecord(draft: Draft, batch: Batch): void {
  const { pool } = batch;
  const due = (draft.anchorOffering || mustRecord(draft, pool)) && !othersAreBehind(draft, pool);
  const all = draft.batches.get(pool.id) ?? [];
  const waits = all.slice(all.indexOf(batch)).some(({ pauses }) => pauses);
  if (!due || !batch.sized || waits || !mustRecord(draft, pool)) {
    if (due) moveAnchor(draft, pool, batch);
    return fill(draft, batch);
  }
  const anchor = anchorOf(draft);
  if (anchor && draft.goal.aimOf(pool.id).surge > 0) makeRoom(draft, batch);
  const leaver = makesWay(draft, pool);
  if (anchor && anchor.offering.id !== pool.offering.id) {
    const why = `to ${pool.offering.name} for a moment, so that the next growth records it`;
    if (chooseMethod(draft, anchor, pool.offering).method === "restart") makeRoom(draft, batch);
    updateNodes(draft, pool, [anchor], { to: pool.offering, why, toRecord: true });
  }
  if (leaver) {
    const why = leaver.spare ? SPARE : "the newest without data, to make way for the growth that records";
    addRemoval(draft, leaver, `${why}; ${describeEvictions(draft, leaver)}`);
  }
  fill(draft, batch);
  if (mustRecord(draft, pool)) growTo(draft, pool, draft.sizeOf(pool.id) + 1);
  moveAnchor(draft, pool);
}

/** Keeps the autoscaler from removing the anchor, and lets it remove a worker that no longer is one. */
export function protectAnchor(draft: Draft): void {
  const { snapshot, spec } = draft;
  const declared = poolOf(spec, BASE_POOL) !== undefined;
  // A resource that adds a named pool is what makes an anchor needed.
  const guest = !declared && workerPools(spec).length > 0 && isAutoscaled(draft) && hasNamedWorkers(draft);
  const anchor = guest ? firstWorker(draft, draft.goal.leavers) : anchorOf(draft);
  if (draft.stopped || !(declared || (guest && anchor?.pool === BASE_POOL))) return;
  const done = `anchor ${anchor?.ref.name}`;
  if (draft.covered.has(done)) return;
  const isWrong = (node: Planned): boolean =>
    node === anchor ? !node.member?.node?.protectedBy : node.member?.node?.protectedBy === "us" && !leaves(draft, node);
  // Only the Node shows the protection, so without Kubernetes any autoscaled or unfinished pool may have an anchor.
  const { server, cluster, marks } = snapshot;
  const mayHaveOne =
    server.can.roleOfferings && (marks.lock !== undefined || !!cluster.autoscaling || BASE_POOL in marks.rollouts);
  const seen = snapshot.kubernetesError === undefined;
  const needed = seen
    ? draft.pool(BASE_POOL).some(isWrong)
    : draft.has("mends") && (anchor !== undefined || mayHaveOne);
  const without = seen
    ? "no worker is the anchor any more"
    : "in case an earlier run protected one from the autoscaler";
  const reason = anchor ? "the autoscaler may not remove it" : without;
  if (!needed) return;
  draft.covered.add(done);
  draft.add({ action: "anchor", anchor: anchor?.ref }, reason, { pool: declared ? BASE_POOL : undefined });
}

/** Comes before the worker's labels and offering change, since its tag says which those are. */
export function reassignAnchor(draft: Draft): void {
  const { reassigned } = draft.goal;
  if (reassigned === undefined) return;
  const { node, from } = reassigned;
  const reason = `from the ${describePool(from)} to the base pool, because the oldest worker must be the anchor`;
  draft.covered.add("reassign");
  draft.add({ action: "reassign", node: node.ref }, reason, { pool: BASE_POOL });
}

/** Where no worker of today stays, the first to come is the next anchor, so it must be the base pool's. */
export function addFirstWorker(draft: Draft): void {
  const pool = poolOf(draft.spec, BASE_POOL);
  if (pool && draft.anchorOffering && hasNamedWorkers(draft) && firstWorker(draft, draft.goal.leavers) === undefined)
    growTo(draft, pool, draft.sizeOf(pool.id) + 1, "first, so that it is the oldest worker");
}

/** Sends the autoscaler's kind of call, unless a server that compares with its record could then grow the workers. */
export function testAutoscaler(draft: Draft): void {
  const { anchorOffering, snapshot, recorded } = draft;
  const pool = poolOf(draft.spec, BASE_POOL);
  if (!anchorOffering || !pool || draft.covered.has("test") || [...draft.nodes].some(isAiling)) return;
  const differs = recordedOffering(recorded, pool.role)?.id !== anchorOffering.id;
  if (snapshot.server.can.mayResizeToRecord && differs && !isBelow(anchorOffering, pool.offering)) return;
  draft.covered.add("test");
  draft.add({ action: "test-autoscaler" }, "send its kind of call, which must change nothing");
}
