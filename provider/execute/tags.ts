import { mapParameter } from "../cloudstack/client";
import { encodeMark, type Intent, INTENT_KINDS, intentTag, type Tags } from "../model/marks";
import type { Member } from "../model/snapshot";
import { nodeName } from "../observe/roster";
import { perform } from "./jobs";
import type { StepTask, Task } from "./task";

export async function readTags({ cloud }: Task, vmId: string): Promise<Tags> {
  return (await cloud.vms([vmId]))[0]?.tags ?? {};
}

/** Fails if a VM has the key with another value. */
export function addTag(task: Task, vmIds: readonly string[], key: string, value: string): Promise<void> {
  return perform(task, {
    what: `set the tag ${key}`,
    command: "createTags",
    parameters: { resourcetype: "UserVm", resourceids: vmIds.join(","), ...mapParameter("tags", [{ key, value }]) },
    tookEffect: async () => (await task.cloud.vms(vmIds)).every((vm) => vm.tags[key] === value),
    brief: true,
  });
}

/** Removes those of `keys` that are among `tags`. The value goes along, so a tag that has changed hands stays. */
export async function removeTags(task: Task, vmId: string, tags: Tags, keys: readonly string[]): Promise<void> {
  const present = keys.filter((key) => key in tags).map((key) => ({ key, value: tags[key] }));
  if (present.length === 0) return;
  await perform(task, {
    what: `remove the tag ${present.map(({ key }) => key).join(" and ")}`,
    command: "deleteTags",
    parameters: { resourcetype: "UserVm", resourceids: vmId, ...mapParameter("tags", present) },
    async tookEffect() {
      const now = await readTags(task, vmId);
      return present.every(({ key, value }) => now[key] !== value);
    },
    brief: true,
  });
}

/** Gives a tag a value, or removes it. */
export async function putTag(task: Task, vmId: string, key: string, mark: object | undefined): Promise<void> {
  const tags = await readTags(task, vmId);
  const value = mark && encodeMark(mark);
  if (tags[key] === value) return;
  await removeTags(task, vmId, tags, [key]);
  if (value !== undefined) await addTag(task, [vmId], key, value);
}

/** Tags a VM before it is disrupted, so that the next run knows what this one was doing. */
export async function declareIntent(task: StepTask, member: Member, kind: Intent["kind"]): Promise<void> {
  if (member.intent?.kind === kind) return;
  const mark = { from: member.offering.id, boot: member.node?.bootId };
  // Another intent may hide an older tag of this kind.
  if (member.intent) {
    task.run.declared.delete(member.id);
    return putTag(task, member.id, intentTag(kind), mark);
  }
  await addTag(task, [member.id], intentTag(kind), encodeMark(mark));
  task.run.declared.set(member.id, { [intentTag(kind)]: encodeMark(mark) });
}

export async function setCordon({ run }: StepTask, member: Member, cordon: boolean): Promise<void> {
  if (member.role === "etcd") return;
  const name = nodeName(member);
  await (await run.sources.kubernetes()).markNode(name, cordon ? { cordon } : { cordon, steer: false });
  if (!cordon) run.steered.delete(name);
}

/** Puts a node back in service. The tag goes last, since it is what brings a later run back to the node. */
export async function release(task: StepTask, member: Member): Promise<void> {
  await setCordon(task, member, false);
  const tags = task.run.declared.get(member.id) ?? (await readTags(task, member.id));
  task.run.declared.delete(member.id);
  await removeTags(task, member.id, tags, INTENT_KINDS.map(intentTag));
}
