import { Mutex } from "../io/wait";
import { CksError, hasCode } from "../model/errors";
import { detachedTag, isOwnStack, OFFLINE_TAG, rolloutTag } from "../model/marks";
import type { Roster } from "../model/snapshot";
import { workerPools } from "../model/spec";
import { messageOf } from "../model/text";
import { NO_WORKLOADS } from "../model/workloads";
import { isStopped } from "../rules/cluster-state";
import { ownChecks } from "../rules/progress";
import { has, vmsOf } from "../steps/kinds";
import { forgetUnrecordable, resumeIfHarmless } from "./cluster/autoscaler";
import { restorePower } from "./cluster/power";
import { idleRoster, readRoster } from "./cluster/roster";
import { awaitRecovery } from "./cluster/scale";
import { narrowSshRule, narrowSshRuleIfIdle } from "./cluster/ssh-rule";
import { reportUnready } from "./cluster/unready";
import { followEarlierUpgrade } from "./cluster/upgrade";
import { restore } from "./drain/evacuation";
import { noteSteered, stopAllSteering, stopSteering } from "./drain/steering";
import { awaitHealth, clearPassedChecks } from "./health-check";
import { awaitEarlierJobs } from "./jobs";
import { forTidying } from "./marks";
import { describeWayOut, destroyDetached } from "./operations/detach";
import { removeUnfit, settleArrivals } from "./operations/grow";
import { beginUpkeep } from "./operations/upkeep";
import { runSteps, taskFor } from "./sequence";
import { putTag } from "./tags";
import { Drains, type Rollout, type Run, type StepTask } from "./task";

/** Carries out a checked plan under the cluster's lock. On failure it stops, tidies up what it safely can, and throws. */
export async function execute(rollout: Rollout): Promise<void> {
  const run: Run = {
    ...rollout,
    markHolderId: "",
    inFlight: new Set(),
    out: new Set(),
    checking: new Set(),
    passedOver: new Set(),
    done: new Set(),
    wasStopped: false,
    workloads: NO_WORKLOADS,
    reported: new Set(),
    steered: new Set(),
    drains: new Drains(rollout.sources.clock.now()),
    hooks: { emptying: new Map(), turns: new Mutex() },
    movedFrom: new Map(),
    stoppedBoots: new Map(),
    fastestJobs: new Map(),
    declared: new Map(),
    wontStart: new Set(),
    arrivals: new Map(),
    unfit: new Set(),
    members: [],
    failed: false,
  };
  const task = taskFor(run, undefined);
  const first = await readRoster(task);
  const { markHolder, members } = first;
  if (markHolder === undefined) throw new CksError("CKS_PLAN_STALE", "The cluster has no control node.");
  run.markHolderId = markHolder.id;
  run.wasStopped = isStopped(first);
  await run.lock.take(task, markHolder.id);
  try {
    await followEarlierUpgrade(task, first);
    await awaitEarlierJobs(task, members);
    const roster = await idleRoster(task);
    await begin(task, roster);
    const wasAway = first.kubernetesError !== undefined && !run.wasStopped;
    await runSteps(run, wasAway, () => restoreLeftovers(task, roster));
    const steps = run.plan.steps.filter((step) => !run.deadline.holds(step));
    const paused = run.plan.pausedAt !== undefined || steps.length < run.plan.steps.length;
    // How a run ends depends on what it did, and not on what waits.
    run.plan = { ...run.plan, steps };
    await finish(task, roster, paused);
  } catch (cause) {
    const error = await abandon(task, CksError.from(cause));
    if (run.drains.moved.size > 0 && !hasCode(error, "CKS_ENGINE_GONE", "CKS_CANCELLED", "CKS_UNREACHABLE"))
      await reportUnready(task, 0);
    throw error;
  }
  await run.lock.release(task, markHolder.id);
  if (first.kubernetesError === undefined || run.plan.steps.some(has("needsKubernetes"))) await reportUnready(task);
}

