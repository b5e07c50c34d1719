/** Moves requests away from a node whose VM is about to stop. */
import { NotYet, within } from "../../io/wait";
import { formatDuration, SECOND } from "../../model/duration";
import { CksError } from "../../model/errors";
import { EXCLUSION_LABEL } from "../../model/marks";
import type { Member } from "../../model/snapshot";
import { count } from "../../model/text";
import type { Pod, Service } from "../../model/workloads";
import { nodeName } from "../../rules/cluster-state";
import { isLive, podName, SICK_AFTER, sinceNodesCameBack } from "../../rules/drains";
import {
  BALANCER_FOLLOWS,
  CONTROLLER_TAKES_OVER,
  isCloudController,
  isEndpoint,
  selects,
  servicesOfDaemon,
  whyDaemonStays,
} from "../../rules/traffic";
import { askKubernetes, type StepTask, warn, whilePodsSettle } from "../task";
import { adviseOnUnhealthy, describeUnready } from "./advice";
import { MADE_WITHIN, neighboursOf } from "./pods";
import { isTurnedAway } from "./room";

const hasLoadBalancers = ({ run }: StepTask): boolean => run.workloads.services.some(({ balanced }) => balanced);

/** The last node stays, since a load balancer without any would cut off every pod. */
export async function leaveLoadBalancers(task: StepTask, member: Member): Promise<void> {
  const name = nodeName(member);
  const left = await askKubernetes(task, async (kubernetes) => {
    const members = (await kubernetes.nodes()).filter(({ labels }) => !(EXCLUSION_LABEL in labels));
    if (!members.some((node) => node.name === name) || !members.some((node) => node.name !== name && node.ready))
      return false;
    await kubernetes.markNode(name, { exclude: true });
    return true;
  });
  if (left) await awaitLoadBalancers(task, task.clock.now());
}

/** Gives the load balancers the time to follow a label that changed at `changedAt`. */
export async function awaitLoadBalancers(task: StepTask, changedAt: number): Promise<void> {
  if (!hasLoadBalancers(task)) return;
  const { clock, run, timeouts } = task;
  const controllers = run.workloads.pods.filter(
    (pod) => isCloudController(pod) && (isEndpoint(pod) || run.drains.moved.has(pod.workload)),
  );
  await within(task, "the load balancers to follow", timeouts.settle + BALANCER_FOLLOWS, async () => {
    if (clock.now() < changedAt + BALANCER_FOLLOWS) return false;
    const live = (await neighboursOf(task, controllers)).filter((pod) => isCloudController(pod) && isLive(pod));
    // One that a drain has moved acts only once it has the lease. One that has no room waits for this very node.
    const hasActed = (pod: Pod): boolean => pod.readyMs >= CONTROLLER_TAKES_OVER + BALANCER_FOLLOWS;
    return live.some(hasActed) || live.every(isTurnedAway);
  });
}

/**
 * Waits until each Service of the node's DaemonSet pods has an endpoint on a node that stays up, if one is on its way.
 * From then on, no other drain counts on this node's pods.
 */
