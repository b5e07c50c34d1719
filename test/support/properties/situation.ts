/** All that a run of a program must do on a cluster, worked out before the run. */
import type { Expectations } from "../invariants";
import type { Args } from "./cases";
import { batchesOf, type Ending, endingOf, mustRecord, recordsOnlyIfAllMatch } from "./ending";
import { type Goal, goalOf, isLeftDown, isSmaller, type Role } from "./goal";
import { type Route, routeOf } from "./route";
import type { Member, Scene } from "./scene";

export type Situation = ReturnType<typeof situationOf>;

/** A resize of one node. A worker that CKS is yet to build has no `vm`. */
interface Move {
  vm?: Member;
  from: string;
  to: string;
}

export const canGrowLive = ({ canHotPlug }: Goal, { vm, from, to }: Move) =>
  canHotPlug && vm?.role !== "etcd" && !isSmaller(to, from);

function takesRestart(goal: Goal, move: Move): boolean {
  const method = (move.vm?.role ?? "worker") === "worker" ? goal.method : "auto";
  return method === "restart" || (method !== "live" && !canGrowLive(goal, move));
}

function pauseHoldsBack(goal: Goal): boolean {
  const { method, pauseAfterBatch } = goal.args.workers.rollout;
  return (
    method !== "offline" && (method !== "server" || !!goal.origin) && pauseAfterBatch <= batchesOf(goal).resizes.length
  );
}

const moveOf = ({ declared, anchor }: Goal, vm: Member): Move => ({
  vm,
  from: vm.offering,
  to: declared[vm === anchor ? "control" : vm.role],
});

/** The resizes that the run makes node by node. */
function movesOf(goal: Goal, route: Route, ending: Ending, whileStopped: boolean): Move[] {
  const { declared, anchor, anchored, cluster } = goal;
  const byNode = (role: Role) => !route.whole.includes(role);
  const plane = goal.members.filter(({ role }) => role !== "worker" && byNode(role));
  // An autoscaler that is on does not wait for its anchor until the roll has ended.
  const rolls = anchor && byNode("worker") && !whileStopped;
  const anchors = rolls && (ending.behind.length === 0 || cluster.autoscaling) ? [anchor] : [];
  // A stopped cluster's VMs can be scaled even where CKS cannot record their offering.
  const recordsWorkers = !byNode("worker") && (!!route.clusterWide || (goal.traits.nodeTypes && !goal.external));
  const arrivals = Array.from({ length: ending.added }, (_, index) => ({
    from: recordsWorkers ? declared.worker : goal.recorded.worker,
    to: anchored && !anchor && index === 0 ? declared.control : declared.worker,
  }));
  const old = [...plane, ...ending.resized, ...anchors].map((vm) => moveOf(goal, vm));
  // CKS moves the anchor along with its pool.
  const back =
    anchor && !byNode("worker") && !route.offline ? [{ vm: anchor, from: declared.worker, to: declared.control }] : [];
  return [...old, ...back, ...arrivals].filter(({ from, to }) => from !== to);
}

