/** CKS's upgrade. Its job cannot be stopped, so all is checked before it, and guard budgets outlast this run. */
import { NotYet, shielded, until, type Wait } from "../../io/wait";
import { guardBudget, OURS } from "../../kubernetes/upgrade-objects";
import { CksError, hasCode } from "../../model/errors";
import { UPGRADE_TAG } from "../../model/marks";
import type { Named, Roster } from "../../model/snapshot";
import { listOf, messageOf } from "../../model/text";
import { observeSshAddresses } from "../../observe/network";
import { observeServerCordon } from "../../observe/upgrade";
import { nodeName } from "../../rules/cluster-state";
import { guardsWithin } from "../../rules/guards";
import { compareVersions } from "../../rules/releases";
import { countOnVersion, describeVersions, missingForwards } from "../../rules/upgrades";
import type { Step } from "../../steps/step";
import { awaitEarlierChecks, awaitHealth, beginUpgradeCheck } from "../health-check";
import { JobFailed, JobLeftRunning, newJobId } from "../jobs";
import { copyKubeconfigAfterUpgrade } from "../operations/certificates";
import { keepPromise } from "../promise";
import { putTag } from "../tags";
import { askKubernetes, type Outcome, type StepTask } from "../task";
import { idleRecord, performOnCluster, readRecord, readRoster, readWithNodes } from "./roster";
import { awaitAllUp, awaitRunning } from "./scale";
import { UpgradeWatch } from "./upgrade-watch";

export async function upgradeCluster(task: StepTask, step: Step & { version: Named }): Promise<Outcome> {
  const { version } = step;
  const tookEffect = async (): Promise<boolean> => (await idleRecord(task)).kubernetesversionid === version.id;
  if (await tookEffect()) return "skipped";
  await awaitEarlierChecks(task, await awaitRunning(task));
  const roster = await awaitAllUp(task, "The upgrade was not begun");
  await checkForwards(task, roster);
  await keepPromise(task, step, roster);
  const check = await beginUpgradeCheck(task, roster);
  const to = task.run.versions.find(({ id }) => id === version.id)?.semantic ?? "";
  const mark = { to, job: newJobId(task), had: countOnVersion(roster.members, to) };
  const watch = new UpgradeWatch(task, mark);
  await putTag(task, task.run.markHolderId, UPGRADE_TAG, mark);
  try {
    await placeGuards(task);
    // The job lifts every cordon, and what it leaves is taken for its own.
    await checkNoCordon(task);
    await performOnCluster(task, {
      what: `upgrade the cluster to ${mark.to}`,
      command: "upgradeKubernetesCluster",
      parameters: { id: task.clusterId, kubernetesversionid: version.id },
      jobId: mark.job,
      tookEffect,
      alongside: () => watch.follow(),
    });
  } catch (error) {
    throw await afterFailure(task, CksError.from(error), watch);
  }
  await endUpgrade(shielded(task));
  if (!task.signal.aborted) await copyKubeconfigAfterUpgrade(task);
  if (!task.signal.aborted) await awaitHealth(task, check);
  return "done";
}

/** A detach in this very run may have left a gap. */
async function checkForwards(task: StepTask, { members }: Roster): Promise<void> {
  const gaps = missingForwards(members, await observeSshAddresses(task.cloud, await readRecord(task), members));
  if (gaps.length > 0)
    throw new CksError(
      "CKS_PLAN_STALE",
      "The upgrade was not begun, because the nodes' SSH ports now have a gap. `pulumi preview` says how to close it.",
    );
}

async function checkNoCordon(task: StepTask): Promise<void> {
  const nodes = await askKubernetes(task, (kubernetes) => kubernetes.nodes());
  const cordoned = nodes.filter(({ cordon }) => cordon !== "none").map(({ name }) => name);
  if (cordoned.length > 0)
    throw new CksError(
      "CKS_PLAN_STALE",
      `The upgrade was not begun, because someone has just cordoned ${listOf(cordoned)}.`,
    );
}

