/** The steps of a plan, as plan files hold them. Each kind of step has a descriptor, which says what it does. */
import type { RolloutMark } from "../model/marks";
import type { PoolId, Role } from "../model/pools";
import type { Bounds, Named } from "../model/snapshot";
import type { Growth } from "../model/spec";
import type { Labelling, Taint } from "../model/workloads";
import type { Upkeep } from "./upkeep";

/** A VM by its id, or, for one that does not exist yet, by the order in which it will arrive in its pool. */
export interface NodeRef {
  name: string;
  vmId?: string;
  arrival?: number;
  /** For an arrival in a named pool. */
  pool?: PoolId;
}

/** What may be done if the server will not remove a worker that is down. */
export interface Fallback {
  /** The nodes to bring back, since Alert ends only when every member is up. */
  start: NodeRef[];
  /** The worker's VM runs, so bringing it back takes a reboot. */
  reboot?: true;
  /** The cluster has yet to start, so whether the worker is down is not known. */
  unseen?: true;
  /** One of those nodes was being resized, and goes back to its old offering if it will not start. */
  putBack?: true;
  /** It may be stopped and its pods deleted. */
  force: boolean;
  detach: boolean;
}

export interface RemoveStep {
  action: "remove";
  node: NodeRef;
  /** How many of the pool's workers that the plan does not remove should be there at this point. */
  keeps: number;
  /** The volumes that live on this node and are lost with it. With any other on it, the node is not removed. */
  loses?: string[];
  fallback?: Fallback;
  /** The worker goes only because it is a spare. */
  spare?: true;
}

/** A step that takes a node out also gives it its pool's labels and taints, if some of those taints need a drain. */
export interface Relabelling {
  labelling: Labelling;
  /** The pods that do not tolerate these taints are evicted first. */
  evictsFor: Taint[];
}

export interface ResizeStep extends Partial<Relabelling> {
  action: "resize";
  node: NodeRef;
  role: Role;
  offering: Named;
  method: "live" | "restart";
  /** The node may be restarted if CloudStack refuses to scale it while it runs. */
  orRestart?: true;
  /** The VM has the offering already. */
  stale?: true;
  /** An earlier run has taken the node out. Finishing drains nothing, and stops no VM that serves. */
  resumed?: true;
  /** With `resumed`: its VM runs and its Node is down, so the VM may be rebooted or stopped. */
  reboot?: true;
  /** A new worker that takes no pods yet. It is removed again if it will not start on this offering. */
  joining?: true;
  /** The anchor goes to this offering only so that a growth can record it. */
  toRecord?: true;
  upkeep?: Upkeep;
  /** The node keeps its offering, and is restarted for its upkeep alone. */
  onlyUpkeep?: true;
}

/** Sets a pool's labels and taints, where that moves no pod, and lets pods onto its new workers. */
export interface LabelStep {
  action: "label";
  nodes: NodeRef[];
  labelling: Labelling;
  /** The Nodes could not be read, so they may need nothing. */
  unseen?: true;
}

export interface TaintStep extends Relabelling {
  action: "taint";
  node: NodeRef;
}

/** CKS resizes whole pools itself, running or stopped. */
export interface PoolResizeStep {
  action: "resize-pool";
  roles: Role[];
  nodes: NodeRef[];
  offering: Named;
  method: "server" | "stopped";
  /** What the call writes: the cluster-wide offering, the role's, or, when we scale the VMs ourselves, nothing. */
  records: "cluster" | "role" | "nothing";
  /** The other nodes of these roles stay as they are. */
  only?: true;
}

export interface RepairStep {
  action: "repair";
  node: NodeRef;
  /** Its VM runs, and may be rebooted if its Node is down. */
  reboot?: true;
  /** Its Node does not count as down yet. */
  mayRecover?: true;
}

export interface GrowStep extends Omit<Growth, "pool"> {
  action: "grow";
  nodes: NodeRef[];
  /** The growth is there to put this offering on the record. */
  records?: Named;
  /** Its workers take no pods until their disks are grown. */
  holds?: true;
}

export type Action =
  | RemoveStep
  | ResizeStep
  | PoolResizeStep
  | GrowStep
  | RepairStep
  | LabelStep
  | TaintStep
  | { action: "release" | "keep" | "reassign" | "copy-kubeconfig"; node: NodeRef }
  | { action: "anchor"; anchor?: NodeRef }
  | { action: "autoscale"; bounds?: Bounds }
  | { action: "upgrade"; version: Named }
  | { action: "stop"; briefly: boolean }
  | { action: "start" }
  | {
      action:
        "pause-autoscaler" | "test-autoscaler" | "resume-autoscaler" | "fit-bounds" | "tidy" | "adopt" | "end-upgrade";
    }
  | { action: "note-certificates" }
  | { action: "create"; contents: string };

export interface BatchLabel {
  pool: PoolId;
  role: Role;
  number: number;
  of: number;
}

/** Where a step stands in its plan. */
export interface Place {
  /** Counted from 1, as the preview shows it. */
  number: number;
  pool?: PoolId;
  /** Neighbours with the same group run side by side. A step without one runs alone. */
  group?: number;
  /** How many nodes of the pool may be out, this one included. A group without it starts all at once. */
  width?: number;
  /** How many workers the pool must have for that width, where it counts on spares. */
  among?: number;
  batch?: BatchLabel;
  /** No pause or deadline comes between this step and the one before it. */
  joined?: true;
}

/** Plain data. It holds no pod count, time or passing state, so a saved plan stays valid while those move. */
export type Step = Action & Place;
export type NodeStep = Step & { node: NodeRef };

/** What `check` hands to `create` and `update`, and what a saved plan binds. */
export interface BoundPlan {
  steps: Step[];
  /** The VMs that were there when the plan was made. Any other is new. */
  existing: string[];
  /** The rollouts under way whose beginning a later run must know, to be marked on the cluster. */
  rollouts: Partial<Record<PoolId, RolloutMark>>;
  /** The pool at whose pause the plan ends. */
  pausedAt?: PoolId;
}

export const isJoining = (step: Action): boolean => "joining" in step && step.joining === true;

/** Under `auto`, a node that CloudStack will not grow while it runs is restarted. */
export const mayFallBack = (step: Action): boolean => "orRestart" in step && step.orRestart === true;

export const upkeepIn = (step: Action): Upkeep => ("upkeep" in step && step.upkeep) || {};

export const renews = (step: Action): boolean => upkeepIn(step).certificates === true;

export const fallbackOf = (step: Action): Fallback | undefined => ("fallback" in step ? step.fallback : undefined);

export function nodesOf(step: Action): NodeRef[] {
  if ("node" in step) return [step.node];
  return "nodes" in step ? step.nodes : [];
}

/** The steps in the groups in which they run. */
export function groupsOf(steps: readonly Step[]): [Step, ...Step[]][] {
  const groups: [Step, ...Step[]][] = [];
  for (const step of steps) {
    const last = groups.at(-1);
    if (step.group !== undefined && step.group === last?.[0].group) last.push(step);
    else groups.push([step]);
  }
  return groups;
}

/** The most steps that run at one time, of those that take turns. */
export function mostAtOnce(steps: readonly Step[]): number {
  return groupsOf(steps).reduce((most, group) => Math.max(most, Math.min(group[0].width ?? 1, group.length)), 0);
}

export const NOTHING_TO_DO: BoundPlan = { steps: [], existing: [], rollouts: {} };
