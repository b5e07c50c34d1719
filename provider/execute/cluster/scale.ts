/** CKS's scale call, and the wait until the server will take one. */
import { mapParameter, type Parameters } from "../../cloudstack/client";
import { NotYet, until, type Wait } from "../../io/wait";
import { CksError } from "../../model/errors";
import type { Role } from "../../model/pools";
import type { Named, Roster } from "../../model/snapshot";
import type { TaggedRoster } from "../../observe/roster";
import { canForceRecovery, miscounts } from "../../rules/cluster-state";
import { isHeld } from "../../rules/progress";
import { type ScaleView, sizeEntry } from "../../rules/record";
import { type Change, JobFailed } from "../jobs";
import type { StepTask } from "../task";
import { describeAll } from "./health";
import { idleRecord, idleRoster, performOnCluster } from "./roster";
import { keepingSshRule } from "./ssh-rule";

export function scaleViewOf({ server, cluster, members }: Roster): ScaleView {
  return { can: server.can, recorded: cluster.recorded, members };
}

export function entryParameter(entry: { role: Role; offering: Named } | undefined): Parameters {
  return mapParameter("nodeofferings", entry ? [{ node: entry.role, offering: entry.offering.id }] : []);
}

/** Refusals in Alert come as CKS_ALERT. They change nothing, with or without the proposed fix. */
export async function scaleCluster(
  task: StepTask,
  what: string,
  parameters: Parameters,
  done?: (roster: Roster) => boolean,
  more: Pick<Change, "alongside" | "briefly" | "jobId"> = {},
): Promise<void> {
  // Only one removal takes about as long as another.
  const fastestJobs = "nodeids" in parameters ? task.fastestJobs : undefined;
  try {
    await performOnCluster(
      { ...task, fastestJobs },
      {
        what,
        command: "scaleKubernetesCluster",
        parameters: { id: task.clusterId, ...parameters },
        tookEffect: done && (async () => done(await idleRoster(task))),
        ...more,
      },
    );
  } catch (error) {
    if (!(error instanceof JobFailed && /is in Alert state/i.test(error.reason))) throw error;
    throw new CksError("CKS_ALERT", `The server will not ${what} while the cluster is in Alert: ${error.reason}`);
  }
}

/** One worker a call, by id: a shrink by size picks its own victims, and a failure among several cannot be undone. */
export function removeMember(task: StepTask, before: Roster, { id, name }: Named): Promise<void> {
  const entry = sizeEntry(scaleViewOf(before));
  const gone = ({ members, cluster }: Roster): boolean =>
    members.every((member) => member.id !== id) && cluster.recordedCounts.worker < before.cluster.recordedCounts.worker;
  return keepingSshRule(task, () =>
    scaleCluster(task, `remove ${name}`, { nodeids: id, ...entryParameter(entry) }, gone, {
      briefly: `remove ${task.nameOf({ name })}`,
    }),
  );
}

/** Starts whatever is stopped, and from 4.21 ends an Alert without counting Nodes. */
export function startCluster(task: StepTask): Promise<void> {
  return performOnCluster(task, {
    what: "start the cluster",
    command: "startKubernetesCluster",
    parameters: { id: task.clusterId },
    async tookEffect() {
      const { cluster, members } = await idleRoster(task);
      return cluster.state !== "Stopped" && members.every(({ state }) => state === "Running");
    },
  });
}

/** The scanner notices a stopped VM only on its next pass, so Running alone does not show that all is well. */
function isRunning({ cluster, members }: Roster): boolean {
  return cluster.state === "Running" && members.every(({ state, migrating }) => state === "Running" && !migrating);
}

/** Waits until the server will take a cluster call, or until `orElse` holds. */
export function awaitRunning(task: StepTask, orElse: (roster: Roster) => boolean = () => false): Promise<TaggedRoster> {
  let forced = false;
  const late: Wait["late"] = [
    "CKS_ALERT",
    "The cluster is not Running",
    "Alert ends when every VM runs, every Node is Ready, and CloudStack's management server can reach ports 2222 and 6443 of the cluster.",
  ];
  return until(
    task,
    {
      what: "the cluster to be Running",
      timeoutMs: task.timeouts.recover,
      everyMs: 2000,
      late,
    },
    async () => {
      const roster = await idleRoster(task);
      if (isRunning(roster) || orElse(roster)) return roster;
      const ailing = roster.members.filter(({ health }) => health !== "up");
      if (ailing.length > 0) return new NotYet(describeAll(roster, ailing));
      const reasons = miscounts(roster);
      if (reasons.length > 0 && canForceRecovery(roster) && !forced) {
        forced = true;
        await startCluster(task);
      }
      return new NotYet(reasons.join(" ") || `it is in ${roster.cluster.state} until the server's next scan`);
    },
  );
}

/** Before a job that goes through every node. A cluster stays Running while a Node is not Ready. */
export function awaitAllUp(task: StepTask, otherwise: string): Promise<TaggedRoster> {
  const late: Wait["late"] = [
    "CKS_UNHEALTHY",
    `${otherwise}, because some nodes are not Ready`,
    "The next run deals with the nodes that are down first.",
  ];
  return until(task, { what: "every node to be Ready", timeoutMs: task.timeouts.ready, late }, async () => {
    const roster = await awaitRunning(task);
    const ailing = roster.members.filter(({ health }) => health !== "up");
    return ailing.length === 0 ? roster : new NotYet(describeAll(roster, ailing));
  });
}

/** With `repair: "none"` a down worker keeps the cluster in Alert, and a size change is tried there. */
export function isScalable({ pool }: StepTask, roster: Roster): boolean {
  const { cluster, members } = roster;
  const leftDown =
    pool.repair === "none" && cluster.state === "Alert" && members.some(({ health }) => health === "down");
  return leftDown || isRunning(roster);
}

export function awaitScalable(task: StepTask): Promise<TaggedRoster> {
  return awaitRunning(task, (roster) => isScalable(task, roster));
}

/** At the end of a run: waits out the Alert that our restarts caused, but not one that we could not end. */
export async function awaitRecovery(task: StepTask): Promise<void> {
  if ((await idleRecord(task)).state !== "Alert") return;
  await awaitRunning(
    task,
    (roster) =>
      roster.members.some((member) => member.health === "down" || isHeld(member)) ||
      (miscounts(roster).length > 0 && !canForceRecovery(roster)),
  );
}