/** With `maxSurge`, workers stand in for those that are out: leavers where there are any, and otherwise spares. */
function standInsOf(goal: Goal, route: Route, ending: Ending, moves: Move[]) {
  const { own, origin, target, surge, leavers, stayers, anchor, unavailable } = goal;
  const needsCover = (move: Move) =>
    move.vm?.role === "worker" &&
    !move.vm.held &&
    move.from !== move.to &&
    (unavailable === 0 || takesRestart(goal, move));
  const waits = ending.paused && anchor && !moves.some(({ vm }) => vm === anchor);
  const later = [...ending.behind, ...(waits ? [anchor] : [])].map((vm) => moveOf(goal, vm)).filter(needsCover);
  const records = ending.paused && !!anchor && mustRecord(goal);
  const onServer = route.whole.includes("worker") && !route.offline && unavailable === 0;
  const now = onServer ? stayers.map((vm) => moveOf(goal, vm)) : moves.filter(needsCover);
  const covered = [...new Set([...[...now, ...later].map(({ vm }) => vm), ...(records ? [anchor] : [])])];

  const healthy = leavers.filter((vm) => !goal.downLeavers.includes(vm));
  const spares = healthy.filter(({ spare }) => spare);
  const ordinary = healthy.filter(({ spare }) => !spare);
  const lastOf = (vms: Member[], count: number) => vms.slice(Math.max(0, vms.length - count));
  // The autoscaler's server takes the oldest worker for the pool, and from 4.23 a recording may resize any other.
  const isYounger = (vm: Member) => stayers.length > 0 && own.indexOf(vm) > own.indexOf(stayers[0]);
  const mayStandIn = (vm: Member) => !goal.bindsAutoscaler || (!recordsOnlyIfAllMatch(goal) && isYounger(vm));
  const looksOpen = ({ cordoned }: Member) => goal.blind || !cordoned;
  const fit = [...ordinary.filter(mayStandIn), ...spares].filter(looksOpen);
  const keeps = surge > 0 && (later.length > 0 || records);
  // An upgrade that waits behind the pause keeps one spare for itself.
  const forUpgrade = Number(surge > 0 && ending.paused && goal.args.kubernetesVersion !== goal.cluster.version);
  const waiting = lastOf(ordinary, ending.waiting);
  const openSpares = fit.filter(({ spare }) => spare);
  const kept = new Set([...waiting, ...(keeps ? lastOf(fit, surge) : lastOf(openSpares, forUpgrade))]);

  const early =
    healthy.some((vm) => !kept.has(vm)) ||
    moves.some((move) => move.vm?.role === "control" && !isLeftDown(move.vm) && takesRestart(goal, move));
  const lasting = own.filter(({ spare }) => !spare).length;
  const base = Math.min(target, origin?.toSize === target ? origin.fromSize : lasting);
  // A leaver that waits for a later batch stands in until then.
  const lacking = ending.batches.map((batch) => {
    const standing = new Set([...lastOf(ordinary, batch.waiting).filter(looksOpen), ...lastOf(fit, surge)]);
    const toCover = covered.filter((vm) => !batch.finished.includes(vm)).length;
    return toCover > 0 ? base + Math.min(surge, toCover) - (stayers.length + ending.added + standing.size) : 0;
  });
  const extra = surge > 0 && (early || now.length > 0) ? Math.max(0, ...lacking) : 0;
  // Workers that a later batch would add come now, in place of spares.
  const ahead = { count: Math.min(extra, target - stayers.length - ending.added), early };
  const newSpares = extra - ahead.count;
  const newKept = keeps ? newSpares : Math.min(newSpares, openSpares.length > 0 ? 0 : forUpgrade);
  return {
    /** The number of workers that the stand-ins come on top of. */
    base,
    ahead,
    addsSpares: newSpares > 0,
    /** The leavers that go in this run. */
    removed: leavers.filter((vm) => !kept.has(vm)),
    keepsStandIns: keeps || (kept.size + newKept > waiting.length && newKept === newSpares),
    /** The number of leavers and spares that are there when the run ends. */
    lingering: kept.size + newKept,
  };
}

export function situationOf(scene: Scene, args: Args) {
  const goal = goalOf(scene, args);
  const { cluster } = scene;
  const { autoscaling } = args.workers;
  const whileStopped = scene.stopped && !pauseHoldsBack(goal);
  const route = routeOf(goal, whileStopped);
  const unsurged = endingOf(goal, route, whileStopped);
  const standIns = standInsOf(goal, route, unsurged, movesOf(goal, route, unsurged, whileStopped));
  const ending = endingOf(goal, route, whileStopped, standIns.ahead);
  const moves = movesOf(goal, route, ending, whileStopped);
  const changesAutoscaling = JSON.stringify(autoscaling) !== JSON.stringify(cluster.autoscaling);
  const upgrades = args.kubernetesVersion !== cluster.version && !ending.paused;
  return {
    ...goal,
    ...standIns,
    // One spare serves the upgrade: the roll's own, or else a new one.
    addsSpares:
      standIns.addsSpares ||
      (upgrades && goal.surge > 0 && !goal.leavers.some((vm) => vm.spare && !vm.ailing && !vm.cordoned)),
    whileStopped,
    route,
    ending,
    moves,
    restarts: moves.filter((move) => takesRestart(goal, move)),
    resizes: moves.length > 0 || route.whole.length > 0,
    upgrades,
    setsBounds: changesAutoscaling && !!autoscaling && !ending.paused,
    endsAutoscaling: changesAutoscaling && !autoscaling,
  };
}

export const grows = ({ ending, addsSpares }: Situation) => ending.added > 0 || addsSpares;
export const changesSize = (it: Situation) => grows(it) || it.removed.length > 0;
export const changesCluster = (it: Situation) => it.upgrades || it.setsBounds || it.endsAutoscaling;

export function expectationsOf(situation: Situation): Partial<Expectations> {
  const { args, route, target, surge, leavers, members } = situation;
  const endsOffRecord = situation.endsAutoscaling && situation.recorded.worker !== situation.cluster.offering;
  const misreadsBounds =
    ((situation.anchored && situation.setsBounds) || endsOffRecord) && situation.cloud.release === "next";
  return {
    named: args.workers.remove,
    size: target,
    maxUnavailable: args.workers.rollout.maxUnavailable,
    maxSurge: surge,
    surplus: leavers.length > 0 ? members.flatMap(({ id, ailing }) => (ailing ? [id] : [])) : [],
    allowOutage: args.workers.rollout.method === "offline" || args.state === "stopped",
    allowServerResize: (route.whole.length > 0 && !route.offline) || misreadsBounds,
    misreadsBounds,
  };
}
