/** All that makes a preview refuse a generated program. A program that meets none of these must be accepted. */
import assert from "node:assert/strict";
import type { FindingCode } from "../../../provider/model/findings";
import type { VmView } from "../../../sandbox/cloudstack/operator/views";
import type { Cloud } from "./cases";
import { batchesOf } from "./ending";
import { isSmaller, type Role, stayersOf } from "./goal";
import type { Member } from "./scene";
import { canGrowLive, changesCluster, changesSize, grows, type Situation } from "./situation";

interface Obstacle {
  code: FindingCode;
  /** It leaves open how the nodes would be resized, so the plan cannot show what else would stand in the way. */
  blocksRoute?: true;
  /** The preview must refuse with the code. */
  certain(situation: Situation): boolean;
  /** The preview may refuse with the code, since the answer depends on what the scenario leaves open. */
  doubtful?(situation: Situation): boolean;
}

const isWorker = ({ role }: Member) => role === "worker";
/** The members that are there when the run ends. */
const remaining = ({ members, removed }: Situation) => members.filter((vm) => !removed.includes(vm));
const cordoned = (it: Situation, among: Member[]) => !it.blind && among.some((vm) => vm.cordoned);

/** A cluster that began with one worker has no Deployment `web`. */
const hasBudget = ({ cloud, blind }: Situation) => !blind && cloud.workers > 1;

/** The workers that stay down, because `repair` forbids their start. A run may have stopped one that it has marked. */
export const leftDown = ({ args, members, leavers }: Situation) =>
  members.filter(
    (vm) =>
      args.workers.repair === "none" &&
      isWorker(vm) &&
      vm.ailing &&
      !vm.halfDone &&
      !vm.halfRemoved &&
      !leavers.includes(vm),
  );

/** The nodes that stay off, because a colleague has cordoned and stopped them and nothing needs the Alert to end. */
export function inMaintenance(it: Situation): Member[] {
  const endsAlert = changesSize(it) || changesCluster(it) || (it.route.whole.length > 0 && !it.route.offline);
  const isOff = (vm: Member) => vm.cordoned && vm.state === "Stopped" && !vm.halfDone && !it.leavers.includes(vm);
  return it.stopped || endsAlert ? [] : it.members.filter((vm) => isOff(vm) && !leftDown(it).includes(vm));
}

/** The old workers that can take pods throughout. */
const openWorkers = (it: Situation) =>
  remaining(it).filter((vm) => isWorker(vm) && !vm.cordoned && !leftDown(it).includes(vm));

/** The workers that the run drains while no other worker is open. */
function drainedAlone(it: Situation): Member[] {
  const open = openWorkers(it);
  const later = it.leavers.filter((vm) => !it.downLeavers.includes(vm));
  const waiting = later.slice(Math.max(0, later.length - Math.max(0, batchesOf(it).sizes[0] - it.target)));
  const lingers = waiting.some((vm) => !vm.ailing && !vm.cordoned && !vm.held);
  const standsIn = it.surge > 0 && later.some((vm) => !vm.cordoned);
  const hasCompany = grows(it) || standsIn || (lingers && it.target === 1);
  const restarted = it.restarts.flatMap(({ vm }) => (vm && isWorker(vm) && !vm.held && !hasCompany ? [vm] : []));
  const upgraded = it.upgrades && it.ending.added + it.surge === 0 ? remaining(it).filter(isWorker) : [];
  return it.blind ? [] : [...restarted, ...upgraded].filter((vm) => open.every((other) => other === vm));
}

const removesIntoNothing = (it: Situation) =>
  !it.blind &&
  it.ending.added + openWorkers(it).length === 0 &&
  !it.keepsStandIns &&
  (it.addsSpares || it.removed.some((vm) => !vm.ailing));

/** A down leaver goes before any worker is added. */
function removesDownIntoNothing(it: Situation, down = leftDown(it)): boolean {
  const others = it.members.filter((vm) => isWorker(vm) && !it.downLeavers.includes(vm));
  const closed = others.every((vm) => vm.cordoned || down.includes(vm));
  return !it.blind && it.downLeavers.length > 0 && closed;
}

