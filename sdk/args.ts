import type { Input } from "@pulumi/pulumi";

/** A length of time, such as `"90s"` or `"1h30m"`. */
export type Duration = string;

/** A number of nodes, or a percentage such as `"25%"`. */
export type Amount = number | `${number}%`;

/** Whose cluster it is, and how to reach CloudStack, Kubernetes and the nodes. */
export interface Access {
  /** The project that owns the cluster, by name or id. Creation only. */
  project?: Input<string>;
  /** The account that owns the cluster, when it is not that of the keys. Needs `domain`. Creation only. */
  account?: Input<string>;
  /** The domain of `account`, by name, path or id. Creation only. */
  domain?: Input<string>;
  /** How to reach CloudStack. Default: `CLOUDSTACK_API_URL`, `CLOUDSTACK_API_KEY` and `CLOUDSTACK_SECRET_KEY`. */
  connection?: Input<Connection>;
  /** How to reach Kubernetes, when CloudStack's kubeconfig or its address will not do. Also applied to `kubeconfig`. */
  kubernetes?: Input<KubernetesAccess>;
  /** How to log in to the nodes. Default: `CKS_SSH_PRIVATE_KEY`, `CKS_SSH_PRIVATE_KEY_FILE` or the agent. */
  ssh?: Input<SshAccess>;
}

export interface Connection {
  /** A section of `cloudstack.ini`, `~/.cloudstack.ini` or CloudMonkey's `~/.cmk/config`. */
  profile?: Input<string>;
  /** Reads other variables: with `"PROD"`, `PROD_API_URL` or `PROD_CLOUDSTACK_API_URL`, and so on. */
  envPrefix?: Input<string>;
  /** The API's URL, which usually ends in `/client/api`. */
  apiUrl?: Input<string>;
  /** Needs `apiUrl` and `secretKey`. Kept encrypted in state; keys from the environment are not kept at all. */
  apiKey?: Input<string>;
  /** The secret key of `apiKey`. Kept encrypted in state. */
  secretKey?: Input<string>;
  /** The certificates to trust for CloudStack, as PEM or a file's path. */
  ca?: Input<string>;
  /** Turns off TLS verification for CloudStack, with a warning on every run. Prefer `ca`. */
  insecure?: Input<boolean>;
  /** The version of a CloudStack that hides it, such as `"4.22.0"`. Default: the oldest that its API fits. */
  release?: Input<string>;
}

export interface KubernetesAccess {
  /** The API server's URL. */
  server?: Input<string>;
  /** An `http`, `https` or `socks5` proxy. Default: `HTTPS_PROXY`. Always secret. */
  proxyUrl?: Input<string>;
  /** The name to expect in the API server's certificate. `"kubernetes"` is always in it. */
  tlsServerName?: Input<string>;
  /**
   * The text of a kubeconfig for this cluster, with a client certificate or a token, in place of CloudStack's copy.
   * Default: the file named by `CKS_KUBECONFIG_FILE`, if it has this cluster. Always secret.
   */
  kubeconfig?: Input<string>;
}

export interface SshAccess {
  /** The user on the nodes. Default `"cloud"`. */
  user?: Input<string>;
  /** The private half of the cluster's key pair, in OpenSSH or PEM form. Always secret. */
  privateKey?: Input<string>;
  /** The passphrase of an encrypted key. Default: `CKS_SSH_PASSPHRASE`. Always secret. */
  passphrase?: Input<string>;
  /** A known_hosts file's text or path. Default: each VM's key is pinned in state when it is first seen. */
  knownHosts?: Input<string>;
  /** A jump host, as `[user@]host[:port]`. The provider offers the jump host the same keys. */
  bastion?: Input<string>;
}

/** The control nodes, the etcd nodes, or one pool of workers. */
export interface PoolSpec {
  /** The service offering, by name or id. Changing it resizes the nodes by `rollout.method`. */
  offering: Input<string>;
  /**
   * The number of nodes, without external nodes. Only a pool of workers can change its size, and only a named pool may
   * have 0. If you leave it out, a new pool gets 1 node, and an existing pool keeps its size.
   */
  size?: Input<number>;
  /** Lets CKS's autoscaler set the number of workers, instead of `size`. Only for the base pool. */
  autoscaling?: Input<Autoscaling>;
  /** Labels for the pool's Nodes. They are put back when a Node loses them. Only for workers. */
  labels?: Input<Record<string, Input<string>>>;
  /** Taints for the pool's Nodes, which a new worker has before it takes any pod. Only for workers. */
  taints?: Input<Input<Taint>[]>;
  /** Workers to remove, by name or id. If `size` stays the same, they are replaced. A worker may already be gone. */
  remove?: Input<Input<string>[]>;
  /** What happens to a node that is down. `"start"`, the default, starts or reboots the node. `"none"` only warns. */
  repair?: Input<"start" | "none">;
  /** The nodes' template, by name or id. CloudStack 4.21 and later. Creation only. */
  template?: Input<string>;
  /** Affinity groups, by name or id. CloudStack 4.23 and later. Creation only. */
  affinityGroups?: Input<Input<string>[]>;
  /** How changes of offering and size are carried out. */
  rollout?: Input<Rollout>;
}

