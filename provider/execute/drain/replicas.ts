/** Keeps a Ready pod where it is until its workload can do without it. */
import { isNamed } from "../../forecast";
import { formatDuration, SECOND } from "../../model/duration";
import { CksError } from "../../model/errors";
import { EXCLUSION_LABEL, type HealthCheck } from "../../model/marks";
import { listOf } from "../../model/text";
import type { Pod } from "../../model/workloads";
import { nodeName } from "../../rules/cluster-state";
import { goesOneByOne, isReplica, podName, SICK_AFTER, sinceNodesCameBack } from "../../rules/drains";
import { BALANCER_FOLLOWS, isEndpoint, needsOwnNode } from "../../rules/traffic";
import { fallbackOf, nodesOf } from "../../steps/step";
import { type StepTask, warn } from "../task";
import { adviseOnUnhealthy, describeUnready } from "./advice";
import { MADE_WITHIN, MS_PER_LISTED_POD, neighboursOf, uses } from "./pods";
import { isTurnedAway, readRoom, type Room } from "./room";

const LOOK_EVERY = SECOND / 2;
const READ_ROOM_EVERY = 5 * SECOND;

const REST_PER_READ = 4;

/** Why a pod is not evicted yet. With `rival`, the eviction of the replica that would serve has not been answered. */
export interface Hold {
  on: "rival" | "successor";
  since: number;
}

/** A workload at one look. */
interface Replicas {
  pods: Pod[];
  /** Absent where its owner was not asked, or cannot be. */
  wanted?: number;
}

const serves = (pod: Pod): boolean => isEndpoint(pod) && isReplica(pod);

/** One node's guard. Those of a run's nodes share what they have evicted. */
export class ReplicaGuard {
  /** By pod uid. */
  readonly holds = new Map<string, Hold>();
  /** By pod uid: why it goes although no other replica serves. */
  readonly #sacrifices = new Map<string, string>();
  readonly #rooms = new Map<string, { room: Room; goodUntil: number }>();
  /** The workloads with a Pending pod that only another draining node can take. */
  readonly needPeer = new Set<string>();
  /** The Nodes that no load balancer sends to. */
  #excluded = new Set<string | undefined>();
  #nextLookAt = 0;
  #kubernetesNow = 0;

  constructor(
    private readonly task: StepTask,
    private readonly node: string,
    private readonly check: HealthCheck | undefined,
  ) {}

