/** The pods and volumes of a node that goes out. */
import { isNamed } from "../../forecast";
import { NotYet, until, type Wait, within } from "../../io/wait";
import { formatDuration, SECOND } from "../../model/duration";
import { CksError } from "../../model/errors";
import type { Member, Roster, Vm } from "../../model/snapshot";
import { count, listOf } from "../../model/text";
import type { Pod, Taint, Volume } from "../../model/workloads";
import { nodeName } from "../../rules/cluster-state";
import { drainBlockers, foldersOf, isForbiddenBy, isLive, mustLeave, podName } from "../../rules/drains";
import { LocalVolumes } from "../../rules/volumes";
import { has } from "../../steps/kinds";
import type { Step } from "../../steps/step";
import { settledVm } from "../cluster/roster";
import { askKubernetes, type StepTask, warn } from "../task";

/** A controller or an operator that wants a pod has made it by then. */
export const MADE_WITHIN = 30 * SECOND;

/** A long list of pods is asked for less often. */
export const MS_PER_LISTED_POD = 2;

export async function podsToMove(task: StepTask, vm: Vm): Promise<Pod[]> {
  return (await askKubernetes(task, (kubernetes) => kubernetes.pods({ node: nodeName(vm) }))).filter(mustLeave);
}

/** All pods of the namespaces that these are in. Nothing narrower is sure to hold every revision of a workload. */
export async function neighboursOf({ run }: StepTask, pods: readonly Pod[]): Promise<Pod[]> {
  const kubernetes = await run.sources.kubernetes();
  const namespaces = [...new Set(pods.map(({ namespace }) => namespace))];
  return (await Promise.all(namespaces.map((namespace) => kubernetes.pods({ namespace })))).flat();
}

/** Deletes the pods of a dead node. Their processes are surely gone only if CloudStack says that the VM is off. */
export async function clearStoppedNode(task: StepTask, vm: Vm): Promise<void> {
  const kubernetes = await task.run.sources.kubernetes();
  const late: Wait["late"] = ["CKS_DRAIN_BLOCKED", `Pods are still bound to ${vm.name}`];
  await until(task, { what: "its pods to be deleted", timeoutMs: task.timeouts.drain, late }, async () => {
    const pods = (await podsToMove(task, vm)).filter(({ finished, terminating }) => !(finished && terminating));
    if (pods.length === 0) return true;
    const { state } = await settledVm(task, vm);
    if (state !== "Stopped")
      throw new CksError(
        "CKS_PLAN_STALE",
        `${vm.name} is ${state}, not Stopped, so its pods may still run and were not deleted.`,
      );
    for (const pod of pods) await kubernetes.forceDelete(pod);
    return new NotYet(listOf(pods.map(podName)));
  });
}

/** The pods on a node that the taints forbid. */
export async function intrudersOn(task: StepTask, member: Member, taints: Taint[]): Promise<Pod[]> {
  if (taints.length === 0) return [];
  const pods = await askKubernetes(task, (kubernetes) => kubernetes.pods({ node: nodeName(member) }));
  return pods.filter((pod) => isLive(pod) && !pod.mirror && isForbiddenBy(taints, pod));
}

/** The claim of a generic ephemeral volume is named after its pod. */
export function uses({ namespace, name, claims }: Pod, { claim }: Volume): boolean {
  return claims.some((own) => claim === `${namespace}/${own}`) || claim.startsWith(`${namespace}/${name}-`);
}

/**
 * Waits until a drained node has let go of the volumes that no pod on it uses, whichever run evicted their pods.
 * A disk that is still attached when its VM stops cannot follow its pod for minutes.
 */
