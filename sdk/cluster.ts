import { createRequire } from "node:module";
import * as pulumi from "@pulumi/pulumi";
import { poolIdFor } from "../provider/model/pools";
import type { Access, PoolSpec } from "./args";
import { DynamicResource, NodeGroup } from "./dynamic-resource";
import { accessOf, links, refuse } from "./links";

export interface ClusterArgs extends Access {
  /** Default: the resource's name and a suffix that is stable for its URN. Creation only. */
  name?: pulumi.Input<string>;
  /** Creation only. A token that identifies the cluster is added to it. */
  description?: pulumi.Input<string>;
  /** The zone, by name or id. Creation only. */
  zone: pulumi.Input<string>;
  /** Such as `"1.33.1"`, or a version's name or id. Raising it upgrades the cluster, by one minor version at most. */
  kubernetesVersion: pulumi.Input<string>;
  /** The name of the SSH key pair for the nodes. Without one they cannot be resized live. Creation only. */
  keypair?: pulumi.Input<string>;
  /** The network, by name or id. Default: CKS makes an isolated one, and deletes it with the cluster. Creation only. */
  network?: pulumi.Input<string>;
  /** The control nodes. */
  controlPlane: pulumi.Input<PoolSpec>;
  /** Dedicated etcd nodes. CloudStack 4.21 and later. They can only be added at creation. */
  etcd?: pulumi.Input<PoolSpec>;
  /** The base pool of workers. If you leave it out, a `NodePool` can manage those workers. */
  workers?: pulumi.Input<PoolSpec>;
  /** Named pools of workers, by name. Taking an entry out destroys its workers. */
  pools?: pulumi.Input<Record<string, pulumi.Input<PoolSpec>>>;
  /** The workers to start with when `workers` is left out. Default: one, on the control plane's offering. */
  initialWorkers?: pulumi.Input<InitialWorkers>;
  /** Whether the cluster's VMs run. Default `"running"`. */
  state?: pulumi.Input<"running" | "stopped">;
  /** Each node's root disk in GB, at least 8. Creation only. */
  rootDiskGb?: pulumi.Input<number>;
  /** For a zone with several, such as `"KVM"`. CloudStack 4.21 and later. Creation only. */
  hypervisor?: pulumi.Input<string>;
  /** Your own load balancer's address, for several control nodes on a shared network. Creation only. */
  loadBalancerAddress?: pulumi.Input<string>;
  /** The AS number of a dynamically routed network that CKS makes. CloudStack 4.21 and later. Creation only. */
  asNumber?: pulumi.Input<number>;
  /** Installs CloudStack's CSI driver. CloudStack 4.22 and later. Creation only. */
  csi?: pulumi.Input<boolean>;
  /** A registered CNI configuration. CloudStack 4.21 and later. Creation only. */
  cni?: pulumi.Input<Cni>;
  /** A private image registry, where the server's experimental features are on. Creation only. */
  registry?: pulumi.Input<Registry>;
  /** The name or id of an existing cluster to take over. The resource then stays with that cluster. The other arguments must describe it as it is. */
  adopt?: pulumi.Input<string>;
  /** Default true: to delete the cluster, set it to false and run `pulumi up` first. */
  deletionProtection?: pulumi.Input<boolean>;
}

export interface InitialWorkers {
  /** The service offering, by name or id. */
  offering: pulumi.Input<string>;
  /** Default 1. */
  size?: pulumi.Input<number>;
}

export interface Cni {
  /** By name or id. */
  configuration: pulumi.Input<string>;
  /** Values for the configuration's variables. Always secret. */
  details?: pulumi.Input<Record<string, pulumi.Input<string>>>;
}

export interface Registry {
  /** Such as `https://registry.example.com`. */
  url: pulumi.Input<string>;
  /** The user that the nodes log in as. */
  username: pulumi.Input<string>;
  /** Always secret. */
  password: pulumi.Input<string>;
}

/** Holds the outputs that must stay known while the Cluster is updated. */
class Kubeconfig extends DynamicResource {
  declare readonly kubeconfig: pulumi.Output<string>;
  declare readonly endpoint: pulumi.Output<string>;

  constructor(name: string, parent: Cluster, access: Access) {
    // The provider may put the real kubeconfig in this input's place, and it then stays secret.
    const args = {
      ...access,
      ssh: undefined,
      clusterId: parent.id,
      kubeconfig: pulumi.secret(""),
      endpoint: undefined,
    };
    super("kubeconfig", name, args, { parent, additionalSecretOutputs: ["kubeconfig"] });
  }
}

/** A CKS cluster. The pools declared in it share one plan. */
export class Cluster extends NodeGroup {
  /** The cluster's name in CloudStack. */
  declare readonly name: pulumi.Output<string>;
  /** The API server's URL. */
  readonly endpoint: pulumi.Output<string>;
  /** CloudStack's cluster-admin kubeconfig, or the one given in its place. It is secret, and stays known while nodes change. */
  readonly kubeconfig: pulumi.Output<string>;
  readonly #resourceName: string;
  #provider?: pulumi.ProviderResource;

  constructor(name: string, args: ClusterArgs, opts: pulumi.CustomResourceOptions = {}) {
    super("cluster", name, { name: undefined, ...args }, opts);
    this.#resourceName = name;
    const access = accessOf(args);
    ({ kubeconfig: this.kubeconfig, endpoint: this.endpoint } = new Kubeconfig(name, this, access));
    const named = Object.entries((isGiven(args.pools) && args.pools) || {});
    const pools: [string, unknown][] = [
      ...Object.entries({ control: args.controlPlane, etcd: args.etcd, worker: args.workers }),
      ...named.map(([key, pool]): [string, unknown] => [poolIdFor("worker", key), pool]),
    ];
    links.set(this, {
      name,
      access,
      id: this.id,
      urn: this.urn,
      state: pulumi.output(args.state).apply((state) => state ?? "running"),
      managers: new Map(pools.flatMap(([id, pool]) => (isGiven(pool) ? [[id, name]] : []))),
    });
  }

  /** A provider for `@pulumi/kubernetes` resources in this cluster. It is made when first used, and needs that package. */
  get provider(): pulumi.ProviderResource {
    return (this.#provider ??= new (kubernetesProvider(this))(
      this.#resourceName,
      { kubeconfig: this.kubeconfig },
      { parent: this },
    ));
  }
}

/** An Output may turn out to be undefined. The provider sees to those. */
function isGiven(pool: unknown): boolean {
  return pool !== undefined && !pulumi.Output.isInstance(pool) && !(pool instanceof Promise);
}

type ProviderClass = new (name: string, args: pulumi.Inputs, opts: pulumi.ResourceOptions) => pulumi.ProviderResource;

function kubernetesProvider(cluster: Cluster): ProviderClass {
  try {
    return (createRequire(`${process.cwd()}/`)("@pulumi/kubernetes") as { Provider: ProviderClass }).Provider;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw error;
    return refuse(
      "cluster.provider needs the package @pulumi/kubernetes: run `npm install @pulumi/kubernetes`.",
      cluster,
    );
  }
}