/** A spare goes last, and by then a restart may have brought a hung worker back. */
const revivesBeforeRemoval = (it: Situation) =>
  it.removed.length === 0 && it.restarts.some(({ vm }) => vm?.state === "Running" && leftDown(it).includes(vm));

const leavesNoWorker = (it: Situation, down?: Member[]) =>
  (removesIntoNothing(it) && !(down && revivesBeforeRemoval(it))) ||
  removesDownIntoNothing(it, down) ||
  drainedAlone(it).some(
    (vm) => vm.cordoned && (!down || !leftDown(it).includes(vm)) && it.restarts.some((move) => move.vm === vm),
  );

const endsWithOneWorker = (it: Situation) => remaining(it).filter(isWorker).length + it.ending.added === 1;

function serverCannotResize(it: Situation): boolean {
  const { route, declared, recorded } = it;
  if (route.offline) return false;
  return route.whole.some((role) => {
    const to = declared[role];
    const vms = stayersOf(it, role);
    const rolled = vms.filter((vm) => vm !== it.anchor);
    const mixed = rolled.some(({ offering }) => offering !== rolled[0].offering);
    const unrecorded = vms.some(({ offering }) => offering === to) && (role === "worker" || !it.traits.nodeTypes);
    const tooHard = vms.some(
      (vm) => role === "etcd" || (vm.offering !== to && !canGrowLive(it, { from: vm.offering, to })),
    );
    return mixed || unrecorded || tooHard || isSmaller(to, recorded[role]) || (role === "worker" && !!it.external);
  });
}

/** Whether a scale call that names the oldest worker's offering would be refused, or might resize the others. */
export function anyCallResizes({ release }: Cloud, [first, ...others]: VmView[], recorded: string): boolean {
  if (first === undefined) return false;
  const mayResizeToRecord = ["4.23", "next"].includes(release) && first.offering !== recorded;
  const mixed = others.some(({ offering }) => offering !== first.offering);
  return isSmaller(first.offering, recorded) || (mixed && (first.external || mayResizeToRecord));
}

/** CKS can switch autoscaling off only with a call that leaves the oldest VM of each role alone. */
function cannotEndAutoscaling(it: Situation): boolean {
  const { route, declared, cluster, cloud } = it;
  if (!it.traits.nodeTypes || !it.endsAutoscaling) return false;
  const scaled = (role: Role) => it.whileStopped && route.whole.includes(role);
  const offeringOf = (vm: Member) => (scaled(vm.role) && !vm.external ? declared[vm.role] : vm.offering);
  const present = it.members.filter((vm) => !it.downLeavers.includes(vm));
  const wide = (it.whileStopped && route.clusterWide) || cluster.offering;
  const oldest = it.roles.flatMap((role) => present.find((vm) => vm.role === role) ?? []);
  if (oldest.every((vm) => offeringOf(vm) === wide)) return false;

  const workers = present.filter(isWorker).map((vm) => ({ ...vm, offering: offeringOf(vm) }));
  return anyCallResizes(cloud, workers, scaled("worker") && !it.external ? declared.worker : it.recorded.worker);
}

function mistakesSshRule(it: Situation, growths = it.ending.growths): boolean {
  const { cloud, cluster, removed } = it;
  if (cloud.network !== "isolated" || cluster.etcd.length === 0 || !changesSize(it)) return false;
  // Each size change makes CKS's own rule the newest, so only the first one passes.
  const placeOf = (port: number) => cluster.firewall.findIndex(({ ports }) => ports?.start === port);
  const spareGoes = it.addsSpares && !it.keepsStandIns;
  const calls = removed.length + Math.max(growths, Number(it.addsSpares)) + Number(spareGoes);
  return calls > 1 || placeOf(cluster.etcd[0].sshPort) < placeOf(cluster.controls[0].sshPort);
}

const mustBeCounted = (it: Situation) => !it.traits.countsCordonedAsReady && (grows(it) || it.restarts.length > 0);
const mustLeaveAlert = (it: Situation) =>
  !it.traits.successClearsAlert &&
  (it.cluster.state === "Alert" || it.members.some(({ state }) => state !== "Running")) &&
  (changesSize(it) || changesCluster(it) || (it.route.whole.length > 0 && !it.route.offline));

