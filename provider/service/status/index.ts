/** Where a cluster stands, for someone who has no program and no state. */
import { unlessRefused } from "../../cloudstack/cloud";
import { type Finding, type Observation, warning } from "../../model/findings";
import { holderOfPool, readOwnership } from "../../model/ownership";
import { BASE_POOL } from "../../model/pools";
import type { Bounds, KubeNode, Member, Roster, Snapshot } from "../../model/snapshot";
import { observeRoster } from "../../observe/roster";
import { observe } from "../../observe/snapshot";
import { downNodes, explainAlert } from "../../plan/alert";
import { factsOf } from "../../plan/checks/facts";
import { isStopped, poolMembers } from "../../rules/cluster-state";
import { type Progress, progressOf } from "../../rules/progress";
import { anchorIn } from "../../rules/record";
import type { Properties } from "../arguments/inputs";
import type { Context } from "../context";
import { describeNode, type NodeDescription } from "../describe";
import { findAnywhere } from "../inventory/find";
import { poolsIn } from "../inventory/pools";
import { readCatalog } from "../resolve/resolution";
import { rolloutOf, type RolloutStatus } from "./rollout";

export interface Manager {
  stack: string;
  resource: string;
}

export interface NodeStatus extends NodeDescription {
  /** What the offering gives. */
  cpus: number;
  memoryMb: number;
  /** Absent where Kubernetes has no such Node, or could not be read. */
  node?: Pick<KubeNode, "ready" | "cordon"> & { cpus: number; memoryMb: number };
  /** The Node reports less than the VM has. */
  stale: boolean;
  progress: Progress;
  spare: boolean;
  anchor: boolean;
}

export interface Status {
  id: string;
  name: string;
  state: string;
  zone: string;
  project?: string;
  kubernetesVersion?: string;
  release: string;
  /** Empty unless the state is Alert. */
  alert: Observation[];
  kubernetesRead: boolean;
  ownershipRead: boolean;
  owner?: Manager;
  lock?: Manager;
  rollout: RolloutStatus;
  pools: { name: string; size: number; ready?: number; offerings: string[]; autoscaling?: Bounds; manager?: Manager }[];
  nodes: NodeStatus[];
  /** The Nodes that belong to no VM of the cluster. */
  strayNodes: string[];
  findings: Finding[];
}

const managerOf = (mark: Manager | undefined): Manager | undefined =>
  mark && { stack: mark.stack, resource: mark.resource };

export function nodesIn(roster: Roster): NodeStatus[] {
  const anchor = anchorIn(roster);
  return roster.members.map((member) => {
    const { offering, node, stale, spare = false } = member;
    return {
      ...describeNode(member),
      cpus: offering.cpus,
      memoryMb: offering.memoryMb,
      node: node && {
        ready: node.ready,
        cordon: node.cordon,
        cpus: node.capacity.cpus,
        memoryMb: Math.round(node.capacity.memoryKb / 1024),
      },
      stale: stale === "yes",
      progress: progressOf(member),
      spare,
      anchor: member === anchor,
    };
  });
}

export function unreadKubernetes(snapshot: Snapshot): Observation[] {
  const { kubernetesError, kubernetesAdvice: fix } = snapshot;
  if (kubernetesError === undefined || isStopped(snapshot)) return [];
  return [{ code: "kubernetes-unreachable", message: `Kubernetes cannot be reached. ${kubernetesError}`, fix }];
}

const serves = ({ state, role, node }: Member): boolean =>
  state === "Running" && (role === "etcd" || node?.ready === true);

export async function statusOf(context: Context, cluster: string, access: Properties): Promise<Status> {
  const { session, record } = await findAnywhere(context, cluster, access);
  const { cloud } = session;
  const [catalog, sources] = [await readCatalog(session, record.zoneid), session.sources(record.id)];
  const snapshot = await observe(sources, record, catalog, () => 0);
  const annotations = await unlessRefused(cloud.annotations(record.id));
  const ownership = readOwnership(annotations ?? []);
  const look = async (): Promise<Roster> =>
    observeRoster(sources, (await cloud.cluster(record.id)) ?? record, catalog.offerings);
  const kubernetesRead = snapshot.kubernetesError === undefined;
  return {
    ...{ id: record.id, name: record.name, state: record.state, zone: record.zonename ?? record.zoneid },
    ...{ project: record.project, kubernetesVersion: snapshot.version?.semantic, release: snapshot.server.release },
    alert: explainAlert(snapshot),
    kubernetesRead,
    ownershipRead: annotations !== undefined,
    owner: managerOf(ownership.owner),
    lock: managerOf(snapshot.marks.lock),
    rollout: await rolloutOf(session, snapshot, look),
    pools: poolsIn(snapshot).map(({ id, role, name = role }) => {
      const members = poolMembers(snapshot.members, id);
      return {
        name,
        size: members.length,
        ready: kubernetesRead ? members.filter(serves).length : undefined,
        offerings: [...new Set(members.map(({ offering }) => offering.name))],
        autoscaling: id === BASE_POOL ? snapshot.cluster.autoscaling : undefined,
        manager: managerOf(holderOfPool(ownership, id)),
      };
    }),
    nodes: nodesIn(snapshot),
    strayNodes: snapshot.strayNodes.map(({ name }) => name),
    findings: [
      ...session.warnings(),
      ...[...unreadKubernetes(snapshot), ...downNodes(snapshot)].map(warning),
      ...factsOf(snapshot),
    ],
  };
}
