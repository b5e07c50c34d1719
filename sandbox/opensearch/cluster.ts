export const EXCLUDED = "cluster.routing.allocation.exclude._name";

/** A node's data is on its machine, so a pod that comes back on another one is a new, empty node of the same name. */
export interface SearchNode {
  name: string;
  machine: string;
}

export interface Copy {
  index: string;
  shard: number;
  primary: boolean;
  /** Where its data is, whether or not that node runs. */
  on?: SearchNode;
  /** A move, or the building of a replica. */
  arriving?: { at: SearchNode; by: number };
}

export interface ClusterOptions {
  /** How long a shard takes to move. */
  moveMs: number;
  /** Where none is, the managers are taken to run elsewhere. */
  isManagerEligible(name: string): boolean;
}

const isSame = (a: SearchNode, b: SearchNode | undefined): boolean => a.name === b?.name && a.machine === b.machine;

/** Membership, settings and the placement of shards. */
export class SearchState {
  readonly settings: Record<"persistent" | "transient", Record<string, string>> = { persistent: {}, transient: {} };
  readonly copies: Copy[] = [];
  /** Shards that had no copy in service at some time, as `index/shard`. */
  readonly everLost = new Set<string>();
  nodes: SearchNode[] = [];
  #voters: string[] = [];

  constructor(readonly options: ClusterOptions) {}

  get excluded(): string[] {
    const list = this.settings.transient[EXCLUDED] ?? this.settings.persistent[EXCLUDED] ?? "";
    return list.split(",").flatMap((name) => name.trim() || []);
  }

  get hasQuorum(): boolean {
    if (this.#voters.length === 0) return true;
    return this.nodes.filter(({ name }) => this.#voters.includes(name)).length * 2 > this.#voters.length;
  }

  get health(): "green" | "yellow" | "red" {
    const missing = this.copies.filter((copy) => !this.isServed(copy));
    return missing.length === 0 ? "green" : missing.some(({ primary }) => primary) ? "red" : "yellow";
  }

  isServed({ on }: Copy): boolean {
    return this.nodes.some((node) => isSame(node, on));
  }

  addIndex(index: string, shards: number, replicas: number): void {
    for (let shard = 0; shard < shards; shard++) {
      for (let replica = 0; replica <= replicas; replica++) {
        const copy: Copy = { index, shard, primary: replica === 0 };
        copy.on = this.#placeFor(copy);
        this.copies.push(copy);
      }
    }
  }

  /** Takes in who is alive at `now`, and does what a cluster manager would. */
  advance(nodes: SearchNode[], now: number): void {
    this.nodes = nodes;
    const eligible = nodes.map(({ name }) => name).filter((name) => this.options.isManagerEligible(name));
    // The voting configuration follows the members, but never shrinks below three.
    if (this.#voters.length === 0 || (this.hasQuorum && eligible.length >= 3)) this.#voters = eligible;
    for (const copy of this.copies) this.#settle(copy, now);
    for (const copy of this.hasQuorum ? this.copies : []) {
      const at = this.#needsPlace(copy) ? this.#placeFor(copy) : undefined;
      if (at) copy.arriving = { at, by: now + this.options.moveMs };
    }
  }

  #twinsOf(copy: Copy): Copy[] {
    return this.copies.filter((other) => other !== copy && other.index === copy.index && other.shard === copy.shard);
  }

  #settle(copy: Copy, now: number): void {
    const source = [copy, ...this.#twinsOf(copy)].find((candidate) => this.isServed(candidate));
    if (source === undefined) this.everLost.add(`${copy.index}/${copy.shard}`);
    else if (copy.primary) [copy.primary, source.primary] = [false, true];
    const { arriving } = copy;
    if (arriving === undefined) return;
    const broken = source === undefined || !this.nodes.some((node) => isSame(node, arriving.at));
    if (!broken && now >= arriving.by) copy.on = arriving.at;
    if (broken || now >= arriving.by) copy.arriving = undefined;
  }

  #needsPlace(copy: Copy): boolean {
    if (copy.arriving) return false;
    if (this.isServed(copy)) return this.excluded.includes(copy.on?.name ?? "") || this.#isCrowded(copy);
    return this.#twinsOf(copy).some((twin) => this.isServed(twin));
  }

  /** Rebalancing is what brings shards back to a node whose exclusion is gone. */
  #isCrowded(copy: Copy): boolean {
    const emptiest = this.#placeFor(copy);
    return copy.on !== undefined && emptiest !== undefined && this.#load(copy.on) - this.#load(emptiest) > 1;
  }

  #load(node: SearchNode): number {
    return this.copies.filter(({ on, arriving }) => isSame(node, arriving?.at ?? on)).length;
  }

  #placeFor(copy: Copy): SearchNode | undefined {
    const free = this.nodes.filter((node) => !isSame(node, copy.on) && this.refusalBy(node, copy) === undefined);
    return free.sort((a, b) => this.#load(a) - this.#load(b))[0];
  }

  refusalBy(node: SearchNode, copy: Copy): { decider: string; explanation: string } | undefined {
    if (this.excluded.includes(node.name)) {
      const filter = `[_name:"${this.excluded.join(" OR ")}"]`;
      const explanation = `node matches cluster setting [cluster.routing.allocation.exclude] filters ${filter}`;
      return { decider: "filter", explanation };
    }
    return this.#twinsOf(copy).some(({ on, arriving }) => isSame(node, on) || isSame(node, arriving?.at))
      ? { decider: "same_shard", explanation: "a copy of this shard is already allocated to this node" }
      : undefined;
  }
}
