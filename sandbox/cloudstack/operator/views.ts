import type { NodeRole } from "../../machines";
import { membersOf, nodeName, ROLES } from "../cks/members";
import type { Cloud } from "../cloud";
import type { ByRole, Cluster, ClusterState, PortRange, Vm, VmState } from "../records";

/** A copy, as of the moment it was taken. Offerings and versions are given by name. */
export interface VmView {
  id: string;
  name: string;
  nodeName: string;
  clusterId: string;
  role: NodeRole;
  state: VmState;
  member: boolean;
  external: boolean;
  offering: string;
  cpus: number;
  memoryMb: number;
  diskGb: number;
  ip: string;
  /** The public port that is forwarded to its port 22. */
  sshPort?: number;
  tags: Record<string, string>;
}

export interface ClusterView {
  id: string;
  name: string;
  description: string;
  owner: string;
  state: ClusterState;
  version?: string;
  /** The recorded number of workers, which a failed job can leave at odds with `workers`. */
  size: number;
  /** The cluster-wide offering. */
  offering?: string;
  /** Only the roles that have an offering of their own on record. */
  roleOfferings: ByRole<string>;
  autoscaling?: { min: number; max: number };
  endpoint: string;
  kubeconfig?: string;
  networkId?: string;
  networkTags: Record<string, string>;
  firewall: { id: string; ports?: PortRange; cidrs: string[] }[];
  annotations: string[];
  /** These four are oldest first. */
  members: VmView[];
  controls: VmView[];
  etcd: VmView[];
  workers: VmView[];
}

export function viewVm(vm: Vm): VmView {
  const { id, name, role, state, member, external, ip } = vm;
  // A shrink can leave the last node its old forward too, above the ports that CKS uses.
  const [forward] = (vm.network.address?.forwards ?? [])
    .filter((other) => other.vm === vm && other.privatePort === 22)
    .sort((a, b) => a.publicPort - b.publicPort);
  return {
    ...{ id, name, nodeName: nodeName(vm), clusterId: vm.cluster.id, role, state, member, external, ip },
    offering: vm.offering.name,
    cpus: vm.size.cpus,
    memoryMb: vm.size.memoryMb,
    diskGb: vm.diskGb,
    sshPort: forward?.publicPort,
    tags: Object.fromEntries(vm.tags),
  };
}

export function viewCluster(cloud: Cloud, cluster: Cluster): ClusterView {
  const { id, name, description, state, size, autoscaling, endpoint, kubeconfig, network } = cluster;
  const roleOfferings: ByRole<string> = {};
  for (const role of ROLES) if (cluster.offerings[role]) roleOfferings[role] = cluster.offerings[role].name;
  return {
    ...{ id, name, description, state, size, autoscaling, endpoint, kubeconfig, roleOfferings },
    owner: cluster.owner.name,
    version: cluster.version?.semantic,
    offering: cluster.offering?.name,
    networkId: network?.id,
    networkTags: Object.fromEntries(network?.tags ?? []),
    firewall: network?.address?.firewall.map(({ id, ports, cidrs }) => ({ id, ports, cidrs })) ?? [],
    annotations: cloud.all("annotations").flatMap((note) => (note.entity === cluster ? note.text : [])),
    members: cluster.members.map(viewVm),
    controls: membersOf(cluster, "control").map(viewVm),
    etcd: membersOf(cluster, "etcd").map(viewVm),
    workers: membersOf(cluster, "worker").map(viewVm),
  };
}
