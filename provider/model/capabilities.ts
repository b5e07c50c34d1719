/** All that differs by CloudStack release. Nothing else compares version numbers. */
export interface Capabilities {
  /** An offering and a template per role, etcd and external nodes, and the hypervisor and CNI arguments. */
  roleOfferings: boolean;
  /** A running KVM VM can grow from a fixed offering. */
  kvmLiveScale: boolean;
  /** The server counts a cordoned Node as Ready. The release that began to is unknown, so this errs late. */
  countsCordonedNodes: boolean;
  /** `startKubernetesCluster` ends Alert without counting Nodes. */
  startClearsAlert: boolean;
  /** `removeNodesFromKubernetesCluster` exists. */
  detachesNodes: boolean;
  /**
   * The server may have the proposed live resize, which no call reveals. Such a server compares a request with
   * its record, not with the first VM, and resizes every VM that differs.
   */
  mayResizeToRecord: boolean;
  /** A size change survives a firewall rule that has no port range. */
  survivesPortlessRule: boolean;
  /** Alert ends only while a pod runs in the namespace `kubernetes-dashboard`. Unknown for later releases. */
  recoveryNeedsDashboard: boolean;
  /** The server's own drain passes `--delete-local-data`, which newer kubectl rejects. */
  drainsWithDroppedFlag: boolean;
  /** The API server's certificate can lack the public address. */
  certificateLacksAddress: boolean;
  csi: boolean;
  affinityGroups: boolean;
}

export interface Server {
  /** Three numbers, such as 4.22.0. */
  release: string;
  can: Capabilities;
  /** The global setting, where the server tells it. A zone can override it. */
  dynamicScaling?: boolean;
}

export const OLDEST_RELEASE = "4.19.0";

export function compareVersions(a: string, b: string): number {
  return a.localeCompare(b, "en", { numeric: true });
}

export function capabilitiesOf(release: string): Capabilities {
  const since = (first: string): boolean => compareVersions(release, first) >= 0;
  return {
    roleOfferings: since("4.21.0"),
    kvmLiveScale: since("4.23.0"),
    countsCordonedNodes: since("4.23.0"),
    startClearsAlert: since("4.21.0"),
    detachesNodes: since("4.21.0"),
    mayResizeToRecord: since("4.23.0"),
    survivesPortlessRule: since("4.22.1") || (since("4.20.3") && !since("4.21.0")),
    recoveryNeedsDashboard: !since("4.23.0"),
    drainsWithDroppedFlag: !since("4.19.2") || (since("4.20.0") && !since("4.20.1")),
    certificateLacksAddress: since("4.21.0") && !since("4.22.0"),
    csi: since("4.22.0"),
    affinityGroups: since("4.23.0"),
  };
}

/** Control nodes plus workers, unless an administrator has changed `cloud.kubernetes.cluster.max.size`. */
export const DEFAULT_SIZE_LIMIT = 10;
