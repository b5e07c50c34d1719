import type { Parameters } from "../../cloudstack/client";
import { NotYet, until, type Wait } from "../../io/wait";
import { CksError, hasCode } from "../../model/errors";
import { encodeMark, intentTag } from "../../model/marks";
import type { Member, Named, Roster } from "../../model/snapshot";
import { names } from "../../model/text";
import { recordedOffering } from "../../rules/cluster-state";
import { detourFor } from "../../rules/moves";
import { progressOf } from "../../rules/progress";
import type { PoolResizeStep } from "../../steps/step";
import { withGuest } from "../guest";
import { release } from "../marks";
import { inspectBeforeGrowth } from "../operations/live";
import { addTags } from "../tags";
import type { Outcome, StepTask } from "../task";
import { scaleVm } from "../vms";
import { findMember, idleRoster, idOf, readRoster } from "./roster";
import { awaitAllUp, entryParameter, scaleCluster } from "./scale";

export async function resizePool(task: StepTask, planned: PoolResizeStep): Promise<Outcome> {
  const roster = await idleRoster(task);
  const step = { ...planned, nodes: planned.nodes.map((node) => ({ ...node, vmId: idOf(task, node) })) };
  if (isComplete(step, roster)) return "skipped";
  await (step.method === "server" ? resizeRunning : resizeStopped)(task, step);
  return "done";
}

function covered({ roles, only, nodes }: PoolResizeStep, { members }: Roster): Member[] {
  const isMeant = (id: string): boolean => !only || nodes.some(({ vmId }) => vmId === id);
  return members.filter(({ id, role, external }) => roles.includes(role) && !external && isMeant(id));
}

function isRecorded({ records, roles, offering }: PoolResizeStep, { cluster }: Roster): boolean {
  if (records === "cluster") return cluster.recorded.cluster?.id === offering.id;
  return records === "nothing" || roles.every((role) => recordedOffering(cluster.recorded, role)?.id === offering.id);
}

function isComplete(step: PoolResizeStep, roster: Roster): boolean {
  return isRecorded(step, roster) && covered(step, roster).every(({ offering }) => offering.id === step.offering.id);
}

function offeringParameter({ records, roles: [role = "worker"], offering }: PoolResizeStep): Parameters {
  return records === "cluster" ? { serviceofferingid: offering.id } : entryParameter({ role, offering });
}

/** The server resizes whatever members it has, so they must be the ones that the plan named. */
function checkNamed(task: StepTask, step: PoolResizeStep, roster: Roster): void {
  const named = new Set(step.nodes.map((ref) => findMember(task, roster.members, ref)));
  const others = roster.members.filter(
    (member) =>
      step.roles.includes(member.role) && !named.has(member) && !(member.external && step.records === "nothing"),
  );
  if (others.length > 0 && !step.only)
    throw new CksError(
      "CKS_PLAN_STALE",
      `${names(others)} joined the cluster after the plan was made, and would be resized too.`,
    );
}

async function resizeRunning(task: StepTask, step: PoolResizeStep): Promise<void> {
  const roster = await awaitAllUp(task, "The pool was not resized");
  checkNamed(task, step, roster);
  const members = covered(step, roster);
  for (const member of members)
    await withGuest(task, member, (link) => inspectBeforeGrowth(link, member, task.pool.offering));
  const untagged = members.filter(
    (member) => progressOf(member) === "untouched" && member.offering.id !== step.offering.id,
  );
  for (const from of new Set(untagged.map(({ offering }) => offering.id))) {
    await addTags(
      task,
      untagged.filter(({ offering }) => offering.id === from).map(({ id }) => id),
      { [intentTag("live")]: encodeMark({ from }) },
    );
  }
  try {
    await scaleCluster(task, `resize the nodes to ${step.offering.name}`, offeringParameter(step), (now) =>
      isComplete(step, now),
    );
  } catch (error) {
    if (!hasCode(error, "CKS_JOB_FAILED", "CKS_NO_EFFECT", "CKS_ALERT")) throw error;
    const now = covered(step, await readRoster(task));
    const moved = now.filter(({ offering }) => offering.id === step.offering.id);
    for (const member of now.filter((member) => !moved.includes(member))) await release(task, member);
    const way = now.some(({ node }) => node?.serverResizing)
      ? 'This server picks up where it stopped: keep rollout.method "server".'
      : `Finish with rollout.method ${(roster.cluster.autoscaling || task.pool.autoscaling) && step.records === "cluster" ? "" : '"auto", or '}"offline".`;
    throw error.add(moved.length === 0 ? "No VM was changed." : `Only ${names(moved)} changed. ${way}`);
  }
}

async function resizeStopped(task: StepTask, step: PoolResizeStep): Promise<void> {
  const late: Wait["late"] = ["CKS_PLAN_STALE", "The cluster should be Stopped, but is not"];
  // A failed call leaves a stopped cluster in Alert until the next scan.
  const roster = await until(
    task,
    { what: "the cluster to be Stopped", timeoutMs: task.timeouts.recover, everyMs: 2000, late },
    async () => {
      const now = await idleRoster(task);
      return now.cluster.state === "Stopped" ? now : new NotYet(`it is in ${now.cluster.state}`);
    },
  );
  checkNamed(task, step, roster);
  const { movedFrom } = task.run;
  for (const { id, offering } of covered(step, roster)) movedFrom.set(id, movedFrom.get(id) ?? offering.id);
  if (!isRecorded(step, roster)) {
    await moveAway(task, step, roster);
    await scaleCluster(task, `resize the nodes to ${step.offering.name}`, offeringParameter(step), (now) =>
      isRecorded(step, now),
    );
  }
  await moveAll(task, covered(step, await idleRoster(task)), step.offering);
}

/** The server fails on a VM that is already on target, and records nothing for a role whose first VM is. */
async function moveAway(task: StepTask, step: PoolResizeStep, roster: Roster): Promise<void> {
  const { recorded } = roster.cluster;
  const isTarget = (offering: Named | undefined): boolean => offering?.id === step.offering.id;
  const target = task.run.offerings.find(isTarget);
  for (const role of step.roles) {
    const members = covered(step, roster).filter((member) => member.role === role);
    const to = target && detourFor(target, role, recorded, task.run.offerings);
    const onRecord = isTarget(recordedOffering(recorded, role));
    // Only the workers' step writes the cluster-wide offering. Another role that is on record can sit this out.
    if (onRecord && role !== "worker") await moveAll(task, members, step.offering);
    else if (to && onRecord) await moveRecordAway(task, members, step.offering, to);
    else if (to)
      await moveAll(
        task,
        members.filter(({ offering }) => isTarget(offering)),
        to,
      );
  }
}

/** A server that compares with its record would see nothing to do, so the record has to move along with the VMs. */
async function moveRecordAway(task: StepTask, workers: readonly Member[], target: Named, to: Named): Promise<void> {
  await moveAll(task, workers, target);
  await scaleCluster(
    task,
    `move the workers to ${to.name} for a moment`,
    entryParameter({ role: "worker", offering: to }),
    ({ cluster }) => cluster.recorded.worker?.id === to.id,
  );
}

async function moveAll(task: StepTask, members: readonly Member[], to: Named): Promise<void> {
  for (const member of members.filter(({ offering }) => offering.id !== to.id)) await scaleVm(task, member, to);
}
