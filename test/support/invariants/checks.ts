/** Each check gives its complaints, and none when the invariant holds. */
import {
  capacityAgrees,
  CORDON_MARK,
  describeCapacity,
  isDown,
  isInService,
  isLongUnready,
  isMember,
  isNamedIn,
  isOut,
  isUnverified,
  isUp,
  isWorker,
  looksUp,
  MARK_PREFIX,
  type Machine,
} from "./machine";
import type { Change, Replay } from "./replay";

export interface Expectations {
  /** The length of the history when the run began. Earlier events only give the state. */
  since: number;
  /** Judge one cluster only. */
  clusterId?: string;
  /** Default 1. */
  maxUnavailable?: number;
  /** The VMs that the user listed in `remove`, by name or id. */
  named?: readonly string[];
  /** The nodes that the plan named, by name or id. Left out, any may be disrupted. New ones need no naming. */
  planned?: readonly string[];
  /** For the `offline` and `server` methods and for stopping a cluster: no budget, and any VM may be stopped. */
  allowOutage?: boolean;
  /** The run succeeded, so it must have left nothing half done. */
  finished?: boolean;
  /** The run ended with an error of its own, so it had the chance to lift a cordon that was not needed. */
  failed?: boolean;
}

/** Judges something that the client did or caused. */
type ChangeCheck = (change: Change, expected: Expectations, replay: Replay) => string[];
/** Judges a machine as the run left it. */
type EndCheck = (machine: Machine, expected: Expectations, replay: Replay) => string[];

const names = (machines: Machine[]) => machines.map(({ vm }) => vm.name).join(", ");
const others = ({ vm }: Machine, replay: Replay) =>
  replay.machines(vm.clusterId).filter((other) => other.vm.vmId !== vm.vmId);
const uncordons = ({ before, after }: Change) => !!before.cordon && !!after.node && !after.cordon;

const downWorkersLeaveFirst: ChangeCheck = ({ before, after, cause, job }, { named = [], since }, replay) => {
  if (!isWorker(before) || !isMember(before) || isMember(after) || isNamedIn(named, before)) return [];
  // By now the removal itself has brought the worker down.
  if (!isUp(before) && !before.outage?.ours) return [];
  const asked = job && job.index >= since ? job.index : cause!;
  const down = others(after, replay).filter(
    (other) => isWorker(other) && isOut(other) && !looksUp(other) && other.outage!.index < asked,
  );
  return down.length > 0 ? [`was removed while healthy, and ${names(down)} stayed down`] : [];
};

const staysWithinBudget: ChangeCheck = ({ before, after }, { maxUnavailable = 1, allowOutage }, replay) => {
  if (allowOutage || !isInService(before) || isInService(after)) return [];
  const worker = after.vm.role === "worker";
  const out = others(after, replay).filter(
    (other) => isOut(other) && (worker ? isWorker(other) : other.vm.role !== "worker"),
  );
  const allowed = worker ? maxUnavailable : 1;
  return out.length >= allowed ? [`was taken out beside ${names(out)}, and only ${allowed} may be out`] : [];
};

const verifiesBeforeUncordon: ChangeCheck = (change) =>
  change.direct && uncordons(change) && isUnverified(change.after)
    ? [`was uncordoned while ${describeCapacity(change.after)}`]
    : [];

const leavesResizesComplete: EndCheck = (machine, { finished }, replay) => {
  if (!finished || !isMember(machine) || !machine.resize?.ours) return [];
  if (replay.clusterStates.get(machine.vm.clusterId) === "Stopped") return [];
  if (!isUp(machine)) return machine.outage?.ours ? ["was resized and left down"] : [];
  return capacityAgrees(machine) ? [] : [`was left while ${describeCapacity(machine)}`];
};

const keepsOthersCordons: ChangeCheck = (change) =>
  uncordons(change) && !change.before.cordon!.ours ? ["had someone else's cordon lifted"] : [];

const marksItsCordons: ChangeCheck = ({ direct, before, after }) =>
  direct && !before.cordon && after.cordon && !(CORDON_MARK in after.node!.annotations)
    ? [`was cordoned without ${CORDON_MARK} in the same patch`]
    : [];

const leavesNoMarks: EndCheck = ({ node, cordon }, { finished }) => {
  if (!finished || !node) return [];
  const marks = [...Object.keys(node.annotations), ...node.taints].filter((key) => key.startsWith(MARK_PREFIX));
  return [...(cordon?.ours ? ["our cordon"] : []), ...marks].map((mark) => `was left with ${mark}`);
};

const liftsNeedlessCordons: EndCheck = (machine, { failed, since }) => {
  const { cordon, resize } = machine;
  if (!failed || !cordon?.ours || cordon.index < since || !isUp(machine)) return [];
  const changed = isUnverified(machine) || (resize && resize.index > cordon.index);
  return changed ? [] : ["was left cordoned, though its VM had not changed"];
};

const deletesPodsOnlyFromStoppedVms: ChangeCheck = ({ direct, event, after }) =>
  direct && event.kind === "pod" && event.how === "deleted" && after.vm.state !== "Stopped"
    ? [`had ${event.namespace}/${event.name} deleted while its VM was ${after.vm.state}`]
    : [];

const haltsOnlyDrainedNodes: ChangeCheck = ({ event, after }) =>
  event.kind === "pods-lost" && !isLongUnready(after, event.at) ? [`was halted under ${event.pods.join(", ")}`] : [];

const drainsNoDownNode: ChangeCheck = ({ direct, event, after }) =>
  direct && event.kind === "pod" && event.how === "evicted" && isDown(after, event.at)
    ? [`had ${event.namespace}/${event.name} evicted while it was down`]
    : [];

const disruptsOnlyPlannedNodes: ChangeCheck = (change, { planned, since, allowOutage }) => {
  if (!planned || change.after.born >= since || isNamedIn(planned, change.after)) return [];
  const how = disruption(change);
  return how && !(allowOutage && how === "stopped") ? [`was ${how}, and the plan did not name it`] : [];
};

function disruption({ event, before, after }: Change): string | undefined {
  if (event.kind === "pod") return "drained";
  if ((isMember(before) && !isMember(after)) || (before.node && !after.node)) return "removed";
  if (after.resize !== before.resize) return "resized";
  if (!before.cordon && after.cordon) return "cordoned";
  const halted = before.vm.state === "Running" && after.vm.state !== "Running";
  return halted || (before.guest?.up && !after.guest?.up) ? "stopped" : undefined;
}

export const CHANGE_CHECKS = {
  downWorkersLeaveFirst,
  staysWithinBudget,
  verifiesBeforeUncordon,
  keepsOthersCordons,
  marksItsCordons,
  deletesPodsOnlyFromStoppedVms,
  haltsOnlyDrainedNodes,
  drainsNoDownNode,
  disruptsOnlyPlannedNodes,
};

export const END_CHECKS = { leavesResizesComplete, leavesNoMarks, liftsNeedlessCordons };
