import type { ClusterReply } from "../../cloudstack/replies";
import { digest } from "../../io/digest";
import { type Finding, refusal, warning } from "../../model/findings";
import { describeStack, isOwnStack } from "../../model/marks";
import { holdingOfOwner, type Ownership, readOwnership, splitDescription } from "../../model/ownership";
import { printable } from "../../model/text";
import type { Session } from "../access/session";
import { textAt } from "../arguments/inputs";
import type { Context } from "../context";
import { findCluster } from "../resolve/find-cluster";
import type { References } from "../resolve/references";
import { aliasFor, mayTakeOver, takeOverFix } from "./holdings";

/** Finds a resource's cluster without its id, which a front end may not have when it plans. */
export interface ClusterRef {
  token: string;
  name: string;
  adoptedId?: string;
}

/** Which cluster a resource stands for. */
export interface Identity extends ClusterRef {
  /** The resource is not in the stack's state yet. */
  fresh: boolean;
  record?: ClusterReply;
  ownership?: Ownership;
}

const tokenOf = (record: ClusterReply): string | undefined => splitDescription(record.description).token;

function defaultName(urn: string): string {
  const resource = urn.split("::").slice(3).join("-");
  return `${resource.replace(/[^\w.-]/g, "-").slice(0, 100)}-${digest(urn, 7)}`;
}

async function ownershipOf({ cloud }: Session, record: ClusterReply): Promise<Ownership> {
  return readOwnership(await cloud.annotations(record.id));
}

export async function recall(session: Session, ref: ClusterRef, known: ClusterReply | undefined): Promise<Identity> {
  const { cloud } = session;
  const record =
    known ??
    (ref.adoptedId
      ? await cloud.cluster(ref.adoptedId)
      : (await cloud.clusters({ name: ref.name })).find((cluster) => tokenOf(cluster) === ref.token));
  return { ...ref, fresh: false, record, ownership: record && (await ownershipOf(session, record)) };
}

/** For a resource that is new, or being replaced: Pulumi does not say which. `declared` names the program's Clusters. */
export async function establish(
  session: Session,
  references: References,
  declared: readonly string[] = [],
): Promise<Identity> {
  const { context } = session;
  const { inputs, findings } = references;
  const stem = digest(context.urn);
  const given = textAt(inputs, "name");
  const name = given ?? defaultName(context.urn);
  if (inputs.adopt !== undefined) {
    const record = await findCluster(session, references, "adopt");
    const ownership = record && (await ownershipOf(session, record));
    if (record && ownership) findings.push(...adoptionFindings(context, record, ownership, "adopt"));
    const ref = { token: `${stem}-adopted`, name: given ?? printable(record?.name ?? name), adoptedId: record?.id };
    return { ...ref, fresh: true, record, ownership };
  }

  const clusters = await session.cloud.clusters();
  const others: Finding[] = [];
  // Only the owner's mark ties an adopted cluster, or that of a renamed resource, to this stack.
  for (const record of clusters) {
    const ownership = await ownershipOf(session, record);
    const { owner, saved, reported } = ownership;
    const token = tokenOf(record) ?? "";
    // Once its creation is saved it is the cluster being replaced, or a stranger's whose stack has the same name.
    if (token.startsWith(`${stem}-`) && !saved && !reported && (owner?.token ?? token) === token)
      return { token, name, fresh: true, record, ownership };
    others.push(
      ...neighbourFindings(context, record, ownership, {
        name,
        declared,
        protect: inputs.deletionProtection !== false,
      }),
    );
  }
  findings.push(...others);
  const taken = new Set(clusters.map(tokenOf));
  let generation = 0;
  while (taken.has(`${stem}-${generation}`)) generation++;
  return { token: `${stem}-${generation}`, name, fresh: true };
}

/** What a new cluster means for one that exists. State has no entry for this resource, so only names can tell. */
function neighbourFindings(
  { holder, urn }: Context,
  { id, name }: ClusterReply,
  ownership: Ownership,
  wanted: { name: string; declared: readonly string[]; protect: boolean },
): Finding[] {
  const { owner, saved } = ownership;
  if (owner?.stack === holder.stack && owner.resource === holder.resource) {
    const message = `This resource already has the cluster ${id}, unless that belongs to another stack named ${holder.stack}.`;
    const moved = owner.token.startsWith(digest(urn))
      ? ""
      : "If the resource has a new parent, add `aliases: [{ parent: oldParent }]` to its options, with pulumi.rootStackResource for none. If it has moved from the dynamic provider to the plugin, add its old type as an alias. ";
    const fix = `${moved}If the stack's state has lost the cluster, set \`adopt\` to its id. With --replace, that cluster is deleted once the new one is ready, which needs deletionProtection: false.`;
    return (saved || holdingOfOwner(ownership)) && wanted.protect
      ? [refusal({ code: "replaces-cluster", property: "deletionProtection", message, fix })]
      : [warning({ code: "replaces-cluster", message, fix })];
  }
  if (owner?.stack === holder.stack && name === wanted.name) {
    const message = `The cluster ${name} belongs to "${owner.resource}" of this stack.`;
    return [refusal({ code: "missing-alias", property: "name", message, fix: aliasFor(owner) })];
  }
  // No refusal: the program may mean to drop one cluster and make another.
  if (owner?.stack === holder.stack && !wanted.declared.includes(owner.resource)) {
    const message = `The cluster ${name} belongs to "${owner.resource}" of this stack. If the program no longer declares that, Pulumi will make a new, empty cluster, and then try to delete that one.`;
    return [warning({ code: "missing-alias", message, fix: aliasFor(owner) })];
  }
  if (name !== wanted.name) return [];
  const message = `Another cluster, ${id}, has the name ${name}, and is left alone.`;
  return [warning({ code: "name-in-use", message, fix: "To manage that cluster instead, set `adopt` to its id." })];
}

/** A copied id must not take a cluster, and the right to delete it, away from the stack that has it. */
export function adoptionFindings(
  context: Context,
  record: ClusterReply,
  ownership: Ownership,
  property?: string,
): Finding[] {
  const { holder } = context;
  const { owner } = ownership;
  if (owner === undefined || mayTakeOver(context, record.id)) return [];
  // Names decide only until the owner is in its stack's state, so that a killed adoption can be run again.
  const held = holdingOfOwner(ownership);
  if (held ? held.id !== undefined && isOwnStack(held, holder) : isOwnStack(owner, holder)) return [];
  const message = `${record.name} belongs to "${owner.resource}" of ${describeStack(owner, holder)}.`;
  return [refusal({ code: "cluster-owned", property, message, fix: takeOverFix(holder, owner, record.id) })];
}

/** About the cluster that a resource has found to be its own. */
export function ownerFindings(
  { holder }: Context,
  { fresh, token, ownership }: Identity,
  { name }: ClusterReply,
): Finding[] {
  if (fresh) {
    const message = `An earlier run made ${name} and was cut short. This run takes that cluster up, and makes no second one.`;
    return [warning({ code: "creation-resumed", message })];
  }
  const owner = ownership?.owner;
  const held = ownership && holdingOfOwner(ownership);
  if (owner === undefined || (owner.token === token && (held?.id === undefined || isOwnStack(held, holder)))) return [];
  const stack = held && !isOwnStack(held, holder) ? describeStack(owner, holder) : `stack ${owner.stack}`;
  const message = `${name} has been handed over to "${owner.resource}" of ${stack}.`;
  return [
    refusal({
      code: "cluster-handed-over",
      message,
      fix: "Remove this resource from the program: the cluster will stay.",
    }),
  ];
}