/** A budget allows nothing until it has a status, which would only slow the first drain. */
async function placeGuards(task: StepTask): Promise<void> {
  const guards = guardsWithin(task.run.workloads, task.run.foreseen ?? []);
  if (guards.length === 0) return;
  task.say(`guarding ${listOf(guards.map(({ workload }) => workload))}`);
  for (const guard of guards) await askKubernetes(task, (kubernetes) => kubernetes.create(guardBudget(guard)));
  const late: Wait["late"] = ["CKS_TIMEOUT", "Kubernetes has not counted the pods of the guard budgets"];
  const kubernetes = await task.run.sources.kubernetes();
  await until(
    task,
    { what: "the guard budgets", timeoutMs: task.timeouts.ready, late },
    async () => (await kubernetes.budgets(OURS)).every(({ status }) => status !== undefined) || new NotYet(),
  );
}

/** Once the job has ended, in whatever way: removes what we made for it, and the cordon that it has left. */
async function endUpgrade(task: StepTask): Promise<void> {
  await askKubernetes(task, async (kubernetes) => {
    for (const pod of await kubernetes.pods({ namespace: "kube-system", labelSelector: OURS }))
      await kubernetes.forceDelete(pod);
    for (const budget of await kubernetes.budgets(OURS)) await kubernetes.deleteBudget(budget);
  });
  const held = await observeServerCordon(task.cloud, await readWithNodes(task));
  if (held) await askKubernetes(task, (kubernetes) => kubernetes.markNode(nodeName(held), { liftsServerCordon: true }));
  await putTag(task, task.run.markHolderId, UPGRADE_TAG, undefined);
}

async function afterFailure(task: StepTask, cause: CksError, watch: UpgradeWatch): Promise<CksError> {
  const left = "The guard budgets stay, and keep replicas serving. The next run removes them.";
  if (hasCode(cause, "CKS_ENGINE_GONE")) return cause;
  if (cause instanceof JobLeftRunning) return cause.add(left);
  const error = (cause instanceof JobFailed && watch.verdict) || cause;
  if (cause instanceof JobFailed && /action timed out/.test(cause.reason))
    error.add(
      "Every retry starts at the first node, and would fail alike. Have an administrator raise cloud.kubernetes.cluster.upgrade.timeout first.",
    );
  try {
    // Someone else's job, for which ours was refused, must not be held by the guards.
    if ((await readRecord(task)).state === "Upgrading" && (await task.cloud.hasClusterJob())) return error.add(left);
    await endUpgrade(shielded(task));
    if (!(cause instanceof JobFailed)) return error;
    return error.add(
      `Kubernetes now runs ${describeVersions(await readRoster(task))}. Once the cause is gone, the next run finishes the upgrade.`,
    );
  } catch (second) {
    return error.add(
      `This run could not tidy up after the upgrade, so the next one will: ${messageOf(second).split("\n")[0]}`,
    );
  }
}

/** For the upgrade of a run that was killed. */
export async function endEarlierUpgrade(task: StepTask): Promise<Outcome> {
  await endUpgrade(task);
  await copyKubeconfigAfterUpgrade(task);
  const { kubernetesversionid } = await readRecord(task);
  const reached = task.run.versions.find(({ id }) => id === kubernetesversionid)?.semantic;
  const declared = task.run.spec.version?.semantic;
  if (reached && declared && compareVersions(reached, declared) > 0)
    throw new CksError(
      "CKS_PLAN_STALE",
      `An earlier run's upgrade has brought the cluster to ${reached}, and it cannot go back to ${declared}.`,
      `Set kubernetesVersion to "${reached}".`,
    );
  return "done";
}

/** The job of a killed run needs the same care as our own, or a guard budget could hold it for ever. */
export async function followEarlierUpgrade(task: StepTask, { marks, cluster }: Roster): Promise<void> {
  if (marks.upgrade === undefined || cluster.state !== "Upgrading") return;
  const watch = new UpgradeWatch(task, marks.upgrade);
  await watch.follow();
  if (watch.verdict === undefined) return;
  await endUpgrade(task);
  throw watch.verdict;
}