export async function awaitDetachment(task: StepTask, vm: Vm): Promise<void> {
  const name = nodeName(vm);
  const readAttached = async (): Promise<Set<string | undefined>> => {
    const node = await askKubernetes(task, (kubernetes) => kubernetes.node(name));
    // Only a kubelet that runs can unmount a volume.
    return new Set(node?.ready ? node.attached : []);
  };
  const attached = await readAttached();
  if (attached.size === 0) return;
  const [volumes, pods] = await askKubernetes(task, (kubernetes) =>
    Promise.all([kubernetes.volumes(), kubernetes.pods({ node: name })]),
  );
  const staying = pods.filter(isLive);
  let left = volumes.filter((volume) => attached.has(volume.attachment) && !staying.some((pod) => uses(pod, volume)));
  if (left.length === 0) return;
  const detached = await within(task, `${count(left.length, "volume")} to detach`, task.timeouts.detach, async () => {
    const now = await readAttached();
    left = left.filter(({ attachment }) => now.has(attachment));
    return left.length === 0;
  });
  if (detached) return;
  const list = listOf(left.map(({ name, claim }) => `${name} (claim ${claim})`));
  const message = `These volumes are still attached to ${vm.name} ${formatDuration(task.timeouts.detach)} after its drain, and the run goes on: ${list}. Their pods may be slow to start elsewhere.`;
  warn(task, "volume-still-attached", message, "Check the CSI driver.");
}

// What a node takes with it that the preview did not name.

/** What `checkLosses` needs, which is nothing for a step that destroys no VM. */
export async function volumesAtStake(task: StepTask, step: Step): Promise<Volume[]> {
  return has("destroys")(step) ? askKubernetes(task, (kubernetes) => kubernetes.volumes()) : [];
}

/** Stops a removal that would destroy a protected VM, or a volume which its step does not list. */
export function checkLosses(
  { run }: StepTask,
  step: Step,
  roster: Roster,
  member: Member,
  volumes: readonly Volume[],
): void {
  if (has("destroys")(step) && member.deleteProtected)
    throw new CksError(
      "CKS_PLAN_STALE",
      `${member.name} was not removed, because it has been given delete protection.`,
    );
  const isGivenUp = isNamed(run.promised.harms, { harm: "lost", subject: nodeName(member) });
  if (!has("destroys")(step) || volumes.length === 0 || isGivenUp) return;
  const local = new LocalVolumes(volumes, roster).lastOn(nodeName(member));
  const unnamed = local.filter(({ name }) => !step.loses?.includes(name));
  if (unnamed.length > 0)
    throw new CksError(
      "CKS_PLAN_STALE",
      `${member.name} was not removed, because the plan did not name these volumes, which live only on that node: ${listOf(unnamed.map(({ name, claim }) => `${name} (claim ${claim})`))}.`,
      "A new preview picks another worker, or says what would be lost. It can read volumes only while the cluster runs, so start a stopped cluster first.",
    );
}

/** Stops the drain of a leaver on which a pod has begun to write since the forecast. */
export function checkFolders(task: StepTask, member: Member, pods: readonly Pod[]): void {
  const isUnnamed = (pod: Pod): boolean =>
    !isNamed(task.run.promised.harms, {
      harm: "lost",
      subject: `${pod.workload} on ${pod.node}`,
      nodes: [member.name],
    });
  const unnamed = pods.filter((pod) => foldersOf(pod).length > 0 && !wasMovedHere(task, pod) && isUnnamed(pod));
  if (unnamed.length > 0)
    throw new CksError(
      "CKS_UNFORESEEN_HARM",
      `${member.name} was not removed, because the plan did not name the hostPath data of ${listOf(unnamed.map(podName))}.`,
      "A new preview picks another worker, or says what would be lost.",
    );
}

/** What such a pod has written was not there to be promised. */
export function wasMovedHere({ run: { drains }, clock }: StepTask, pod: Pod): boolean {
  return drains.moved.has(pod.workload) && (pod.ageMs ?? Infinity) < clock.now() - drains.beganAt + SECOND;
}

/** For a pod that has been evicted. The successors of pods that this run has moved held nothing before it. */
export function warnOfNewcomer(task: StepTask, pod: Pod): void {
  const { beganAt, moved } = task.run.drains;
  const isNew = (pod.ageMs ?? Infinity) < task.clock.now() - beganAt && !moved.has(pod.workload);
  const options = isNew ? drainBlockers([pod], {}).map(({ option }) => `rollout.drain.${option}`) : [];
  if (options.length === 0) return;
  const loss = pod.controller ? "its emptyDir data is lost" : "no controller brings it back";
  const message = `${podName(pod)} came to ${pod.node} after the plan was made. It was evicted under ${options.join(" and ")}, and ${loss}.`;
  warn(task, "unforeseen-harm", message, "Check that nothing needed it.");
}
