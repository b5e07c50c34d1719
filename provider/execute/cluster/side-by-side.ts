/**
 * CKS stops and starts a cluster's VMs one after another. Asking for all of them once its job is under way makes that one
 * shutdown or one boot. CloudStack merges the two requests for a VM, and CKS's job still sees to every VM, so nothing
 * depends on these calls, and a run that ends among them leaves no cluster half stopped.
 */
import type { ChangeCommand } from "../../cloudstack/commands";
import { within } from "../../io/wait";
import { MINUTE } from "../../model/duration";
import { CksError } from "../../model/errors";
import type { Member } from "../../model/snapshot";
import { startsInTurn } from "../../rules/cluster-state";
import { awaitJob, type Change, submit } from "../jobs";
import type { Task } from "../task";
import { readRecord } from "./roster";

const BEGINS_WITHIN = 2 * MINUTE;

interface Direction {
  verb: string;
  command: ChangeCommand;
  /** The state of the VMs that have yet to change. */
  from: string;
  isUnderWay: (clusterState: string) => boolean;
}

const STOP: Direction = {
  verb: "stop",
  command: "stopVirtualMachine",
  from: "Running",
  isUnderWay: (state) => state === "Stopping",
};

const START: Direction = {
  verb: "start",
  command: "startVirtualMachine",
  from: "Stopped",
  // A start from Alert stays in Alert.
  isUnderWay: (state) => state !== "Stopped",
};

export function stopSideBySide(task: Task, members: readonly Member[]): Change["alongside"] {
  return sideBySide(task, STOP, members);
}

export function startSideBySide(task: Task, members: readonly Member[]): Change["alongside"] {
  return startsInTurn(members) ? undefined : sideBySide(task, START, members);
}

function sideBySide(task: Task, direction: Direction, members: readonly Member[]): Change["alongside"] {
  const { verb, command, from } = direction;
  const vms = members.filter(({ state }) => state === from);
  if (vms.length < 2) return undefined;
  return async (clusterJobId) => {
    const jobIds: (string | null)[] = [];
    try {
      if (!(await hasBegun(task, direction, clusterJobId))) return;
      // Oldest first, so that the control plane is the first to ask for room on the hosts.
      for (const { id, name } of vms) {
        const tookEffect = async (): Promise<boolean> => (await task.cloud.vms([id]))[0]?.state !== from;
        jobIds.push(await submit(task, { what: `${verb} ${name}`, command, parameters: { id }, tookEffect }));
      }
    } catch (error) {
      if (!(error instanceof CksError) || error.code === "CKS_ENGINE_GONE") throw error;
      if (error.code !== "CKS_CANCELLED") task.say(`CKS will ${verb} the other VMs one by one: ${error.lines[0]}`);
    }
    // Their results do not matter, but a stop that was still queued could hit a VM that has been started again.
    for (const jobId of jobIds) if (jobId !== null) await awaitJob(task, jobId, `${verb} the cluster`);
  };
}

async function hasBegun(task: Task, { verb, isUnderWay }: Direction, clusterJobId: string): Promise<boolean> {
  let begun = false;
  await within({ ...task, say: () => undefined }, `the ${verb} to begin`, BEGINS_WITHIN, async () => {
    if ((await task.cloud.job(clusterJobId)).status !== "pending") return true;
    return (begun = isUnderWay((await readRecord(task)).state));
  });
  return begun;
}
