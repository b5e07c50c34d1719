import { type Finding, warning } from "../../model/findings";
import { type Holder, isOwnStack } from "../../model/marks";
import { BASE_POOL, describeNodesOf, type PoolId, poolIdFor } from "../../model/pools";
import type { Roster } from "../../model/snapshot";
import { names } from "../../model/text";
import { poolIdOf } from "../../rules/cluster-state";
import { pendingChecks, progressOf } from "../../rules/progress";

/** What an unfinished rollout of the pool has left on the cluster. `pausedBy` has paused the autoscaler. */
export function leftoversOf(roster: Roster, pool: PoolId, me: Holder, pausedBy?: string): Finding | undefined {
  const { members, marks, cluster } = roster;
  const own = members.filter((member) => poolIdOf(member) === pool);
  const begun = own.filter((member) => progressOf(member) !== "untouched");
  const spares = own.filter(({ spare }) => spare);
  const { workersDue } = marks;
  const facts = [
    begun.length > 0 && `Work on ${names(begun)} is not finished, so those nodes may be stopped or cordoned.`,
    spares.length > 0 && `Its spare workers are still there: ${names(spares)}.`,
    pool in marks.rollouts && "It has stopped between two nodes.",
    workersDue && poolIdFor(BASE_POOL, workersDue.pool) === pool && "Its new workers are not set up.",
    marks.evacuations.some(({ role }) => role === pool) && "An evacuation has not been undone.",
    pendingChecks(roster).some((check) => check.pool === pool) && "A health check has not passed.",
    marks.sshSources && "The nodes' SSH ports may be open to every address.",
    isOwnStack(marks.offline, me) && "The cluster may still be stopped.",
    pausedBy === me.resource && "The autoscaler is still paused.",
  ].filter(Boolean);
  if (facts.length === 0) return undefined;
  return warning({
    code: "rollout-unfinished",
    message: `A rollout of the ${describeNodesOf(pool)} of ${cluster.name} is not finished. ${facts.join(" ")}`,
    fix: "If the cluster is to stay, declare the NodePool again without a pause, run `pulumi up`, and only then delete it.",
  });
}
