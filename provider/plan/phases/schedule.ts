import { BASE_POOL } from "../../model/pools";
import type { RolloutMark } from "../../model/marks";
import type { Pool } from "../../model/spec";
import { count } from "../../model/text";
import { batchEnds, isClamped, lastBatchMismatch } from "../../rules/batches";
import { poolMembers } from "../../rules/cluster-state";
import type { Draft } from "../draft";

/** Where a pool stands at the end of one batch. */
export interface Stage {
  size: number;
  /** How many nodes are on the declared offering. */
  resized: number;
  /** The size change ends here or has ended, so any node still to be replaced goes now. */
  sized: boolean;
  /** The program pauses after this batch, if anything is left. */
  pauses?: boolean;
}

/** Whether the pool's pause holds back some of a resize that goes node by node. */
export function wouldPause(draft: Draft, pool: Pool, target: number): boolean {
  if (pool.pauseAfterBatch === undefined || pool.method === "offline" || pool.method === "server") return false;
  return (schedule(draft, pool, target).stages[pool.pauseAfterBatch - 1]?.resized ?? Infinity) < target;
}

function describeLastBatch({ batches, path }: Pool, total: number, verb: string): string[] {
  const mismatch = lastBatchMismatch(batches, total);
  if (mismatch === undefined) return [];
  const { entry, asks, takes } = mismatch;
  const written = typeof entry === "number" ? `${entry}` : `"${entry}" (${count(asks, "node")})`;
  return [
    `The last batch always takes all that is left, so it ${verb} ${count(takes, "node")} although ${path}rollout.batches ends with ${written}.`,
  ];
}

/** Splits a pool's change into batches that keep their numbers from one run to the next. */
export function schedule(
  draft: Draft,
  pool: Pool,
  target: number,
): { stages: Stage[]; mark: RolloutMark; remarks: string[] } {
  const whole = [{ size: target, resized: Infinity, sized: true }];
  const { members, marks } = draft.snapshot;
  const earlier = marks.rollouts[pool.id];
  const anchors = Number(pool.id === BASE_POOL && draft.anchorOffering !== undefined);
  const rolled = draft.pool(pool.id).slice(anchors);
  const behind = rolled.find((node) => !node.spare && node.offering.id !== pool.offering.id);

  // Going back to where the rollout began is not held up by its batches or its pause.
  const sizeBack = earlier?.fromSize === target && earlier.toSize !== target;
  const offeringBack = earlier?.fromOffering === pool.offering.id && earlier.toOffering !== pool.offering.id;
  const sameSize = earlier !== undefined && (sizeBack || earlier.toSize === target);
  const sameOffering = earlier !== undefined && (offeringBack || earlier.toOffering === pool.offering.id);
  const mark: RolloutMark = {
    fromSize: sameSize ? earlier.fromSize : poolMembers(members, pool.id).filter(({ spare }) => !spare).length,
    toSize: sameSize ? earlier.toSize : target,
    // A second canary does not move the origin, or the first would pass for the way back.
    fromOffering: earlier?.fromOffering ?? (behind ?? pool).offering.id,
    toOffering: sameOffering ? earlier.toOffering : pool.offering.id,
  };
  if (pool.batches === undefined) return { stages: whole, mark, remarks: [] };

  const distance = sizeBack ? 0 : Math.abs(target - mark.fromSize);
  const sizes = batchEnds(pool.batches, distance).map(
    (done) => mark.fromSize + done * Math.sign(target - mark.fromSize),
  );
  const resizing = !offeringBack && (behind !== undefined || mark.fromOffering !== mark.toOffering);
  const resizes = resizing ? batchEnds(pool.batches, target - anchors) : [];
  const clamped = (total: number): string => (isClamped(pool.batches, total) ? " (clamped to fit)" : "");
  const remarks: string[] = [];
  if (sizes.length > 0)
    remarks.push(
      `Size${pool.name ? ` (${pool.name})` : ""} after each batch: ${sizes.join(", ")}${clamped(distance)}.`,
      ...describeLastBatch(pool, distance, target > mark.fromSize ? "adds" : "removes"),
    );
  if (resizes.length > 0)
    remarks.push(
      `${pool.id === BASE_POOL ? "Workers" : `Nodes (${pool.name ?? pool.role})`} on ${pool.offering.name} after each batch: ${resizes.join(", ")}${clamped(target - anchors)}.`,
      ...describeLastBatch(pool, target - anchors, "resizes"),
    );

  const stages = Array.from({ length: Math.max(sizes.length, resizes.length) }, (_, index) => ({
    size: sizes[index] ?? target,
    resized: index < resizes.length - 1 ? (resizes[index] ?? 0) : Infinity,
    sized: index >= sizes.length - 1,
  }));
  return { stages: stages.length > 0 ? stages : whole, mark, remarks };
}
