import { isReady, readyCondition, type Condition, type KubeNode } from "../kubernetes/objects";
import type { Store } from "../kubernetes/store";
import type { Cancel, Pace } from "../pace";
import type { Registry } from "./registry";
import { UNREACHABLE, UNSCHEDULABLE } from "./taints";
import type { WorkQueue } from "./work-queue";

/** The node controller: notices a silent kubelet after a while, and keeps the taints that mirror a Node's state. */
export class NodeLifecycle {
  readonly #store: Store;
  readonly #silent = new Map<string, Cancel | undefined>();
  #running = false;

  constructor(
    private readonly registry: Registry,
    queue: WorkQueue,
    private readonly pace: Pace,
    private readonly lingerMs: () => number,
  ) {
    this.#store = registry.store;
    this.#store.on("nodes", ({ object: { metadata } }) => {
      queue.add(`taints ${metadata.name}`, () => this.#keepTaints(metadata.name));
    });
  }

  heartbeat(name: string, beating: boolean): void {
    this.#silent.get(name)?.();
    if (beating) this.#silent.delete(name);
    else this.#silent.set(name, this.#running ? this.pace.after(this.lingerMs(), () => this.#lose(name)) : undefined);
  }

  /** A controller that comes back gives every Node its whole grace period again. */
  setRunning(running: boolean): void {
    if (running === this.#running) return;
    this.#running = running;
    for (const name of this.#silent.keys()) this.heartbeat(name, false);
  }

  #lose(name: string): void {
    this.#silent.delete(name);
    const node = this.#store.get("nodes", { name });
    if (!node || !isReady(node)) return;
    const lastTransitionTime = this.pace.timestamp();
    const unknown = {
      reason: "NodeStatusUnknown",
      message: "Kubelet stopped posting node status.",
      lastTransitionTime,
    };
    const conditions = node.status.conditions?.map((old): Condition => ({ ...old, status: "Unknown", ...unknown }));
    this.registry.update("nodes", { ...node, status: { ...node.status, conditions } });
    for (const pod of this.#store.podsOn(name).filter(isReady)) {
      const conditions = pod.status.conditions?.map((old): Condition => {
        return old.type === "Ready" ? { ...old, status: "False", lastTransitionTime } : old;
      });
      this.registry.update("pods", { ...pod, status: { ...pod.status, conditions } });
    }
  }

  #keepTaints(name: string): void {
    const node = this.#store.get("nodes", { name });
    if (!node) return;
    const wanted = taintsDueTo(node);
    const kept = (node.spec.taints ?? []).filter(
      ({ key }) => ![UNREACHABLE, UNSCHEDULABLE].includes(key) || wanted.some((taint) => taint.key === key),
    );
    const added = wanted
      .filter(({ key, effect }) => !kept.some((taint) => taint.key === key && taint.effect === effect))
      .map((taint) => ({ ...taint, timeAdded: this.pace.timestamp() }));
    this.registry.update("nodes", { ...node, spec: { ...node.spec, taints: [...kept, ...added] } });
  }
}

function taintsDueTo(node: KubeNode): { key: string; effect: string }[] {
  const effects = readyCondition(node)?.status === "Unknown" ? ["NoSchedule", "NoExecute"] : [];
  const taints = effects.map((effect) => ({ key: UNREACHABLE, effect }));
  return node.spec.unschedulable ? [...taints, { key: UNSCHEDULABLE, effect: "NoSchedule" }] : taints;
}
