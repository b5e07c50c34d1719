/** What a program asks of a cluster, by the manual's rules. Nothing here comes from the provider's code. */
import { TRAITS } from "../../../sandbox/cloudstack/releases";
import type { Args } from "./cases";
import type { Member, Scene } from "./scene";

export type Role = Member["role"];
export type Goal = ReturnType<typeof goalOf>;

export const cpusOf = (offering: string) => parseInt(offering.replace("cks-", ""));
export const isSmaller = (offering: string, than: string) => cpusOf(offering) < cpusOf(than);

/** A number, or a percentage of `total` that is rounded up. */
export const amountOf = (amount: number | string, total: number) =>
  typeof amount === "number" ? amount : Math.ceil((parseInt(amount) * total) / 100);

/** From 4.21 an autoscaled pool's oldest worker stays on the offering of the control plane. */
function hasAnchor({ cloud, cluster, stopped, origin }: Scene, { workers, controlPlane, etcd }: Args, oldest?: Member) {
  const { offering } = controlPlane;
  const { method } = workers.rollout;
  if (!TRAITS[cloud.release].nodeTypes || !workers.autoscaling || workers.offering === offering) return false;
  if (etcd && etcd.offering !== offering) return false;
  if (method === "live" && !stopped && oldest && isSmaller(offering, oldest.offering)) return false;
  return (
    offering === cluster.offering || (stopped && !(origin && workers.rollout.pauseAfterBatch)) || method === "offline"
  );
}

/** A node that an interrupted run left down comes back on its new offering. One that is still booting does not. */
export const isLeftDown = (vm: Member) => vm.halfDone && vm.ailing && !vm.faltering;

/** Only its Node shows that a running VM ails. */
const looksAiling = ({ blind }: Scene, vm: Member) => vm.ailing && !(blind && vm.state === "Running");

/** The workers in the order in which they would leave. */
function inLeavingOrder(scene: Scene, own: Member[], { workers }: Args, anchored: boolean): Member[] {
  const failed = (vm: Member) => looksAiling(scene, vm) && !vm.halfDone;
  const reasons: ((vm: Member) => boolean)[] = [
    (vm) => workers.remove.includes(vm.name),
    (vm) => vm.halfRemoved,
    (vm) => failed(vm) && vm.state !== "Running",
    (vm) => failed(vm) && !vm.faltering,
    failed,
    () => true,
  ];
  const rank = (vm: Member) =>
    [
      reasons.findIndex((applies) => applies(vm)),
      anchored && vm === own[0],
      !vm.spare,
      vm.offering === workers.offering,
    ]
      .map(Number)
      .join();
  return own.toReversed().sort((a, b) => rank(a).localeCompare(rank(b)));
}

export function goalOf(scene: Scene, args: Args) {
  const { cloud, cluster, members } = scene;
  const { size, autoscaling, remove, rollout } = args.workers;
  const traits = TRAITS[cloud.release];
  const own = members.filter(({ role, external }) => role === "worker" && !external);
  const unnamed = own.filter(({ name }) => !remove.includes(name));
  const ordinary = unnamed.filter(({ spare }) => !spare).length;
  const target = size ?? Math.min(autoscaling.max, Math.max(autoscaling.min, ordinary));
  const anchored = hasAnchor(scene, args, unnamed[0]);
  const leavers = inLeavingOrder(scene, own, args, anchored).slice(0, own.length - Math.min(target, unnamed.length));
  const stayers = own.filter((vm) => !leavers.includes(vm));
  const ailing = leavers
    .filter((vm) => looksAiling(scene, vm))
    .sort((a, b) => Number(a.faltering) - Number(b.faltering));
  const anchor = anchored ? stayers.find(({ spare }) => !spare) : undefined;
  const external = members.find((vm) => vm.external);
  const declared = { control: args.controlPlane.offering, etcd: args.etcd?.offering, worker: args.workers.offering };
  const asked = amountOf(rollout.maxSurge ?? 0, target);
  // Beside an anchor, the spares that are there serve until the roll ends.
  const surge = Math.max(asked, anchored ? own.filter(({ spare }) => spare).length : 0);
  const { maxUnavailable } = rollout;
  const throughout = Math.min(
    stayers.length,
    scene.origin?.toSize === target
      ? Math.max(0, Math.min(target, scene.origin.fromSize) - (scene.origin.replaces ?? 0))
      : own.filter(({ spare }) => !spare).length,
  );
  const share = (percentage: string) => Math.floor((parseInt(percentage) * throughout) / 100);
  const recordOf = (role: Role) => cluster.roleOfferings[role] ?? cluster.offering;

  return {
    ...scene,
    args,
    traits,
    own,
    target,
    leavers,
    /** The leavers that go before the first batch. The last worker is repaired instead, so that the pool can grow. */
    downLeavers: ailing.slice(0, own.length - 1),
    stayers,
    anchored,
    anchor,
    external,
    declared,
    roles: (["control", "etcd", "worker"] as const).filter((role) => declared[role]),
    recorded: { control: recordOf("control"), etcd: recordOf("etcd"), worker: recordOf("worker") },
    method: rollout.method,
    surge,
    /** How many workers may be missing. Without spares, one has to be. */
    unavailable: Math.max(Number(!asked), typeof maxUnavailable === "number" ? maxUnavailable : share(maxUnavailable)),
    /** Every VM ends on one offering. */
    uniform: !external && new Set(Object.values(declared).filter(Boolean)).size === 1,
    /** The autoscaler will be on, and will need the oldest VM of each role on the cluster-wide offering. */
    bindsAutoscaler: traits.nodeTypes && !!autoscaling,
    canHotPlug: cloud.liveScaling && (cloud.hypervisor === "VMware" || traits.kvmLiveScaling),
  };
}

/** The VMs of a role that stay. */
export function stayersOf({ members, stayers }: Goal, role: Role): Member[] {
  return role === "worker" ? stayers : members.filter((vm) => vm.role === role);
}

export function hasLabelling(vm: Member, { workers }: Args): boolean {
  return vm.tier === workers.labels?.tier && vm.tainted === !!workers.taints;
}
