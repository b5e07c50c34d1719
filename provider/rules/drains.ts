import { MINUTE } from "../model/duration";
import { SAFE_TO_EVICT } from "../model/marks";
import type { Member } from "../model/snapshot";
import type { DrainOptions } from "../model/spec";
import { listOf } from "../model/text";
import type { Budget, Pod, Taint, Workloads } from "../model/workloads";
import { isPinned, untolerated } from "./placement/host";
import { meetsAll, requirementsOf } from "./placement/selectors";

/** Of a kind called DaemonSet from another API, such as OpenKruise's, that would put it back on a cordoned node. */
export function isForeignDaemon({ controller, toleratesCordon, finished }: Pod): boolean {
  return controller?.kind === "DaemonSet" && controller.apiVersion !== "apps/v1" && toleratesCordon && !finished;
}

/** DaemonSet and mirror pods would come straight back, so a drain leaves them. */
export function mustLeave(pod: Pod): boolean {
  const daemon = pod.controller?.kind === "DaemonSet" && pod.controller.apiVersion === "apps/v1" && !pod.finished;
  return !pod.mirror && !daemon && !isForeignDaemon(pod);
}

/** Whether the pod may not stay for good on a node with these taints. */
export function isForbiddenBy(taints: Taint[], pod: Pod): boolean {
  const tolerations = pod.needs.tolerations.filter(({ expires }) => !expires);
  return untolerated({ needs: { tolerations } }, { taints }) !== undefined;
}

const SYSTEM_ADD_ONS =
  /\/(cloudstack-csi-controller|cloud-controller-manager|cluster-autoscaler|calico-kube-controllers)$/;

/** CKS puts these on clusters itself. Each has one replica, and an emptyDir of theirs holds only /tmp or a socket. */
export function isCksAddOn({ namespace, workload }: Pod): boolean {
  return namespace === "kubernetes-dashboard" || (namespace === "kube-system" && SYSTEM_ADD_ONS.test(workload));
}

export function podName(pod: { namespace: string; name: string }): string {
  return `${pod.namespace}/${pod.name}`;
}

export function isLive(pod: Pod): boolean {
  return !pod.finished && !pod.terminating;
}

/** The system's own folders hold the node's state, which is worth nothing without the node. */
export const foldersOf = ({ hostPaths, namespace }: Pod): string[] => (namespace === "kube-system" ? [] : hostPaths);

/** It comes first in a refusal, since an argument gives up the data of a whole pool. */
export const GIVE_UP_BY_POD = `If a pod can do without that data, give it the annotation ${SAFE_TO_EVICT}: "true"`;

/** Every pod that kubectl's defaults would not evict, grouped by cause, each with the option that allows it. */
export function drainBlockers(
  pods: readonly Pod[],
  options: DrainOptions,
): { option: keyof DrainOptions; message: string; fix: string }[] {
  // No drain begins on the run's own pod.
  const live = pods.filter((pod) => mustLeave(pod) && isLive(pod) && !pod.runsUs);
  const rules = [
    {
      option: "deleteEmptyDirData",
      cause: "would lose their emptyDir data",
      lead: `${GIVE_UP_BY_POD}. Otherwise move them`,
      blocks: (pod: Pod) => pod.hasEmptyDir && !isCksAddOn(pod),
    },
    {
      option: "deleteUnmanagedPods",
      cause: "have no controller to bring them back",
      lead: "Move them",
      blocks: (pod: Pod) => pod.controller === undefined,
    },
  ] as const;
  return rules.flatMap(({ option, cause, lead, blocks }) => {
    const blocked = options[option] ? [] : live.filter(blocks).map((pod) => `${podName(pod)} on ${pod.node}`);
    const message = `These pods ${cause}: ${listOf(blocked)}.`;
    return blocked.length === 0 ? [] : [{ option, message, fix: `${lead}, or set rollout.drain.${option}.` }];
  });
}

export function covers({ namespace, selector }: Budget, pod: Pod): boolean {
  return namespace === pod.namespace && selector !== undefined && meetsAll(requirementsOf(selector), pod.labels);
}

/** A pod that exists for the sake of its node, such as an operator's agent, and is not missed once the node has gone. */
export const belongsToNode = (pod: Pod): boolean =>
  !mustLeave(pod) || (pod.controller?.custom === true && isPinned(pod));

/** A pod that has been unready for this long is not just starting. */
export const SICK_AFTER = 2 * MINUTE;

/** A pod could neither start nor end while its node was away, so that time says nothing against it. */
export function sinceNodesCameBack(pods: readonly Pod[], members: readonly Member[], now: number): Pod[] {
  const backAt = new Map(members.map(({ node }) => [node?.name, node?.ready ? node.readyChangedAt : undefined]));
  return pods.map((pod) => {
    const upMs = now - ((pod.node ? backAt.get(pod.node) : undefined) ?? -Infinity);
    return upMs < pod.unreadyMs || upMs < pod.overdueMs
      ? { ...pod, unreadyMs: Math.min(pod.unreadyMs, upMs), overdueMs: Math.min(pod.overdueMs, upMs) }
      : pod;
  });
}

/** A Job's pod, or one without a controller. Nothing takes its work up elsewhere. */
export const runsOnce = ({ controller }: Pod): boolean => controller === undefined || controller.kind === "Job";

/** Such a pod need not be Ready to be making progress, as in a long init container. */
export const isAtWork = (pod: Pod): boolean =>
  !pod.finished &&
  (pod.unreadyMs < SICK_AFTER || (!pod.crashing && (pod.waiting ?? "PodInitializing") === "PodInitializing"));

/** Whether the pod is one of a workload's replicas, whose outage someone would notice. */
export const isReplica = (pod: Pod): boolean =>
  !runsOnce(pod) && !pod.crashing && !isCksAddOn(pod) && !belongsToNode(pod);

/** Such a workload may need a quorum, and has no budget to say how many pods that takes. */
export function goesOneByOne(pod: Pod, { budgets, operators }: Pick<Workloads, "budgets" | "operators">): boolean {
  const hasMembers = pod.controller?.kind === "StatefulSet" || pod.controller?.custom || pod.workload in operators;
  return hasMembers && !budgets.some((budget) => covers(budget, pod));
}
