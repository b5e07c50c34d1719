/** The pools that a cluster's VMs and Nodes show. CloudStack's record lags behind a node-by-node resize. */
import { POOL_MARK } from "../../model/marks";
import { type Member, type Offering, type PoolId, type Role, ROLES, type Roster } from "../../model/snapshot";
import type { Labelling } from "../../model/workloads";
import { poolIdOf, poolMembers, recordedOffering } from "../../rules/cluster-state";
import { anchorIn } from "../../rules/record";
import { bySize } from "./offerings";

export interface ObservedPool {
  id: PoolId;
  role: Role;
  name?: string;
  /** Without spares and external nodes. */
  size: number;
  offering: Offering;
  /** Only what this provider has set. */
  labelling: Labelling;
}

/** In the order of the roles, with the named pools last. */
export function poolsIn(roster: Roster): ObservedPool[] {
  const ids = [...new Set([...ROLES, ...roster.members.map(poolIdOf).sort()])];
  return ids.flatMap((id) => {
    const members = poolMembers(roster.members, id);
    const [first] = members;
    if (first === undefined) return [];
    const lasting = members.filter(({ spare }) => !spare);
    const offering = offeringOf(roster, lasting) ?? first.offering;
    return {
      id,
      role: first.role,
      name: first.poolName,
      size: lasting.length,
      offering,
      labelling: appliedTo(members),
    };
  });
}

/** The one that leaves the fewest nodes to resize. A tie goes to the larger, which takes no room from any pod. */
function offeringOf(roster: Roster, members: readonly Member[]): Offering | undefined {
  const anchor = anchorIn(roster);
  const offerings = members.filter((member) => member !== anchor).map(({ offering }) => offering);
  // A lone anchor says nothing of its pool, but the autoscaler builds the others on the recorded offering.
  if (offerings.length === 0 && members.length > 0) return recordedOffering(roster.cluster.recorded, "worker");
  const counts = new Map<string, number>();
  for (const { id } of offerings) counts.set(id, (counts.get(id) ?? 0) + 1);
  const share = ({ id }: Offering): number => counts.get(id) ?? 0;
  return offerings.sort((a, b) => share(b) - share(a) || bySize(b, a))[0];
}

/** From every Node, since a new one has none yet, and one that had a label before we asked does not count it as ours. */
function appliedTo(members: readonly Member[]): Labelling {
  const nodes = members.flatMap(({ node }) => node ?? []);
  const labels = nodes.flatMap(({ applied, labels }) =>
    Object.entries(labels).filter(([key]) => key !== POOL_MARK && applied?.labels.includes(key)),
  );
  const taints = nodes
    .flatMap(({ applied }) => applied?.taints ?? [])
    .map(({ key, value, effect }) => [`${key} ${effect}`, { key, ...(value && { value }), effect }] as const);
  return { labels: Object.fromEntries(labels), taints: [...new Map(taints).values()] };
}