export async function awaitOtherEndpoints(task: StepTask, member: Member): Promise<void> {
  const { run, pool, clock } = task;
  const name = nodeName(member);
  const { services, pods } = run.workloads;
  const { away, beganAt } = run.drains;
  const own = pods.filter((pod) => pod.node === name && servicesOfDaemon(pod, services).length > 0);
  const its = [...new Set(own.flatMap((pod) => servicesOfDaemon(pod, services)))];
  const isDue = (service: Service): boolean =>
    [...away].some(
      ([node, { services, until }]) => node !== name && services.includes(podName(service)) && clock.now() < until,
    );
  const claim = (): true => {
    away.set(name, { services: its.map(podName), until: run.drains.draining.has(name) ? Infinity : 0, off: true });
    return true;
  };
  const kubernetes = await run.sources.kubernetes();
  const pace = { what: "another endpoint", everyMs: SECOND / 2 };
  const fault = await whilePodsSettle(
    task,
    pace,
    () => its.some(isDue) && !run.failed,
    async () => {
      const others = (await neighboursOf(task, own)).filter((pod) => pod.node !== name && !pod.finished);
      // No await comes between counting the other endpoints and giving up this one.
      for (const service of its) {
        const selected = others.filter((pod) => selects(service, pod));
        const settlesIn = service.balanced === "Local" ? BALANCER_FOLLOWS : 0;
        const serving = selected.filter((pod) => isEndpoint(pod) && !away.get(pod.node ?? "")?.off);
        if (serving.some(({ readyMs }) => readyMs >= settlesIn)) continue;
        // What was unhealthy before the run holds nothing up, once it has had its time to start on a node that is back.
        const live = selected.filter(isLive);
        const coming =
          live.find(({ unreadyMs }) => unreadyMs < clock.now() - beganAt + SICK_AFTER) ??
          sinceNodesCameBack(live, run.members, kubernetes.now()).find(({ unreadyMs }) => unreadyMs < SICK_AFTER);
        const why = coming && !coming.ready ? describeUnready(coming) : "its other nodes are out";
        if (coming || isDue(service))
          return new NotYet(podName(service), `the Service ${podName(service)} has no other endpoint, because ${why}`);
      }
      return claim();
    },
  );
  if (fault === undefined) return;
  const message = `${member.name} is still needed after ${formatDuration(task.timeouts.settle)}: ${fault}.`;
  if (pool.onUnhealthy === "stop") throw new CksError("CKS_UNHEALTHY", message, adviseOnUnhealthy(pool));
  warn(task, "workloads-not-ready", message, "Look at those pods.");
  claim();
}

/** The node's DaemonSet pods count again, and those that were ended are about to be made. */
export function noteReturn({ run, clock }: StepTask, member: Member): void {
  const entry = run.drains.away.get(nodeName(member));
  if (entry) Object.assign(entry, { off: false, until: clock.now() + MADE_WITHIN });
}

/** A Service would go on sending to a DaemonSet's pod until Kubernetes noticed that the VM is off. */
export async function endDaemons(task: StepTask, member: Member): Promise<void> {
  const { run } = task;
  const name = nodeName(member);
  const { services, pods } = run.workloads;
  const candidates = pods.filter((pod) => pod.node === name && servicesOfDaemon(pod, services).length > 0);
  if (candidates.length === 0) return;
  const listed = await askKubernetes(task, () => neighboursOf(task, candidates));
  const elsewhere = listed.filter(
    (pod) => pod.node !== name && isEndpoint(pod) && !run.drains.away.get(pod.node ?? "")?.off,
  );
  const ending = listed.filter((pod) => {
    const its = pod.node === name ? servicesOfDaemon(pod, services) : [];
    return its.length > 0 && !whyDaemonStays(pod, its, (service) => elsewhere.some((other) => selects(service, other)));
  });
  if (ending.length === 0) return;

  await askKubernetes(task, (kubernetes) => kubernetes.markNode(name, { stopping: true }));
  const evicted = new Set<string>();
  for (const pod of ending) {
    const answer = await askKubernetes(task, (kubernetes) => kubernetes.evict(pod));
    if (answer.accepted) evicted.add(pod.uid);
    else
      warn(
        task,
        "unforeseen-harm",
        `Some requests to ${podName(pod)} may fail, because it stops with its VM: ${answer.reason}`,
        "Check that the DaemonSet serves again afterwards.",
      );
  }
  // The VM's stop would end them in any case.
  const graceMs = Math.max(...ending.map(({ gracePeriodMs }) => gracePeriodMs));
  await within(
    task,
    `${count(evicted.size, "DaemonSet pod")} to end`,
    Math.min(graceMs, task.timeouts.drain),
    async () => {
      const left = await (await run.sources.kubernetes()).pods({ node: name });
      return !left.some(({ uid, finished }) => evicted.has(uid) && !finished);
    },
  );
}
