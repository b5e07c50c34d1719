import { OpenSearch, type Shard } from "../evacuate/opensearch";
import { Mutex } from "../io/mutex";
import { readCertificates } from "../io/user-files";
import { CksError } from "../model/errors";
import type { Vm } from "../model/snapshot";
import type { OpenSearchHook } from "../model/spec";
import { count, messageOf } from "../model/text";
import { nodeName } from "../observe/roster";
import type { StepTask } from "./task";
import { NotYet, until } from "./wait";

// The exclusion list is read, changed and written whole, so parallel nodes must take turns.
const turns = new WeakMap<object, Mutex>();

/** One OpenSearch cluster, as an evacuation sees it. */
export class SearchCluster {
  readonly #client: OpenSearch;

  constructor(
    private readonly task: StepTask,
    private readonly hook: OpenSearchHook,
  ) {
    const { channel, env } = task.run;
    this.#client = new OpenSearch({ ...hook, ca: hook.ca && readCertificates(hook.ca, "opensearch.ca", env) }, channel);
  }

  /** Excludes the node's pods and waits until they hold no shard. `remember` stores an exclusion before it is set. */
  async empty(vm: Vm, remember: (name: string) => Promise<void>): Promise<string[]> {
    await this.awaitWhole();
    const names = await this.#podsOn(vm);
    if (names.length === 0) return names;
    await this.#awaitSpareManagers(vm, names);
    const excluded = await this.#client.excluded();
    // A name that is already there is someone else's to lift, unless an earlier run has remembered it.
    for (const name of names.filter((name) => !excluded.includes(name))) await remember(name);
    await this.#awaitEmpty(vm, names);
    return names;
  }

  /** Just before the node goes. */
  async confirmEmpty(vm: Vm, names: readonly string[]): Promise<void> {
    const late = (await this.#podsOn(vm)).filter((name) => !names.includes(name));
    if (late.length > 0)
      throw new CksError("CKS_EVACUATION_FAILED", `${late.join(", ")} came to ${vm.name} after it was emptied.`);
    if (names.length > 0) await this.#awaitEmpty(vm, names);
    await this.awaitWhole();
  }

  lift(names: readonly string[]): Promise<void> {
    return this.#setExcluded(names, false);
  }

  async isWhole(): Promise<boolean> {
    return (await this.#client.health()) !== "red";
  }

  /** Every primary shard is in service. */
  async awaitWhole(): Promise<void> {
    const onTimeout = (waited: string, detail: string): CksError =>
      new CksError("CKS_EVACUATION_FAILED", `OpenSearch at ${this.hook.url} is not healthy after ${waited}: ${detail}`);
    const wait = {
      what: "OpenSearch to be healthy",
      timeoutMs: this.task.timeouts.evacuate,
      interruptible: true,
      onTimeout,
    };
    await until(this.task, wait, async () => (await this.isWhole()) || new NotYet("it is red"));
  }

  /** An OpenSearch node bears its pod's name, not its Kubernetes node's. */
  async #podsOn(vm: Vm): Promise<string[]> {
    const { namespace, selector } = this.hook;
    const all = await (await this.task.run.sources.kubernetes()).pods({ namespace, labelSelector: selector });
    if (all.length === 0)
      throw new CksError(
        "CKS_EVACUATION_FAILED",
        `No pod in ${namespace} matches ${selector}, so every node would pass for empty. Correct opensearch.selector.`,
      );
    return all.filter((pod) => pod.node === nodeName(vm) && !pod.finished && !pod.terminating).map((pod) => pod.name);
  }

  async #awaitSpareManagers(vm: Vm, names: readonly string[]): Promise<void> {
    const { emptying } = this.task.run;
    const onTimeout = (waited: string, detail: string): CksError =>
      new CksError(
        "CKS_EVACUATION_FAILED",
        `${vm.name} cannot be emptied, and that has not changed in ${waited}: ${detail}.`,
      );
    await until(
      this.task,
      { what: "OpenSearch to spare the node", timeoutMs: this.task.timeouts.ready, interruptible: true, onTimeout },
      async () => {
        const nodes = await this.#client.nodes();
        const unknown = names.filter((name) => !nodes.some((node) => node.name === name));
        if (unknown.length > 0) return new NotYet(`OpenSearch has no node named ${unknown.join(", ")}`);
        const managers = nodes.filter((node) => node.managerEligible).map((node) => node.name);
        const staying = managers.filter(
          (name) => !names.includes(name) && ![...emptying.values()].flat().includes(name),
        );
        if (managers.some((name) => names.includes(name)) && staying.length * 2 <= managers.length)
          return new NotYet(
            `only ${staying.length} of ${count(managers.length, "manager-eligible node")} would be left, which is no quorum`,
          );
        emptying.set(vm.id, [...(emptying.get(vm.id) ?? []), ...names]);
        return true;
      },
    );
  }

  async #awaitEmpty(vm: Vm, names: readonly string[]): Promise<void> {
    let stuck: Shard | undefined;
    const late = new CksError("CKS_EVACUATION_FAILED");
    const onTimeout = (waited: string, detail: string): CksError =>
      late.add(`OpenSearch on ${vm.name} is not empty after ${waited}: ${detail}.`);
    try {
      await until(
        this.task,
        {
          what: `${names.join(", ")} to hold no shard`,
          timeoutMs: this.task.timeouts.evacuate,
          interruptible: true,
          onTimeout,
        },
        async () => {
          // Every time, since a full restart of OpenSearch forgets a transient setting.
          await this.#setExcluded(names, true);
          const shards = await this.#client.shardsOn(names);
          [stuck] = shards;
          return shards.length === 0 || new NotYet(`${count(shards.length, "shard")} left`);
        },
      );
    } catch (error) {
      if (error === late && stuck)
        late.add(`Shard ${stuck.shard} of ${stuck.index}: ${await this.#client.whyStuck(stuck).catch(messageOf)}`);
      throw error;
    }
  }

  #setExcluded(names: readonly string[], excluded: boolean): Promise<void> {
    const mutex = turns.get(this.task.run) ?? new Mutex();
    turns.set(this.task.run, mutex);
    return mutex.run(this.hook.url, () => this.#client.setExcluded(names, excluded));
  }
}
