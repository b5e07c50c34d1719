import type { Cloud } from "../cloudstack/cloud";
import type { Clock } from "../io/clock";
import type { Kubernetes } from "../kubernetes/client";

/** Where one cluster is read from. */
export interface Sources {
  cloud: Cloud;
  clock: Clock;
  /** Rejects while the cluster has no kubeconfig. */
  kubernetes(): Promise<Kubernetes>;
}
