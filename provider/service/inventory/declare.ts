/** The arguments that declare an existing cluster or pool as it is. */
import { unlessRefused } from "../../cloudstack/cloud";
import type { ClusterReply } from "../../cloudstack/replies";
import { CksError, hasCode } from "../../model/errors";
import { splitDescription } from "../../model/ownership";
import { BASE_POOL, describeNodesOf } from "../../model/pools";
import { type PoolId, ROLES, type Roster } from "../../model/snapshot";
import { printable } from "../../model/text";
import { observeRoster } from "../../observe/roster";
import type { Catalog } from "../../observe/snapshot";
import { isStopped } from "../../rules/cluster-state";
import type { Session } from "../access/session";
import type { Properties } from "../arguments/inputs";
import { POOL_PROPERTIES } from "../arguments/pools";
import { clusterSchema, DEFAULTS } from "../arguments/schema";
import type { Context } from "../context";
import { listValues, nameOrId } from "../resolve/references";
import { type Declaration, readCatalog } from "../resolve/resolution";
import { warnOfDrift, warnOfUnreadLabels } from "./caveats";
import { findAnywhere, type Found } from "./find";
import { type ObservedPool, poolsIn } from "./pools";

const POOL_ID = new RegExp(`^(.+?)/(${ROLES.join("|")}|${BASE_POOL}/[^/]+)$`);

export interface Seen {
  session: Session;
  record: ClusterReply;
  catalog: Catalog;
  roster: Roster;
}

/**
 * Only reads. `id` is a cluster's id or name, and for a pool `CLUSTER/<pool id>`, where a bare cluster means the base
 * pool. Where no arguments would give a plan without steps, a warning says what the plan is.
 */
export async function declareExisting(
  context: Context,
  kind: Declaration["kind"],
  id: string,
  access: Properties,
): Promise<{ session: Session; record: ClusterReply; id: string; args: Properties }> {
  const [, cluster = id, poolId = BASE_POOL] = (kind === "node-pool" && POOL_ID.exec(id)) || [];
  const found = await findAnywhere(context, cluster, access).catch((error: unknown) => {
    if (!hasCode(error, "CKS_NOT_FOUND") || !cluster.includes("/")) throw error;
    throw error.add(
      "A Cluster's id is CLUSTER. A NodePool's is CLUSTER/worker, CLUSTER/worker/NAME, CLUSTER/control or CLUSTER/etcd.",
    );
  });
  const seen = await see(found);
  const { session, record, roster } = seen;
  const args: Properties = {
    ...(await (kind === "cluster" ? clusterArgs(seen) : nodePoolArgs(seen, poolId))),
    ...found.owner,
  };
  if (args.role === undefined) warnOfUnreadLabels(context, roster);
  await warnOfDrift(session, record, { kind, args: { ...access, ...args } });
  return { session, record, id: kind === "cluster" ? record.id : `${record.id}/${poolId}`, args };
}

export async function see({ session, record }: Found): Promise<Seen> {
  const catalog = await readCatalog(session, record.zoneid);
  return {
    session,
    record,
    catalog,
    roster: await observeRoster(session.sources(record.id), record, catalog.offerings),
  };
}

/** What CloudStack does not return, such as `rootDiskGb`, is left out. A fixed argument that is left out never differs. */
export async function clusterArgs(seen: Seen, pools = poolsIn(seen.roster)): Promise<Properties> {
  const { session, record, catalog, roster } = seen;
  const { description } = splitDescription(record.description);
  const isOwnText = description !== record.name && clusterSchema.shape.description.safeParse(description).success;
  const version = catalog.versions.find(({ id }) => id === record.kubernetesversionid);
  const ofRoles = pools.flatMap((pool) =>
    pool.name ? [] : [[POOL_PROPERTIES[pool.role], poolArgs(seen, pool)] as const],
  );
  const named = pools.flatMap((pool) => (pool.name ? [[pool.name, poolArgs(seen, pool)] as const] : []));
  const network = await networkOf(seen);
  return {
    name: printable(record.name),
    ...(isOwnText && { description }),
    zone: nameOrId({ id: record.zoneid, name: record.zonename ?? "" }, await session.cloud.zones()),
    kubernetesVersion: version?.semantic ?? record.kubernetesversionid,
    ...(record.keypair && clusterSchema.shape.keypair.safeParse(record.keypair).success && { keypair: record.keypair }),
    ...(network && { network }),
    ...Object.fromEntries(ofRoles),
    ...(named.length > 0 && { pools: Object.fromEntries(named) }),
    ...(isStopped(roster) && { state: "stopped" }),
    ...(record.csienabled && { csi: true }),
  };
}

/** The network that CKS made for the cluster goes with it, so a program must not name that one. */
async function networkOf({ session, record }: Seen): Promise<string | undefined> {
  const { networkid: id, associatednetworkname: name = "", zoneid } = record;
  if (id === undefined || name === `${record.name}-network`) return undefined;
  return nameOrId({ id, name }, (await unlessRefused(session.cloud.networks({ zoneid }))) ?? []);
}

async function nodePoolArgs(seen: Seen, id: PoolId): Promise<Properties> {
  const { session, record, roster } = seen;
  const pools = poolsIn(roster);
  const pool = pools.find((one) => one.id === id);
  if (pool === undefined)
    throw new CksError(
      "CKS_NOT_FOUND",
      `The cluster ${record.name} has no ${describeNodesOf(id)}.`,
      listValues(pools.map((one) => `${record.id}/${one.id}`)),
    );
  return {
    cluster: nameOrId(record, await session.cloud.clusters()),
    ...(pool.role !== DEFAULTS.role && { role: pool.role }),
    ...(pool.name && { name: pool.name }),
    ...poolArgs(seen, pool),
  };
}

function poolArgs({ catalog, roster }: Seen, { id, size, offering, labelling }: ObservedPool): Properties {
  const { labels, taints } = labelling;
  const { autoscaling } = roster.cluster;
  // A deleted offering is no longer listed, while VMs go on using it.
  const offerings = [...catalog.offerings, ...roster.members.map((member) => member.offering)];
  return {
    offering: nameOrId(offering, offerings),
    ...(id === BASE_POOL && autoscaling ? { autoscaling: { min: autoscaling.min, max: autoscaling.max } } : { size }),
    ...(Object.keys(labels).length > 0 && { labels }),
    ...(taints.length > 0 && { taints }),
  };
}