  /**
   * Those of `due` that may go now. The caller must evict each, and report the answer to `answered`.
   * `needPeer` is kept up to date for the workloads of `watched` too.
   */
  async admit(due: readonly Pod[], watched: readonly Pod[]): Promise<Pod[]> {
    const { task } = this;
    const tooSoon = task.clock.now() < this.#nextLookAt;
    const asked = due.filter((pod) => serves(pod) && !(tooSoon && this.holds.has(pod.uid)));
    const workloads = await this.#look(asked, watched);

    // No await comes between counting the replicas that serve and taking one of them.
    return due.filter((pod) => {
      const replicas = asked.includes(pod) ? workloads.get(pod.workload) : undefined;
      if (serves(pod) && !(replicas && this.#mayGo(pod, replicas))) return false;
      this.holds.delete(pod.uid);
      task.run.drains.evictions.set(pod.uid, "sent");
      return true;
    });
  }

  answered(pod: Pod, accepted: boolean): void {
    const { evictions, moved } = this.task.run.drains;
    if (!accepted) return void evictions.delete(pod.uid);
    evictions.set(pod.uid, "accepted");
    moved.set(pod.workload, this.task.clock.now());
    const why = this.#sacrifices.get(pod.uid);
    if (why === undefined) return;
    const message = `${pod.workload} has no Ready pod now: ${podName(pod)} was its last, and was evicted from ${this.node} because ${why}.`;
    warn(this.task, "workloads-not-ready", message, "Check that its new pod starts.");
  }

  async #look(asked: readonly Pod[], watched: readonly Pod[]): Promise<Map<string, Replicas>> {
    const { task } = this;
    const workloads = new Map(asked.map(({ workload }): [string, Replicas] => [workload, { pods: [] }]));
    if (asked.length === 0) return workloads;
    const kubernetes = await task.run.sources.kubernetes();
    if (asked.some((pod) => needsOwnNode(pod, task.run.workloads.services))) {
      const nodes = await kubernetes.nodes();
      this.#excluded = new Set(nodes.flatMap(({ name, labels }) => (EXCLUSION_LABEL in labels ? name : [])));
    }
    const listed = sinceNodesCameBack(await neighboursOf(task, asked), task.run.members, kubernetes.now());
    this.#kubernetesNow = kubernetes.now();
    this.#nextLookAt = task.clock.now() + Math.max(LOOK_EVERY, listed.length * MS_PER_LISTED_POD);
    for (const pod of listed) if (!pod.finished) workloads.get(pod.workload)?.pods.push(pod);

    const isShort = (pod: Pod): boolean => {
      const going = asked.filter(({ workload }) => workload === pod.workload).length;
      return (workloads.get(pod.workload)?.pods.filter(this.#isServing).length ?? 0) - going < this.#floorOf(pod);
    };
    const names = new Set([...asked.filter(isShort), ...watched].map(({ workload }) => workload));
    const short = [...workloads].filter(([name]) => names.has(name));
    await Promise.all(
      short.map(async ([name, replicas]) => (replicas.wanted = (await kubernetes.scaleOf(name))?.wanted)),
    );
    await this.#findRoom(short.flatMap(([, { pods }]) => pods));
    for (const name of workloads.keys()) this.needPeer.delete(name);
    for (const [name, { pods }] of short)
      if (pods.some((pod) => this.#roomOf(pod) === "later")) this.needPeer.add(name);
    return workloads;
  }

  /** How many other pods of the workload must serve before this one goes. */
  #floorOf(pod: Pod): number {
    const oneLess = goesOneByOne(pod, this.task.run.workloads) ? (this.check?.counts[pod.workload] ?? 0) - 1 : 0;
    return Math.max(this.#statedFloorOf(pod) ?? 1, oneLess);
  }

  #statedFloorOf({ workload }: Pod): number | undefined {
    const { plan, promised } = this.task.run;
    // The floor was worked out without the pods of a down worker, which run again only because its removal has started it.
    if (plan.steps.some((step) => fallbackOf(step) && nodesOf(step).map(nodeName).includes(this.node)))
      return undefined;
    return promised.harms.find(({ subject, floor }) => floor && subject === workload)?.floor;
  }

  /** A load balancer finds a pod only on a node that it sends to, and only after its own checks. */
  #isReachable(pod: Pod): boolean {
    return (
      !this.#isCutOff(pod) && (pod.readyMs >= BALANCER_FOLLOWS || !needsOwnNode(pod, this.task.run.workloads.services))
    );
  }

  #isCutOff(pod: Pod): boolean {
    return this.#excluded.has(pod.node) && needsOwnNode(pod, this.task.run.workloads.services);
  }

  readonly #isServing = (pod: Pod): boolean =>
    serves(pod) && this.#isReachable(pod) && !this.task.run.drains.evictions.has(pod.uid);

  #roomOf(pod: Pod): Room {
    return (isTurnedAway(pod) && this.#rooms.get(pod.uid)?.room) || "now";
  }

  async #findRoom(pods: readonly Pod[]): Promise<void> {
    const { clock } = this.task;
    const began = clock.now();
    const unplaced = pods.filter((pod) => isTurnedAway(pod) && (this.#rooms.get(pod.uid)?.goodUntil ?? 0) <= began);
    if (unplaced.length === 0) return;
    const roomFor = await readRoom(this.task, this.node);
    const goodUntil = clock.now() + Math.max(READ_ROOM_EVERY, REST_PER_READ * (clock.now() - began));
    for (const pod of unplaced) this.#rooms.set(pod.uid, { room: roomFor(pod), goodUntil });
  }

  /** Why another replica cannot come to serve while `pod` stays, if it cannot. */
  #obstacleOf(other: Pod, pod: Pod): string | undefined {
    const { volumes } = this.task.run.workloads;
    if (other.ready) return serves(other) && !this.#isCutOff(other) ? undefined : `${podName(other)} cannot serve`;
    if (isTurnedAway(other)) return this.#roomOf(other) === "none" ? describeUnready(other) : undefined;
    const shared = volumes.find((one) => one.exclusive && one.attachment && uses(pod, one) && uses(other, one));
    if (shared && other.node !== pod.node) return `${podName(other)} waits for the volume ${shared.name}`;
    // What was unhealthy before the node first went out holds nothing up.
    const sinceOutMs = this.#kubernetesNow - (this.check?.at ?? Infinity);
    const ailed = other.crashing || other.unreadyMs > SICK_AFTER;
    return ailed && Math.max(other.unreadyMs, other.crashing ? (other.ageMs ?? 0) : 0) > sinceOutMs + SECOND
      ? describeUnready(other)
      : undefined;
  }

  #mayGo(pod: Pod, { pods, wanted }: Replicas): boolean {
    const { clock, timeouts, run, pool } = this.task;
    const { evictions, draining, moved } = run.drains;
    const isEnding = (one: Pod): boolean => one.terminating || evictions.get(one.uid) === "accepted";
    // A ReplicaSet replaces a pod that is ending at once. Other controllers wait until it has gone.
    const replicas = pods.filter((one) => !isEnding(one) || one.controller?.kind !== "ReplicaSet");
    const others = replicas.filter(({ uid }) => uid !== pod.uid);
    const justMoved = clock.now() - (moved.get(pod.workload) ?? -Infinity) < MADE_WITHIN + pod.gracePeriodMs;
    const size = wanted ?? Math.max(replicas.length, justMoved ? (this.check?.counts[pod.workload] ?? 0) : 0);
    const serving = others.filter(this.#isServing);
    if (serving.length >= Math.min(this.#floorOf(pod), size - 1)) {
      this.#sacrifices.delete(pod.uid);
      return true;
    }

    const held = this.holds.get(pod.uid);
    let since = held === undefined || held.on === "rival" ? clock.now() : held.since;
    const hold = (on: Hold["on"]): boolean => {
      this.holds.set(pod.uid, { on, since });
      return false;
    };
    if (others.some((one) => evictions.get(one.uid) === "sent" && serves(one))) return hold("rival");
    // Its eviction was denied the last time, which is no reason to wait all over again.
    if (this.#sacrifices.has(pod.uid)) return true;

    const absent = others.filter((one) => !serving.includes(one));
    const coming = absent.filter((one) => isEnding(one) || this.#obstacleOf(one, pod) === undefined);
    const isLast = !others.some((one) => serves(one) && !isEnding(one) && !this.#isCutOff(one));
    const giveUp = (why: string, allowed: boolean, advice: string): boolean => {
      if (!allowed && pool.onUnhealthy === "stop")
        throw new CksError(
          "CKS_UNHEALTHY",
          `${podName(pod)} was not evicted from ${this.node}, since ${pod.workload} cannot do without it: ${why}.`,
          advice,
        );
      if (isLast) this.#sacrifices.set(pod.uid, why);
      return true;
    };
    if (coming.length === 0 && size <= replicas.length) {
      const stated = this.#statedFloorOf(pod);
      const isForeseen =
        run.wasStopped ||
        (stated === undefined
          ? !isLast || isNamed(run.promised.harms, { harm: "down", subject: pod.workload })
          : serving.length >= Math.min(stated, size - 1));
      const cure = absent.some(isTurnedAway)
        ? `Make room for that pod, for example with ${pool.path}rollout.maxSurge`
        : "Repair that pod";
      const advice = `${cure}. To accept the outage, set ${pool.path}rollout.onUnhealthy to "continue".`;
      return giveUp(
        listOf(
          absent.flatMap((one) => this.#obstacleOf(one, pod) ?? []),
          "; ",
        ),
        isForeseen,
        advice,
      );
    }

    if (size <= replicas.length && coming.every((one) => this.#roomOf(one) === "later")) {
      if (run.failed)
        throw new CksError("CKS_CANCELLED", `Stopped the drain of ${this.node} because another node failed.`);
      // A restart has timeouts of its own.
      if ([...draining.values()].some(({ node, state }) => node !== this.node && state === "drained"))
        since = clock.now();
    }
    if (clock.now() - since < timeouts.settle) return hold("successor");
    const why =
      listOf(coming.filter((one) => !one.ready).map(describeUnready), "; ") || "its controller has made no other pod";
    return giveUp(`after ${formatDuration(timeouts.settle)}, ${why}`, false, adviseOnUnhealthy(pool));
  }
}
