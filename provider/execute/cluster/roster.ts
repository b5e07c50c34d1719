import type { ClusterReply } from "../../cloudstack/replies";
import { NotYet, until, type Wait } from "../../io/wait";
import { MINUTE } from "../../model/duration";
import { CksError, NoAnswer } from "../../model/errors";
import { BASE_POOL } from "../../model/pools";
import type { KubeNode, Member, Roster, Vm } from "../../model/snapshot";
import { observeRoster, onCloudClock, type TaggedRoster, toVm } from "../../observe/roster";
import { autoscalerMayWork, cksWorkers, describeStuck, isBusy, nodeName, poolIdOf } from "../../rules/cluster-state";
import { addTo } from "../../rules/groups";
import { has } from "../../steps/kinds";
import { type NodeRef, nodesOf } from "../../steps/step";
import { type Change, perform } from "../jobs";
import { askKubernetes, type StepTask, type Task } from "../task";

/** How long a cluster may be busy with no job in sight before it counts as stuck. */
const STUCK_AFTER = 2 * MINUTE;
/** The server gives a scale job an hour. */
const LONGEST_SCALE_JOB = 65 * MINUTE;

export async function readRecord({ cloud, clusterId }: Task): Promise<ClusterReply> {
  const record = clusterId === undefined ? undefined : await cloud.cluster(clusterId);
  if (record === undefined)
    throw new CksError(
      "CKS_CLUSTER_GONE",
      `The cluster ${clusterId} was deleted during the run.`,
      "Run `pulumi refresh`.",
    );
  return record;
}

/** The record, once no job is working on the cluster. */
export function idleRecord(task: Task): Promise<ClusterReply> {
  let jobSeenAt = task.clock.now();
  const late: Wait["late"] = ["CKS_CLUSTER_BUSY", "A job is still working on the cluster"];
  const wait = { what: "a job on the cluster to end", timeoutMs: task.timeouts.job, everyMs: 2000, late };
  return until(task, wait, async () => {
    const record = await readRecord(task);
    if (!isBusy(record.state)) return record;
    if (record.state === "Recovering" || (await task.cloud.hasClusterJob())) jobSeenAt = task.clock.now();
    const unseenMs = task.clock.now() - jobSeenAt;
    const isAutoscaler = unseenMs > 0 && autoscalerMayWork(record);
    if (unseenMs >= (isAutoscaler ? LONGEST_SCALE_JOB : Math.min(STUCK_AFTER, task.timeouts.recover)))
      throw new CksError("CKS_CLUSTER_STUCK", ...describeStuck(record));
    const why = isAutoscaler ? ", probably for the autoscaler, whose jobs these keys cannot see" : "";
    return new NotYet(`it is in ${record.state}${why}`);
  });
}

/** Runs one of CKS's jobs. One that dies leaves the cluster busy, and then the job's own reason is what matters. */
export function performOnCluster(task: Task, change: Change): Promise<void> {
  return perform(task, {
    ...change,
    async wreckage() {
      const record = await readRecord(task);
      const isStuck =
        isBusy(record.state) &&
        record.state !== "Recovering" &&
        !autoscalerMayWork(record) &&
        !(await task.cloud.hasClusterJob());
      return isStuck ? describeStuck(record).join(" ") : change.wreckage?.();
    },
  });
}

export async function readRoster(task: StepTask, record?: ClusterReply): Promise<TaggedRoster> {
  const roster = await observeRoster(
    task.run.sources,
    record ?? (await readRecord(task)),
    task.run.offerings,
    task.run.growing,
  );
  task.run.members = roster.members;
  const { plan, arrivals } = task.run;
  const known = new Set([...plan.existing, ...[...arrivals.values()].flat()]);
  for (const member of cksWorkers(roster.members))
    if (!known.has(member.id)) addTo(arrivals, poolIdOf(member), member.id);
  return roster;
}

/** For a caller that cannot do without the Nodes. */
export function readWithNodes(task: StepTask): Promise<Roster> {
  return askKubernetes(task, async () => {
    const roster = await readRoster(task);
    if (roster.kubernetesError !== undefined) throw new NoAnswer(roster.kubernetesError);
    return roster;
  });
}

export async function idleRoster(task: StepTask): Promise<TaggedRoster> {
  return readRoster(task, await idleRecord(task));
}

/** The id of the VM that a step names. A new worker is one that the plan did not know of. */
export function idOf({ run }: StepTask, { vmId, arrival = 0, pool = BASE_POOL }: NodeRef): string | undefined {
  return vmId ?? run.arrivals.get(pool)?.[arrival - 1];
}

export function findMember(task: StepTask, members: readonly Member[], node: NodeRef): Member | undefined {
  const wanted = idOf(task, node);
  return members.find(({ id }) => id === wanted);
}

/** The ids of the VMs that the plan removes, its own spares among them. */
export function leaversOf(task: StepTask): Set<string | undefined> {
  return new Set(
    task.run.plan.steps
      .filter(has("destroys"))
      .flatMap(nodesOf)
      .map((node) => idOf(task, node)),
  );
}

/** The VM, once it is no longer on its way from one state to another. */
export function settledVm(task: StepTask, { id, name }: { id: string; name: string }): Promise<Vm> {
  const late: Wait["late"] = ["CKS_TIMEOUT", `${name} has not settled`];
  return until(task, { what: `${task.nameOf({ name })} to settle`, timeoutMs: task.timeouts.job, late }, async () => {
    const [reply] = await task.cloud.vms([id]);
    if (reply === undefined) throw new CksError("CKS_PLAN_STALE", `${name} was destroyed during the run.`);
    return ["Starting", "Stopping", "Migrating"].includes(reply.state)
      ? new NotYet(`its VM is ${reply.state}`)
      : toVm(reply, task.run.offerings);
  });
}

export async function readNode({ run, cloud }: StepTask, vm: { name: string }): Promise<KubeNode | undefined> {
  const kubernetes = await run.sources.kubernetes();
  return onCloudClock(await kubernetes.node(nodeName(vm)), { cloud: cloud.now(), kubernetes: kubernetes.now() });
}