async function begin(task: StepTask, roster: Roster): Promise<void> {
  const { run } = task;
  const { members, marks } = roster;
  // A failure here must not hold up a repair, so it counts only at the second try, at the end.
  if (marks.sshSources) await narrowSshRule(task).catch(() => undefined);
  const hasWorkers = workerPools(run.spec).length > 0;
  if (hasWorkers) await settleArrivals(task, roster);
  noteSteered(task, members);
  await beginUpkeep(
    task,
    run.spec,
    roster,
    members.findLast(({ id }) => run.plan.existing.includes(id)),
  );
  for (const [pool, mark] of Object.entries(run.plan.rollouts))
    await putTag(task, run.markHolderId, rolloutTag(pool), mark);
  for (const id of hasWorkers ? marks.detached : []) {
    if (members.some((member) => member.id === id)) await putTag(task, run.markHolderId, detachedTag(id), undefined);
    else await destroyDetached(task, id);
  }
}

/** A node that the plan drains keeps its data away. */
async function restoreLeftovers(task: StepTask, { marks }: Roster): Promise<void> {
  const drained = vmsOf(task.run.plan.steps, "drains");
  if (marks.evacuations.length > 0) await restore(task, (vmId) => !drained.has(vmId));
}

async function finish(task: StepTask, before: Roster, paused: boolean): Promise<void> {
  const { run } = task;
  const { marks, kubernetesError } = before;
  await (kubernetesError === undefined ? stopSteering(task) : stopAllSteering(task));
  if (marks.evacuations.length > 0) await restore(task, () => true);
  if (task.signal.aborted || ownChecks(before, run.spec).length > 0 || kubernetesError !== undefined)
    for (const check of ownChecks(await readRoster(task), run.spec)) await awaitHealth(taskFor(run, check.pool), check);
  await awaitRecovery(task);
  if (marks.sshSources) await narrowSshRule(task);
  if (isOwnStack(marks.offline, run.spec.holder)) await putTag(task, run.markHolderId, OFFLINE_TAG, undefined);
  await forgetUnrecordable(task, before);
  const ended = run.spec.pools.filter(({ id }) => !paused && (id in run.plan.rollouts || id in marks.rollouts));
  for (const { id } of ended) await putTag(task, run.markHolderId, rolloutTag(id), undefined);
}

async function abandon(task: StepTask, error: CksError): Promise<CksError> {
  const { run } = task;
  if (hasCode(error, "CKS_ENGINE_GONE")) return error;
  const tidying = forTidying(task);
  // A hook that has just used up its time, or a user who wants out, is not kept waiting for another round.
  const hurried = hasCode(error, "CKS_EVACUATION_FAILED") ? AbortSignal.abort() : task.signal;
  let paused = run.plan.steps.some(has("resumesAutoscaler"));
  const chores = {
    "remove our steering taints": () => stopSteering(tidying),
    "undo the evacuations": async () =>
      run.spec.pools.some(({ evacuate }) => evacuate.length > 0) &&
      restore({ ...tidying, signal: hurried }, () => true),
    "clear the health checks that pass": async () => run.out.size > 0 && clearPassedChecks(tidying),
    "remove the new workers that would not start": async () => error.add(...(await removeUnfit(task))),
    "narrow the SSH rule again": async () =>
      run.plan.steps.some(has("changesSize")) && error.add(...(await narrowSshRuleIfIdle(tidying))),
    "start or stop the cluster": async () => error.add(...(await restorePower(task))),
    "resume the autoscaler": async () =>
      (paused &&= hasCode(error, "CKS_AUTOSCALER_BLOCKED") || !(await resumeIfHarmless(tidying))),
    "release the lock": () => run.lock.release(tidying, run.markHolderId),
  };
  for (const [what, chore] of Object.entries(chores)) {
    await chore().catch((second: unknown) =>
      error.add(`This run could not ${what}, so the next one will: ${messageOf(second).split("\n")[0]}`),
    );
  }
  error.add(...(await describeWayOut(tidying).catch(() => [])));
  return paused ? error.add("If the autoscaler was paused, it stays so until a run succeeds.") : error;
}
