/** Splits a pool's change into batches that keep their numbers from one run to the next. */
import { remark } from "../model/findings";
import type { RolloutMark } from "../model/marks";
import { BASE_POOL, type PoolId } from "../model/pools";
import type { Snapshot } from "../model/snapshot";
import type { Pool } from "../model/spec";
import { count } from "../model/text";
import { batchEnds, isClamped, lastBatchMismatch } from "../rules/batches";
import { isNamedIn, poolMembers } from "../rules/cluster-state";
import type { Batch, Draft } from "./draft";
import { upkeepOf } from "./upkeep";
import { differencesOf, leaves, mayLackLabels } from "./wanted";
import { covers } from "./whole-pools";

/** What the rollout changes besides the pool's size and offering. */
interface Change {
  relabels: boolean;
  upkeep?: boolean;
  replaces: number;
}

/** Gives each pool its batches, and the plan the marks by which a later run finds the same ones. */
export function scheduleBatches(draft: Draft): void {
  for (const pool of draft.spec.pools) {
    const { surge, base, kept, size } = draft.goal.aimOf(pool.id);
    const whole = draft.goal.wholePools.some((change) => covers(change, pool));
    const batches = whole ? undefined : pool.batches;
    const { stages, mark, remarks } = schedule(draft, { ...pool, batches }, size, changeOf(draft, pool));
    // Only the mark tells a second run whether new workers are a growth, which stands in for spares, or replacements.
    if (batches !== undefined || (surge > 0 && Math.min(base, kept) < size)) draft.rollouts[pool.id] = mark;
    draft.remarks.push(...remarks.map((message, index) => remark(`batches ${index} of ${pool.id}`, message)));
    const all = stages.map((stage, index): Batch => {
      const label = { pool: pool.id, role: pool.role, number: index + 1, of: stages.length };
      return {
        ...stage,
        pool,
        label: stages.length > 1 ? label : undefined,
        pauses: index + 1 === pool.pauseAfterBatch,
      };
    });
    draft.batches.set(pool.id, all);
  }
}

/** Whether the pool's pause holds back some of a resize that goes node by node. */
export function wouldPause(draft: Draft, pool: Pool, size: number): boolean {
  // Even "server" goes node by node where CKS has the offering on its record already.
  const inOneCall =
    pool.method === "offline" || (pool.method === "server" && !(pool.id in draft.snapshot.marks.rollouts));
  if (pool.pauseAfterBatch === undefined || inOneCall) return false;
  const { stages } = schedule(draft, pool, size, { relabels: false, replaces: 0 });
  return (stages[pool.pauseAfterBatch - 1]?.upToDate ?? Infinity) < size;
}

function changeOf(draft: Draft, { id }: Pool): Change {
  const { snapshot, goal } = draft;
  const leavers = [...goal.leavers.keys()].filter((node) => node.pool === id && !node.spare).length;
  const shrink = Math.max(0, lastingSize(snapshot, id) - goal.aimOf(id).size);
  const staying = draft.pool(id).filter((node) => !leaves(draft, node) && !node.joining);
  return {
    relabels:
      mayLackLabels(draft, id) ||
      staying.some((node) => differencesOf(draft, node).some((one) => one === "labels" || one === "taints")),
    upkeep: staying.some((node) => upkeepOf(draft, node)),
    replaces: Math.max(leavers - shrink, snapshot.marks.rollouts[id]?.replaces ?? 0),
  };
}

export function lastingSize({ members }: Snapshot, pool: PoolId): number {
  return poolMembers(members, pool).filter(({ spare }) => !spare).length;
}

type Stage = Omit<Batch, "pool" | "label" | "pauses">;