export interface Taint {
  /** Such as `"example.com/dedicated"`. */
  key: Input<string>;
  /** What a toleration must match. */
  value?: Input<string>;
  /** A new `NoExecute` taint drains the pods that do not tolerate it, within their disruption budgets. */
  effect: Input<"NoSchedule" | "PreferNoSchedule" | "NoExecute">;
}

export interface Autoscaling {
  /** The fewest workers, at least 1. */
  min: Input<number>;
  /** The most workers, above `min`. */
  max: Input<number>;
}

export interface Rollout {
  /**
   * How the offering is changed.
   * - `"auto"` (default): `live` where the node allows it and an SSH key is set, else `restart`. A node that
   *   CloudStack will not grow while it runs is restarted, where the preview says so.
   * - `"live"`: grow each running VM, and update its guest and kubelet over SSH. No pod moves.
   * - `"restart"`: drain, stop, scale and start each node. Needs no SSH.
   * - `"server"`: CKS grows the whole running pool and records the offering; then each guest is updated.
   * - `"offline"`: stop the cluster, scale it and start it.
   */
  method?: Input<"auto" | "live" | "restart" | "server" | "offline">;
  /** A number of even batches, or their sizes, such as `[1, "50%", "100%"]`. The last entry always takes all that is left. */
  batches?: Input<number | Input<Amount>[]>;
  /** Stops after this batch, counted from 1, with `status: "paused"`. Raise or remove it to go on. */
  pauseAfterBatch?: Input<number>;
  /**
   * How many workers may be out of service at once. Down workers count, and each spare allows one more.
   * A percentage is rounded down. 0 needs `maxSurge`. Default 1.
   */
  maxUnavailable?: Input<Amount>;
  /**
   * How many spare workers a roll adds, and removes at its end. With `maxUnavailable: 0`, the pool keeps its full
   * capacity. A percentage is rounded up. Default 0.
   */
  maxSurge?: Input<Amount>;
  /** What the preview does when a pod will fit on no node after the change. Default `"warn"`. */
  onUnschedulable?: Input<"warn" | "refuse">;
  /** Which pods a drain may evict. The defaults are kubectl's. */
  drain?: Input<Drain>;
  /** What moves a node's data away before it is drained, in order. */
  evacuate?: Input<Input<Evacuation>[]>;
  /** Allows the provider to detach and destroy a worker that will not start. CloudStack 4.21 and later. */
  detachDeadNodes?: Input<boolean>;
  /** How long each kind of wait may take. */
  timeouts?: Input<Timeouts>;
}

export interface Drain {
  /** Allows the eviction of pods with an `emptyDir` volume. That data is lost. Default false. */
  deleteEmptyDirData?: Input<boolean>;
  /** Allows the eviction of pods that no controller will bring back. Default false. */
  deleteUnmanagedPods?: Input<boolean>;
  /** Allows the removal of a worker that has the only copy of a bound volume. That data is lost. Default false. */
  deleteLocalVolumes?: Input<boolean>;
  /** Waits for a disruption budget that allows no eviction, instead of refusing the plan. Default false. */
  waitForBudgets?: Input<boolean>;
  /** How long each pod gets to end. Default: the pod's own setting. */
  gracePeriod?: Input<Duration>;
}

export type Evacuation =
  | {
      /** Moves every shard off the node's OpenSearch pods. */
      opensearch: Input<OpenSearchEvacuation>;
    }
  | {
      /** A program and its arguments, run without a shell until it exits 0. See docs/tasks/evacuate.md for its variables. */
      command: Input<Input<string>[]>;
    };

export interface OpenSearchEvacuation {
  /** OpenSearch's REST address, as seen from where `pulumi` runs. */
  url: Input<string>;
  /** The namespace of its pods. */
  namespace: Input<string>;
  /** A label selector for its pods, such as `"app=opensearch"`. */
  selector: Input<string>;
  /** The user for basic authentication. */
  username?: Input<string>;
  /** The password of `username`. Always secret. */
  password?: Input<string>;
  /** The certificates to trust, as PEM or a file's path. */
  ca?: Input<string>;
}

export interface Timeouts {
  /** How long one CloudStack job may take, including the cluster's creation. Default `"1h15m"`. */
  job?: Input<Duration>;
  /** How long one node's drain may take. Default `"15m"`. */
  drain?: Input<Duration>;
  /** How long a node may take to become Ready with its new capacity. Default `"10m"`. */
  ready?: Input<Duration>;
  /** How long to wait for the cluster to leave Alert, or for another stack's lock. Default `"10m"`. */
  recover?: Input<Duration>;
  /** How long each wait of a node's evacuation may take. Default `"2h"`. */
  evacuate?: Input<Duration>;
  /** How long to wait for an evicted pod's replacement to become Ready. The run then warns and continues. Default `"5m"`. */
  settle?: Input<Duration>;
  /** How long to wait for the evicted pods' volumes to detach. The run then warns and continues. Default `"2m"`. */
  detach?: Input<Duration>;
}
