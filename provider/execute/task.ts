/** What the steps of a run are given and share, and the events that they report. */
import type { Cloud } from "../cloudstack/cloud";
import type { Login } from "../guest/login";
import type { OpenGuest } from "../guest/ssh";
import type { RunCommand } from "../hooks/command/program";
import type { HookState } from "../hooks/hook";
import type { Channel } from "../io/channel";
import type { Environment } from "../io/user-files";
import { NotYet, ranOut, until, type Wait, type Waiter } from "../io/wait";
import type { Kubernetes } from "../kubernetes/client";
import type { CksError } from "../model/errors";
import { describeFinding, type Finding, type FindingCode, warning } from "../model/findings";
import type { Tags } from "../model/marks";
import type { PoolId } from "../model/pools";
import type { Member, Network, Offering, Version } from "../model/snapshot";
import type { Pool, Spec, Timeouts } from "../model/spec";
import type { Workloads } from "../model/workloads";
import type { Sources } from "../observe/roster";
import type { Promised } from "../plan/plan";
import type { BoundPlan, Step } from "../steps/step";

/** What any piece of work needs in order to call CloudStack and to wait. */
export interface Task extends Waiter {
  cloud: Cloud;
  timeouts: Timeouts;
  /** Absent only until a cluster is created. */
  clusterId?: string;
  /** The shortest time that each command's job has taken in this run. */
  fastestJobs?: Map<string, number>;
  /** Rejects if a call that did not get through must not be sent again, since time has passed. */
  beforeResend?(): Promise<void>;
}

/** All that the executor is given. */
export interface Rollout {
  clusterId: string;
  plan: BoundPlan;
  promised: Promised;
  spec: Spec;
  offerings: Offering[];
  versions: Version[];
  sources: Sources;
  ssh?: { login: Login; open: OpenGuest; pins: Record<string, string> };
  channel: Channel;
  env: Environment;
  runCommand: RunCommand;
  emit: EventSink;
  /** The cluster's lock, which is a tag on the VM that holds its marks. */
  lock: Record<"take" | "release", (task: Task, markHolderId: string) => Promise<void>>;
  deadline: {
    /** Whether the step may begin now. Steps are asked for in the plan's order, and a no is final. */
    admits(step: Step): boolean;
    /** Whether the step has been left for the next run. */
    holds(step: Step): boolean;
  };
  signal: AbortSignal;
}

/** What the steps of one execution share. */
export interface Run extends Rollout {
  /** The VM whose tags are the cluster's marks. */
  markHolderId: string;
  /** VMs that a step has taken out of service, which the cluster may not show yet. */
  inFlight: Set<string>;
  /** Those of them on which work has begun. */
  out: Set<string>;
  /** The VMs whose health checks this run has begun, and sees through itself. */
  checking: Set<string>;
  /** Each pool that has gone on past a failed check, with that check's VM. */
  passedOver: Set<string>;
  /** The numbers of the steps that are behind. */
  done: Set<number>;
  /** The cluster was off when the run began. */
  wasStopped: boolean;
  /** The workloads as they were before the last drain, and the forecast that was made then. */
  workloads: Workloads;
  foreseen?: Finding[];
  /** The keys of the harms that no plan named, and that the run has reported. */
  reported: Set<string>;
  /** CKS is adding the workers that this run asked for. */
  growing?: boolean;
  /** Nodes that carry our steering taint. */
  steered: Set<string>;
  drains: Drains;
  hooks: HookState;
  /** The offerings that VMs had before a change of the stopped cluster. */
  movedFrom: Map<string, string>;
  /** The boot ids that VMs had when this run stopped the cluster. */
  stoppedBoots: Map<string, string | undefined>;
  fastestJobs: Map<string, number>;
  /** Where the guests are, for as long as the members that were there at the time are the cluster's. */
  sshRoutes?: { members: string; network: Network };
  /** The workers that the plan did not know of, by pool and in the order of their coming, those that have gone too. */
  arrivals: Map<PoolId, string[]>;
  /** The new workers that would not start on their pool's offering. */
  unfit: Set<string>;
  /** The members at the last look. */
  members: readonly Member[];
  /** The tags that this run has put on VMs that had none of ours. */
  declared: Map<string, Tags>;
  /** The VMs that CloudStack has failed to start in this run. */
  wontStart: Set<string>;
  /** A node that a reboot did not bring back, after which no other is rebooted. */
  rebootedInVain?: string;
  /** This run has asked the server to start the cluster. */
  started?: boolean;
  /** A step has failed, so no other node may be started on. */
  failed: boolean;
}

