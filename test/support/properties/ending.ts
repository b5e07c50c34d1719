/** How far a run must get with the workers, by the rules of the page on batches. */
import { amountOf, type Goal, hasLabelling, isLeftDown, isSmaller } from "./goal";
import type { Route } from "./route";
import type { Member } from "./scene";

export type Ending = ReturnType<typeof endingOf>;

/** How much of `total` is done after each batch that has something to do. */
export function doneAfterEach(batches: number | readonly (number | string)[] = 1, total: number): number[] {
  const sizes =
    typeof batches === "number"
      ? Array.from({ length: batches }, (_, index) => Math.floor((total + index) / batches))
      : batches.map((amount) => amountOf(amount, total));
  let done = 0;
  const ends = sizes.slice(0, -1).map((size) => (done = Math.min(total, done + size)));
  return [...new Set([...ends, total])].filter((end) => end > 0);
}

/** The pool's size after each batch, and how many workers each batch but the last leaves up to date. */
export function batchesOf(goal: Goal, scaledFirst = false) {
  const { args, own, origin, target, leavers, stayers, anchored, blind } = goal;
  const { offering, rollout } = args.workers;
  const lasting = own.filter(({ spare }) => !spare).length;
  const from = [origin?.fromSize, origin?.toSize].includes(target) ? origin.fromSize : lasting;
  const sizes = doneAfterEach(rollout.batches, Math.abs(target - from)).map(
    (done) => from + done * Math.sign(target - from),
  );

  const unwanted = leavers.filter(({ spare }) => !spare).length;
  const replaces = Math.max(unwanted - Math.max(0, lasting - target), origin?.replaces ?? 0);
  const goesBack = origin?.fromOffering === offering && origin.toOffering !== offering;
  const present = own.filter((vm) => !goal.downLeavers.includes(vm));
  const isOff = (vm: Member) => !scaledFirst && vm !== goal.anchor && vm.offering !== offering;
  const resizesAll =
    present.slice(Number(anchored)).some((vm) => !vm.spare && isOff(vm)) ||
    (origin && origin.fromOffering !== offering);
  const keepsOldSpare = stayers.some((vm) => vm.spare && isOff(vm));
  const concernsAll =
    resizesAll ||
    keepsOldSpare ||
    (blind ? origin?.relabels : stayers.some((vm) => !vm.held && !hasLabelling(vm, args)));
  const total = goesBack ? 0 : concernsAll ? target - Number(anchored) : replaces;
  const ends = doneAfterEach(rollout.batches, total);
  const resizes = resizesAll ? ends.slice(0, -1) : [];
  return { sizes, resizes, quotas: ends.slice(0, -1), count: Math.max(sizes.length, ends.length, 1), replaces };
}

/** Under autoscaling a bigger offering gets a growth of its own, which puts it on CKS's record. */
export function mustRecord(goal: Goal): boolean {
  const { args, cloud, cluster, declared, recorded, anchored, method } = goal;
  const mayGrowTwice = !(cloud.network === "isolated" && declared.etcd);
  const works = anchored ? method !== "live" : declared.worker === cluster.offering;
  const raises = isSmaller(recorded.worker, declared.worker);
  return goal.bindsAutoscaler && args.state !== "stopped" && !goal.external && mayGrowTwice && works && raises;
}

export const recordsOnlyIfAllMatch = (goal: Goal) => mustRecord(goal) && ["4.23", "next"].includes(goal.cloud.release);

/** The workers that a surge adds ahead of their batch. They count as done if they come before the batch's resizes. */
export interface Ahead {
  count: number;
  early: boolean;
}

export function endingOf(goal: Goal, route: Route, whileStopped: boolean, ahead: Ahead = { count: 0, early: false }) {
  const { args, target, stayers, anchor } = goal;
  const { offering, rollout } = args.workers;
  const inOneCall = route.whole.includes("worker");
  const { sizes, quotas, count, replaces } = batchesOf(goal, inOneCall && whileStopped);
  const last = inOneCall && !whileStopped ? Infinity : (rollout.pauseAfterBatch ?? Infinity);
  const [size = target, quota = Infinity] = [sizes[last - 1], quotas[last - 1]];

  const healthy = goal.leavers.filter((vm) => !goal.downLeavers.includes(vm) && !vm.spare);
  const waiting = Math.min(healthy.length, Math.max(0, size - target) + Math.max(0, replaces - quota));
  const inBatch = Math.max(0, Math.min(size - waiting, target) - stayers.length);
  const added = inBatch + ahead.count;

  const needsResize = (vm: Member) => vm.offering !== offering && !inOneCall && !isLeftDown(vm);
  const rolled = stayers.filter((vm) => vm !== anchor);
  const open = rolled.filter(({ held }) => !held);
  const unlabelled = open.filter((vm) => !needsResize(vm) && !goal.blind && !hasLabelling(vm, args));
  const outdated = [...unlabelled, ...open.filter(needsResize)];
  const done = rolled.length - outdated.length + inBatch;
  const places = quota - done;
  // A batch sets its labels before the workers that come ahead of time take up its places.
  const due = Math.max(0, Math.min(places, unlabelled.length), places - (ahead.early ? ahead.count : 0));
  const behind = outdated.slice(due);
  const unseen = goal.blind && !!goal.origin?.relabels && last <= count;
  const unfinished = unseen || behind.length > 0 || waiting > 0 || stayers.length + added < target;
  // A growth that the run makes anyway records the offering, if the workers that the server looks at have it already.
  const present = goal.own.filter((vm) => !goal.downLeavers.includes(vm));
  const grows = added > 0 || (!!anchor && goal.surge > 0 && healthy.length === 0);
  const looked = recordsOnlyIfAllMatch(goal) ? present : present.slice(0, 1);
  const records = !whileStopped && grows && looked.every((vm) => vm.offering === offering);

  return {
    paused: unfinished || (last <= count && !inOneCall && mustRecord(goal) && !records),
    added,
    /** The number of leavers that wait for a later batch. */
    waiting,
    /** Each batch of the run, with the surplus leavers that outlast it and the workers that are done before it. */
    batches: Array.from({ length: Math.min(last, count) }, (_, index) => ({
      waiting: waiting + Math.max(0, (sizes[index] ?? target) - Math.max(size, target)),
      finished: index === 0 ? [] : outdated.slice(0, Math.max(0, (quotas[index - 1] ?? Infinity) - done)),
    })),
    /** The workers that this run resizes node by node, and those that it leaves outdated. */
    resized: [...rolled.filter(({ held }) => held), ...outdated.slice(0, due)].filter(needsResize),
    behind,
    /** The number of batches that add workers. */
    growths: added > 0 ? Math.max(1, sizes.slice(0, last).filter((after) => after > goal.own.length).length) : 0,
  };
}
