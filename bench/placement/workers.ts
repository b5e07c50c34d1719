/** The VMs and Nodes of the cluster on which one case after another is played. */
import type * as k8s from "@kubernetes/client-node" with { "resolution-mode": "import" };
import type { ServedSandbox, VmView } from "../../sandbox";
import { type Api, NAMESPACE } from "../real/api";
import { USUAL_OFFERING } from "./cases";
import { DISK, GPU, RACK, type Worker } from "./constraints";

const isKubernetesOwn = ({ key }: k8s.V1Taint): boolean => key.startsWith("node.kubernetes.io/");

export class Workers {
  #podLimit = 110;
  #traits = new Map<string, Worker>();

  constructor(
    private readonly sandbox: ServedSandbox,
    private readonly clusterId: string,
    private readonly api: Api,
  ) {}

  /** Oldest first. */
  get all(): VmView[] {
    return this.sandbox.operator.cluster(this.clusterId).workers;
  }

  /** So many workers on the usual offering. Gives their Nodes' names. */
  async reset(count: number): Promise<string[]> {
    const changed = this.all.filter(({ offering }) => offering !== USUAL_OFFERING);
    await Promise.all(changed.map((vm) => this.restart(vm, USUAL_OFFERING)));
    for (const vm of this.all.slice(count)) await this.remove(vm);
    if (this.all.length < count) await this.grow(count);
    return this.all.map(({ nodeName }) => nodeName);
  }

  async equip(workers: Worker[], podLimit: number): Promise<void> {
    [this.#traits, this.#podLimit] = [new Map(workers.map((worker) => [worker.alias, worker])), podLimit];
    await Promise.all(this.all.map((vm) => this.open(vm)));
  }

  /** Gives the Node its labels, taints and resources, and lets pods onto it. */
  async open({ nodeName }: VmView): Promise<void> {
    const { labels, taints = [], gpus } = this.#traits.get(nodeName) ?? {};
    const path = `/api/v1/nodes/${nodeName}`;
    const amounts = { pods: String(this.#podLimit), [GPU]: gpus ? String(gpus) : null };
    await this.api.call("PATCH", `${path}/status`, { status: { capacity: amounts, allocatable: amounts } });
    await this.api.call("PATCH", path, {
      metadata: { labels: { [RACK]: null, [DISK]: null, ...labels } },
      spec: { unschedulable: false, taints },
    });
    await this.#await(nodeName, "take pods", ({ spec }) => !spec?.taints?.some(isKubernetesOwn));
  }

  async taint({ nodeName }: VmView, taint: k8s.V1Taint): Promise<void> {
    const taints = [...(this.#traits.get(nodeName)?.taints ?? []), taint];
    await this.api.call("PATCH", `/api/v1/nodes/${nodeName}`, { spec: { taints } });
  }

  async restart({ id, nodeName }: VmView, offering: string): Promise<void> {
    const { operator } = this.sandbox;
    const boot = (await this.#node(nodeName)).status?.nodeInfo?.bootID;
    await operator.stopVm(id);
    await operator.call("scaleVirtualMachine", { id, serviceofferingid: operator.idOf("offerings", offering) });
    await operator.startVm(id);
    await this.#await(nodeName, "come back", ({ status }) => status?.nodeInfo?.bootID !== boot);
  }

  /** Gives the new workers, which have no labels, taints or devices of ours. */
  async grow(size: number): Promise<VmView[]> {
    const before = this.all.length;
    await this.#scale({ size });
    return this.all.slice(before);
  }

  async remove({ id, nodeName }: VmView): Promise<void> {
    await this.#scale({ nodeids: id });
    // Kubernetes collects the DaemonSets' pods too, but only after a minute.
    for (const namespace of ["kube-system", NAMESPACE]) {
      const query = `fieldSelector=spec.nodeName=${nodeName}&gracePeriodSeconds=0`;
      await this.api.call("DELETE", `/api/v1/namespaces/${namespace}/pods?${query}`);
    }
  }

  /** A call that names no offering would try to move the oldest worker back to the recorded one. */
  async #scale(change: { size: number } | { nodeids: string }): Promise<void> {
    const { operator } = this.sandbox;
    await operator.call("scaleKubernetesCluster", {
      id: this.clusterId,
      "nodeofferings[0].node": "control",
      "nodeofferings[0].offering": operator.idOf("offerings", USUAL_OFFERING),
      ...change,
    });
  }

  #node(name: string): Promise<k8s.V1Node> {
    return this.api.call("GET", `/api/v1/nodes/${name}`);
  }

  #await(name: string, what: string, holds: (node: k8s.V1Node) => boolean): Promise<void> {
    return this.api.until(`${name} to ${what}`, async () => holds(await this.#node(name)));
  }
}