export const OBSTACLES: Record<string, Obstacle> = {
  "a downgrade": {
    code: "upgrade-impossible",
    certain: ({ args, cluster }) => args.kubernetesVersion < cluster.version,
  },
  "several offerings, where only the cluster-wide one will do": {
    code: "needs-one-offering",
    blocksRoute: true,
    certain: ({ route }) => route.impasse === "several offerings",
  },
  "a resize by CKS with no worker that stays": {
    code: "method-impossible",
    blocksRoute: true,
    certain: ({ route }) => route.impasse === "no worker stays",
  },
  "a live resize that a running VM cannot take": {
    code: "method-impossible",
    certain: (it) =>
      it.method === "live" && it.moves.some((move) => (!move.vm || isWorker(move.vm)) && !canGrowLive(it, move)),
  },
  "a resize that CKS cannot make on running VMs": {
    code: "method-impossible",
    blocksRoute: true,
    certain: serverCannotResize,
    // A leaver that stands in for the others is there too, as is a new worker that has come ahead of a drain.
    doubtful(it) {
      const { route, surge, leavers, stayers } = it;
      const beside = [
        ...(surge > 0 ? leavers.map(({ offering }) => offering) : []),
        ...(grows(it) && surge + leavers.length > 0 ? [it.recorded.worker] : []),
      ];
      return route.whole.includes("worker") && !route.offline && beside.some((one) => one !== stayers[0]?.offering);
    },
  },
  "a resize of a node that CKS has begun to resize": {
    code: "method-impossible",
    certain: ({ route, moves }) => route.whole.length === 0 && moves.some(({ vm }) => vm?.serverResizing),
  },
  "a pause in a change of the whole pool": {
    code: "invalid-argument",
    blocksRoute: true,
    certain: ({ route, args, whileStopped }) =>
      route.whole.includes("worker") && !whileStopped && args.workers.rollout.pauseAfterBatch !== undefined,
  },
  "new autoscaling bounds, with the oldest VM of a role off the cluster-wide offering": {
    code: "needs-one-offering",
    certain: ({ setsBounds, bindsAutoscaler, roles, declared, anchored, route, cluster }) =>
      setsBounds &&
      bindsAutoscaler &&
      roles.some((role) => declared[anchored ? "control" : role] !== (route.clusterWide ?? cluster.offering)),
  },
  "an autoscaler whose calls would resize an external node that is the oldest worker": {
    code: "needs-one-offering",
    certain(it) {
      const [before, after] = [it.members.find(isWorker), remaining(it).find(isWorker)];
      const isInTheWay = (vm: Member, wide: string) => !!vm?.external && vm.offering !== wide;
      const waits = it.ending.paused && !it.cluster.autoscaling;
      const exposes = it.setsBounds || (!waits && !isInTheWay(before, it.cluster.offering));
      return it.bindsAutoscaler && exposes && isInTheWay(after, it.route.clusterWide ?? it.cluster.offering);
    },
  },
  "the end of autoscaling, while the workers are off CKS's record": {
    code: "method-impossible",
    certain: cannotEndAutoscaling,
  },
  "control and etcd nodes that both end below CKS's record": {
    code: "method-impossible",
    certain: (it) =>
      !!it.declared.etcd &&
      (changesSize(it) || it.moves.length > 0) &&
      (["control", "etcd"] as const).every(
        (role) => !it.route.whole.includes(role) && isSmaller(it.declared[role], it.recorded[role]),
      ),
  },
  "an etcd node's SSH rule, which CKS takes for its own": {
    code: "firewall-rule",
    // With a surge, the first batch may add a later one's workers too.
    certain: (it) => mistakesSshRule(it, it.surge > 0 ? Math.min(1, it.ending.growths) : it.ending.growths),
    doubtful: (it) => mistakesSshRule(it),
  },
  "a colleague's cordon, on a release that does not count such a Node": {
    code: "alert-would-stick",
    certain: (it) =>
      (mustBeCounted(it) && cordoned(it, remaining(it))) || (mustLeaveAlert(it) && cordoned(it, it.members)),
    // A leaver's cordon does no harm if that worker goes before the first growth or restart.
    doubtful: (it) => mustBeCounted(it) && cordoned(it, it.removed),
  },
  "a colleague's cordon, which CKS's upgrade would lift": {
    code: "upgrade-impossible",
    certain: (it) => it.upgrades && cordoned(it, remaining(it)),
    // A plan without a route has no resizes to pause between.
    doubtful: (it) =>
      !!it.route.impasse && it.args.kubernetesVersion !== it.cluster.version && cordoned(it, it.members),
  },
  "an upgrade with an external node whose SSH port a growth puts out of the job's order": {
    code: "upgrade-impossible",
    certain: (it) =>
      it.upgrades &&
      !!it.external &&
      it.removed.length === 0 &&
      !(it.addsSpares && it.surge > 1) &&
      (grows(it) ||
        it.own.some(
          (vm) => it.members.indexOf(vm) > it.members.indexOf(it.external) && vm.sshPort < it.external.sshPort,
        )),
    // A removal after the growth puts the ports back in order.
    doubtful: (it) => it.upgrades && !!it.external && grows(it),
  },
  "no worker left open for the pods of a cordoned or removed one": {
    code: "no-worker-left",
    // Pods that are down already lose nothing if the worker that stays is down too.
    certain: (it) => leavesNoWorker(it, []),
    doubtful: leavesNoWorker,
  },
  // Which pods there are, and whether they may run on a control node, is left open.
  "pods that stay Pending for that reason": {
    code: "pods-unschedulable",
    certain: () => false,
    doubtful: leavesNoWorker,
  },
  "no other worker for the pods that the budget needs": {
    code: "budget-blocks",
    // A worker that stays down has no pod that serves.
    certain: (it) =>
      hasBudget(it) &&
      endsWithOneWorker(it) &&
      ((it.upgrades && it.surge === 0) || drainedAlone(it).some((vm) => !leftDown(it).includes(vm))),
    // A worker that is closed to new pods keeps those that the scheduler happened to give it.
    doubtful: (it) => hasBudget(it) && (drainedAlone(it).length > 0 || removesIntoNothing(it)),
  },
  "a resize beside a worker in maintenance": {
    code: "in-maintenance",
    certain: (it) => !it.blind && inMaintenance(it).length > 0 && it.resizes,
  },
  "a down worker that may not be repaired": {
    code: "node-down",
    certain(it) {
      const down = it.blind ? leftDown(it).filter(({ state }) => state !== "Running") : leftDown(it);
      if (down.length === 0) return false;
      const atLastRemoval = it.stayers.length + it.ending.added + it.lingering + 1;
      const mayBeOut = Math.max(1, it.unavailable + Math.min(it.surge, atLastRemoval - it.base));
      const noneToSpare = it.removed.some((vm) => !vm.ailing) && down.length >= mayBeOut;
      const hangs = down.some(({ state }) => state === "Running");
      // No server scales in Alert around an external node.
      const stopped = down.filter(({ state }) => state !== "Running");
      const onlyExternal = stopped.length > 0 && stopped.every(({ external }) => external);
      const scales = grows(it) || it.removed.some((vm) => !vm.ailing);
      return it.resizes || changesCluster(it) || noneToSpare || (grows(it) && hangs) || (onlyExternal && scales);
    },
  },
};

/** The codes with which the preview must refuse, and those with which it may. */
export function refusalsFor(situation: Situation): Record<"required" | "allowed", FindingCode[]> {
  const all = Object.values(OBSTACLES);
  const certain = all.filter((obstacle) => obstacle.certain(situation));
  const doubtful = all.filter((obstacle) => obstacle.doubtful?.(situation));
  const ofRoute = certain.filter(({ blocksRoute }) => blocksRoute);
  const codesOf = (obstacles: Obstacle[]) => obstacles.map(({ code }) => code);
  return { required: codesOf(ofRoute.length > 0 ? ofRoute : certain), allowed: codesOf([...certain, ...doubtful]) };
}

/** Holds a preview's reasons, one a line and none if it accepted, to the codes. */
export function assertRefusals(error: string, { required, allowed }: ReturnType<typeof refusalsFor>): void {
  for (const code of required) assert.ok(error.includes(`[${code}]`), `The preview did not refuse with ${code}.`);
  for (const reason of error.split("\n").filter(Boolean))
    assert.ok(
      allowed.some((code) => reason.includes(`[${code}]`)),
      `Nothing in the scenario calls for this refusal: ${reason}`,
    );
}
