/** The lock that lets one run at a time change a cluster. */
import { JobFailed } from "../execute/jobs";
import { addTags, readTags, removeTags } from "../execute/tags";
import type { Task } from "../execute/task";
import { NotYet, until, type Wait } from "../io/wait";
import {
  describeStack,
  encodeMark,
  type Holder,
  isOwnStack,
  LOCK_TAG,
  readClusterMarks,
  stackOf,
} from "../model/marks";

function markOf(me: Holder): string {
  const [first] = me.stackIds ?? [];
  return encodeMark({ ...stackOf(me), resource: me.resource, run: me.run, first: first === me.id ? undefined : first });
}

/** A VM cannot have a tag's key twice, which makes the tag a lock. */
export async function lock(task: Task, markHolderId: string, me: Holder): Promise<void> {
  const late: Wait["late"] = [
    "CKS_LOCKED",
    "Nothing was changed, because the cluster is still locked",
    `If that run is dead, run \`pulumi up\` on its stack, or \`cmk delete tags resourcetype=UserVm resourceids=${markHolderId} tags[0].key=${LOCK_TAG}\`.`,
  ];
  const timeoutMs = Math.min(task.timeouts.job, task.timeouts.recover);
  await until(task, { what: "the cluster's lock", timeoutMs, everyMs: 2000, late }, async () => {
    const tags = await readTags(task, markHolderId);
    const holder = readClusterMarks(tags).lock;
    if (holder !== undefined && !isOwnStack(holder, me))
      return new NotYet(`${holder.resource} of ${describeStack(holder, me)} holds it`);
    // Pulumi lets one run at a time have a stack, so a holder from this stack is dead.
    await removeTags(task, markHolderId, tags, [LOCK_TAG]);
    try {
      return await addTags(task, [markHolderId], { [LOCK_TAG]: markOf(me) });
    } catch (error) {
      if (error instanceof JobFailed && /already on/i.test(error.reason))
        return new NotYet("another run has just taken it");
      throw error;
    }
  });
}

export async function unlock(task: Task, markHolderId: string, me: Holder): Promise<void> {
  const tags = await readTags(task, markHolderId);
  const { run, resource } = readClusterMarks(tags).lock ?? {};
  if (run === me.run && resource === me.resource) await removeTags(task, markHolderId, tags, [LOCK_TAG]);
}
