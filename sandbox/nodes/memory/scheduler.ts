import { controllerOf, isFinished, type KubeNode, type Pod } from "../kubernetes/objects";
import { parseQuantity } from "../kubernetes/quantities";
import type { Store } from "../kubernetes/store";
import type { Pace } from "../pace";
import type { Registry } from "./registry";
import { admits, tolerationFor } from "./taints";
import type { WorkQueue } from "./work-queue";

interface Amounts {
  milliCpus: number;
  bytes: number;
  pods: number;
}

/** What is on a node, kept up as pods come and go so that placing one never walks over the others. */
interface Load extends Amounts {
  byOwner: Map<string | undefined, number>;
}

interface Candidate {
  node: KubeNode;
  load: Load;
  room: Amounts;
}

function amounts(resources: { cpu?: string; memory?: string } | undefined, pods: number): Amounts {
  return { milliCpus: Math.round(parseQuantity(resources?.cpu) * 1000), bytes: parseQuantity(resources?.memory), pods };
}

function requestsOf(pod: Pod): Amounts {
  const each = pod.spec.containers.map((container) => amounts(container.resources?.requests, 1));
  return each.reduce((a, b) => ({ milliCpus: a.milliCpus + b.milliCpus, bytes: a.bytes + b.bytes, pods: 1 }));
}

export class Scheduler {
  readonly #store: Store;
  readonly #loads = new Map<string, Load>();

  constructor(
    private readonly registry: Registry,
    queue: WorkQueue,
    private readonly pace: Pace,
  ) {
    this.#store = registry.store;
    const enqueue = (): void => queue.add("schedule", () => this.#schedule());
    this.#store.on("nodes", enqueue);
    this.#store.on("pods", ({ object, before, gone }) => {
      if (before) this.#count(before, -1);
      if (!gone) this.#count(object, 1);
      if (!before || gone || isFinished(object)) enqueue();
    });
  }

  #loadOf(node: string): Load {
    const load = this.#loads.get(node) ?? { milliCpus: 0, bytes: 0, pods: 0, byOwner: new Map() };
    this.#loads.set(node, load);
    return load;
  }

  #count(pod: Pod, sign: 1 | -1): void {
    if (pod.spec.nodeName === undefined || isFinished(pod)) return;
    const [load, requests, owner] = [this.#loadOf(pod.spec.nodeName), requestsOf(pod), controllerOf(pod)?.uid];
    load.milliCpus += sign * requests.milliCpus;
    load.bytes += sign * requests.bytes;
    load.pods += sign;
    load.byOwner.set(owner, (load.byOwner.get(owner) ?? 0) + sign);
  }

  #schedule(): void {
    const waiting = this.#store.podsOn("");
    if (waiting.length === 0) return;
    const candidates = this.#store.list("nodes").map((node) => {
      const { allocatable } = node.status;
      return { node, load: this.#loadOf(node.metadata.name), room: amounts(allocatable, Number(allocatable?.pods)) };
    });
    for (const pod of waiting) {
      const node = bestNode(pod, candidates);
      if (node) this.#bind(pod, node);
      else if (!pod.status.conditions) this.#markUnschedulable(pod, candidates.length);
    }
  }

  #bind(pod: Pod, node: KubeNode): void {
    const conditions = [{ type: "PodScheduled", status: "True" as const, lastTransitionTime: this.pace.timestamp() }];
    const spec = { ...pod.spec, nodeName: node.metadata.name };
    this.registry.update("pods", { ...pod, spec, status: { ...pod.status, conditions } });
  }

  #markUnschedulable(pod: Pod, nodes: number): void {
    const condition = {
      type: "PodScheduled",
      status: "False" as const,
      reason: "Unschedulable",
      message: `0/${nodes} nodes are available.`,
      lastTransitionTime: this.pace.timestamp(),
    };
    this.registry.update("pods", { ...pod, status: { ...pod.status, conditions: [condition] } });
  }
}

/** Of the nodes that fit: fewest taints against it, then fewest of its siblings, then the emptiest. */
function bestNode(pod: Pod, candidates: Candidate[]): KubeNode | undefined {
  const [needs, owner] = [requestsOf(pod), controllerOf(pod)?.uid];
  let best: KubeNode | undefined;
  let lowest = Infinity;
  for (const { node, load, room } of candidates) {
    const cpu = (load.milliCpus + needs.milliCpus) / room.milliCpus;
    const memory = (load.bytes + needs.bytes) / room.bytes;
    const pods = (load.pods + 1) / room.pods;
    const fits = (needs.milliCpus === 0 || cpu <= 1) && (needs.bytes === 0 || memory <= 1) && pods <= 1;
    if (!fits || !admits(node, pod.spec)) continue;
    const against = node.spec.taints?.filter((taint) => !tolerationFor(pod.spec, taint)).length ?? 0;
    const cost = against * 1000 + (load.byOwner.get(owner) ?? 0) + ((cpu || 0) + (memory || 0) + pods) / 4;
    if (cost < lowest) [best, lowest] = [node, cost];
  }
  return best;
}
