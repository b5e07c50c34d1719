export type * from "./args";
export { Cluster } from "./cluster";
export type { ClusterArgs, Cni, InitialWorkers, Registry } from "./cluster";
export { NodePool } from "./node-pool";
export type { NodePoolArgs } from "./node-pool";
export type * from "./outputs";
