/** What the marks on a cluster say of a rollout. A lock has no heartbeat, so a live run shows only by what it does. */
import { unlessRefused } from "../../cloudstack/cloud";
import { jobPrefix } from "../../execute/jobs";
import { SECOND } from "../../model/duration";
import { describePool } from "../../model/pools";
import type { Roster } from "../../model/snapshot";
import { listOf, names } from "../../model/text";
import { isBusy } from "../../rules/cluster-state";
import { progressOf } from "../../rules/progress";
import type { Session } from "../access/session";

export interface RolloutStatus {
  state: "none" | "running" | "running or interrupted" | "paused" | "interrupted";
  message?: string;
  fix?: string;
}

/** A live run leaves a stopped VM without a job for far less than this. */
const SECOND_LOOK_MS = 5 * SECOND;
const CARRY_ON = "Run `pulumi up` in that stack, which carries on from there.";

const progressIn = ({ cluster, members }: Roster): string =>
  JSON.stringify([cluster.state, members.map((one) => [one.id, one.state, one.offering.id, progressOf(one)])]);

async function hasJob({ cloud }: Session, { cluster }: Roster): Promise<boolean> {
  const jobs = await unlessRefused(cloud.pendingJobs());
  return jobs?.some(({ id }) => id.startsWith(jobPrefix(cluster.id))) === true;
}

export async function rolloutOf(session: Session, roster: Roster, look: () => Promise<Roster>): Promise<RolloutStatus> {
  const { lock, offline, evacuations, rollouts, workersDue, detached } = roster.marks;
  const begun = roster.members.filter((member) => progressOf(member) !== "untouched");
  const nodes = begun.length > 0 ? ` Work on ${names(begun)} is not finished.` : "";
  if (lock) {
    const who = `"${lock.resource}" of stack ${lock.stack}`;
    const running: RolloutStatus = { state: "running", message: `${who} is at work.${nodes}` };
    if (await hasJob(session, roster)) return running;
    await session.channel.clock.sleep(SECOND_LOOK_MS);
    session.context.workspace.forget();
    const later = await look();
    if (later.marks.lock === undefined) return rolloutOf(session, later, look);
    if (progressIn(later) !== progressIn(roster) || (await hasJob(session, later))) return running;
    // Another account's jobs are not listed, but its VMs would be starting or stopping.
    if (begun.some((member) => member.state === "Stopped") && !isBusy(later.cluster.state))
      return {
        state: "interrupted",
        message: `${who} left a VM stopped, and nothing is starting it.${nodes}`,
        fix: CARRY_ON,
      };
    return {
      state: "running or interrupted",
      message: `${who} holds the lock, and has no CloudStack job.${nodes} A run that waits for a drain looks the same as one that was killed.`,
      fix: "If no job of that stack is running, run `pulumi up` there, which takes over the lock.",
    };
  }
  if (begun.length > 0 || offline || workersDue || evacuations.length + detached.length > 0)
    return {
      state: "interrupted",
      message: `A run failed or was cancelled.${offline ? " It has stopped the cluster." : nodes}`,
      fix: "Run `pulumi up` again, which carries on from there.",
    };
  const spares = roster.members.filter(({ spare }) => spare);
  const pools = Object.keys(rollouts).map((pool) => `the ${describePool(pool)}`);
  if (pools.length + spares.length === 0) return { state: "none" };
  const kept = spares.length > 0 ? ` Its spares are still there: ${names(spares)}.` : "";
  return {
    state: "paused",
    message: `A rollout${pools.length > 0 ? ` of ${listOf(pools)}` : ""} has stopped between two nodes, for a pause, a deadline or an error.${kept}`,
    fix: "Raise or remove rollout.pauseAfterBatch if it is set, and run `pulumi up`.",
  };
}
