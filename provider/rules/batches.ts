import { isNone, type Amount } from "../model/spec";

/** How much of `total` is done after each batch. The last ends on it, and batches with nothing to do are dropped. */
export function batchEnds(batches: number | readonly Amount[] | undefined, total: number): number[] {
  const sizes =
    typeof batches === "object"
      ? batches.map((amount) => share(amount, total, Math.ceil))
      : evenSplit(total, batches ?? 1);
  const ends: number[] = [];
  for (const [index, size] of sizes.entries()) {
    const done = ends.at(-1) ?? 0;
    const end = index === sizes.length - 1 ? total : Math.min(total, done + size);
    if (end > done) ends.push(end);
  }
  return ends;
}

/** Whether a list asks for more than there is, before its last batch. */
export function isClamped(batches: number | readonly Amount[] | undefined, total: number): boolean {
  return (
    typeof batches === "object" &&
    total > 0 &&
    batchEnds(batches, total).length < batches.filter((amount) => !isNone(amount)).length
  );
}

/** What the last entry of a list asks for and what its batch takes, where they differ. "100%" asks for all that is left. */
export function lastBatchMismatch(
  batches: number | readonly Amount[] | undefined,
  total: number,
): { entry: Amount; asks: number; takes: number } | undefined {
  if (typeof batches !== "object") return undefined;
  const entry = batches.at(-1);
  if (entry === undefined || entry === "100%") return undefined;
  const takes = batches.slice(0, -1).reduce<number>((left, amount) => left - share(amount, total, Math.ceil), total);
  const asks = share(entry, total, Math.ceil);
  return takes > 0 && takes !== asks ? { entry, asks, takes } : undefined;
}

/** How many spares a roll may add. */
export function mostSpares(amount: Amount, poolSize: number): number {
  return share(amount, poolSize, Math.ceil);
}

/** How many workers of a pool may be out at once, counted after its spares. Without those, one has to be. */
export function mostUnavailable(amount: Amount, poolSize: number, spares = 0): number {
  return Math.max(
    spares > 0 ? 0 : 1,
    share(amount, poolSize, (value) => Math.min(poolSize, Math.floor(value))),
  );
}

function evenSplit(total: number, parts: number): number[] {
  return Array.from(
    { length: parts },
    (_, index) => Math.floor(total / parts) + (index >= parts - (total % parts) ? 1 : 0),
  );
}

// Multiplied first: 0.28 * 25 is a little over 7 in floating point, and would round up to 8.
function share(amount: Amount, total: number, round: (value: number) => number): number {
  return typeof amount === "number" ? amount : round((parseInt(amount) * total) / 100);
}