export interface StepTask extends Task {
  clusterId: string;
  run: Run;
  /** The step's pool, or else the resource's last one. */
  pool: Pool;
  /** For a progress line. A step's lines begin with its own node, which is "it" from there on. */
  nameOf(vm: { name: string }): string;
}

export type Outcome = "done" | "skipped";

export interface StepLabel {
  /** Counted from 1, as the preview numbers them. */
  number: number;
  of: number;
  action: string;
  node: string;
}

export interface UnreadyWorkload {
  workload: string;
  /** How many of its pods are not Ready. */
  pods: number;
  reason: string;
}

export type RolloutEvent =
  | { type: "started"; step: StepLabel }
  | { type: "progress"; step?: StepLabel; message: string }
  /** A step is skipped when it turns out to be done already. */
  | { type: "finished"; step: StepLabel; outcome: "done" | "skipped"; durationMs: number }
  | { type: "failed"; step: StepLabel; error: CksError; durationMs: number }
  /** At the end of a run, if Kubernetes could be asked. */
  | { type: "unready"; workloads: UnreadyWorkload[] }
  | { type: "warning"; message: string }
  | { type: "remark"; message: string };

export type EventSink = (event: RolloutEvent) => void;

export function warn({ run }: { run: { emit: EventSink } }, code: FindingCode, message: string, fix: string): void {
  run.emit({ type: "warning", message: describeFinding(warning({ code, message, fix })) });
}

/** For what needs no action, and should outlast the progress line. */
export function tell({ run }: { run: { emit: EventSink } }, message: string): void {
  run.emit({ type: "remark", message });
}

/** A node that this run drains and will bring back. */
export interface DrainingNode {
  node: string;
  offering: Offering;
  /** `blocked` waits for an eviction to be allowed, and `needs-peer` for another draining node to take a pod. */
  state: "draining" | "blocked" | "needs-peer" | "drained";
}

/** What the drains of one run know of each other. */
export class Drains {
  /** By node, in the order in which they began. */
  readonly draining = new Map<string, DrainingNode>();
  /** By node: the Services that cannot count on it while it is `off`, and `until` when they may expect its pods back. */
  readonly away = new Map<string, { services: string[]; off: boolean; until: number }>();
  /** By pod uid. A list of pods may be older than an eviction, and still show the pod as serving. */
  readonly evictions = new Map<string, "sent" | "accepted">();
  /** When each workload last had a pod evicted. */
  readonly moved = new Map<string, number>();

  constructor(readonly beganAt: number) {}
}

/** A call that is safe to repeat, made again for as long as a restart of the control plane may take. */
export function askKubernetes<T>(task: StepTask, call: (kubernetes: Kubernetes) => Promise<T>): Promise<T> {
  const late: Wait["late"] = ["CKS_UNREACHABLE", "Kubernetes has not answered"];
  const wait = { what: "Kubernetes to answer", timeoutMs: task.timeouts.ready, late };
  return until(task, wait, async () => call(await task.run.sources.kubernetes()));
}

/**
 * Probes for up to `timeouts.settle`. That time stands still while `isHeldUp` says that a node of ours is the cause.
 * Resolves with the last answer's explanation if time runs out.
 */
export async function whilePodsSettle(
  task: StepTask,
  pace: Pick<Wait, "what" | "everyMs">,
  isHeldUp: () => boolean,
  probe: () => Promise<true | NotYet>,
): Promise<string | undefined> {
  const wait = { ...pace, timeoutMs: task.timeouts.settle };
  let lookedAt = task.clock.now();
  let explanation: string | undefined;
  try {
    await until(task, wait, async () => {
      if (isHeldUp()) wait.timeoutMs += task.clock.now() - lookedAt;
      lookedAt = task.clock.now();
      explanation = undefined;
      const answer = await probe();
      if (answer instanceof NotYet) ({ explanation } = answer);
      return answer;
    });
    return undefined;
  } catch (error) {
    if (!ranOut(error, wait) || explanation === undefined) throw error;
    return explanation;
  }
}