function schedule(
  draft: Draft,
  pool: Pool,
  size: number,
  { relabels, upkeep, replaces }: Change,
): { stages: Stage[]; mark: RolloutMark; remarks: string[] } {
  const earlier = draft.snapshot.marks.rollouts[pool.id];
  const anchors = Number(pool.id === BASE_POOL && draft.anchorOffering !== undefined);
  // While the oldest worker is still to be replaced, its successor is an anchor too.
  const anchor = draft.pool(pool.id).find(({ spare, member }) => !spare && !(member && isNamedIn(pool.remove, member)));
  const rolled = draft.pool(pool.id).filter((node, age) => anchors === 0 || (age > 0 && node !== anchor));
  const behind = rolled.find((node) => !node.spare && node.offering.id !== pool.offering.id);

  // Going back to where the rollout began is not held up by its batches or its pause.
  const sizeBack = earlier?.fromSize === size && earlier.toSize !== size;
  const offeringBack = earlier?.fromOffering === pool.offering.id && earlier.toOffering !== pool.offering.id;
  const sameSize = earlier !== undefined && (sizeBack || earlier.toSize === size);
  const sameOffering = earlier !== undefined && (offeringBack || earlier.toOffering === pool.offering.id);
  const mark: RolloutMark = {
    fromSize: sameSize ? earlier.fromSize : lastingSize(draft.snapshot, pool.id),
    toSize: sameSize ? earlier.toSize : size,
    // A second canary does not move the origin, or the first would pass for the way back.
    fromOffering: earlier?.fromOffering ?? (behind ?? pool).offering.id,
    toOffering: sameOffering ? earlier.toOffering : pool.offering.id,
    replaces: replaces || undefined,
    relabels: relabels || undefined,
  };

  const distance = sizeBack || pool.batches === undefined ? 0 : Math.abs(size - mark.fromSize);
  const sizes = batchEnds(pool.batches, distance).map((done) => mark.fromSize + done * Math.sign(size - mark.fromSize));
  // A new offering, new labels and upkeep concern every node. A replacement concerns only the workers that leave.
  const resizes = !offeringBack && (behind !== undefined || mark.fromOffering !== mark.toOffering);
  const total =
    pool.batches === undefined || (offeringBack && !upkeep)
      ? 0
      : resizes || relabels || upkeep
        ? size - anchors
        : replaces;
  const ends = batchEnds(pool.batches, total);

  const nodes = pool.id === BASE_POOL ? "Workers" : `Nodes (${pool.name ?? pool.role})`;
  const [state, verb] = resizes
    ? [`on ${pool.offering.name}`, "resizes"]
    : upkeep
      ? ["up to date", "restarts"]
      : relabels
        ? ["with the new labels and taints", "relabels"]
        : ["replaced", "replaces"];
  const remarks = [
    ...describeBatches(
      pool,
      `Size${pool.name ? ` (${pool.name})` : ""}`,
      sizes,
      distance,
      size > mark.fromSize ? "adds" : "removes",
    ),
    ...describeBatches(pool, `${nodes} ${state}`, ends, total, verb),
  ];

  const stages = Array.from({ length: Math.max(sizes.length, ends.length, 1) }, (_, index): Stage => {
    const [upToDate = Infinity, after = size] = [index < ends.length - 1 ? ends[index] : undefined, sizes[index]];
    const waiting = Math.max(0, after - size) + Math.max(0, replaces - upToDate);
    return { size: after, upToDate, waiting, sized: index >= sizes.length - 1 };
  });
  return { stages, mark, remarks };
}

function describeBatches({ batches, path }: Pool, what: string, ends: number[], total: number, verb: string): string[] {
  if (ends.length === 0) return [];
  const lines = [
    `${what} after each batch: ${ends.join(", ")}${isClamped(batches, total) ? " (clamped to fit)" : ""}.`,
  ];
  const mismatch = lastBatchMismatch(batches, total);
  if (mismatch === undefined) return lines;
  const { entry, asks, takes } = mismatch;
  const written = typeof entry === "number" ? `${entry}` : `"${entry}" (${count(asks, "node")})`;
  return [
    ...lines,
    `The last batch always takes all that is left, so it ${verb} ${count(takes, "node")} although ${path}rollout.batches ends with ${written}.`,
  ];
}
