/** A cluster as a list of steps would leave it. The planner appends to one, and every forecast reads one. */
import { isOwnStack } from "../model/marks";
import { BASE_POOL, type PoolId, type Role } from "../model/pools";
import type { Member, Offering, Quota, Recorded, Snapshot } from "../model/snapshot";
import { type Pool, poolOf, type Spec } from "../model/spec";
import type { Pod, Volume } from "../model/workloads";
import { cksWorkers, isBusy, isStopped, nodeName, poolIdOf, recordedOffering } from "../rules/cluster-state";
import { foldersOf, mustLeave } from "../rules/drains";
import { groupBy } from "../rules/groups";
import { isEmpty, isOfNamedPool } from "../rules/labelling";
import { IS_CHANGED, progressOf } from "../rules/progress";
import { type ScaleView, sizeEntry } from "../rules/record";
import { LocalVolumes } from "../rules/volumes";
import type { NodeState, Trait } from "../steps/descriptor";
import { descriptorOf, has } from "../steps/kinds";
import { type GrowStep, type NodeRef, nodesOf, type Step, upkeepIn } from "../steps/step";

/** A node as it will be once the steps so far have run. */
export interface Planned extends NodeState {
  ref: NodeRef;
  pool: PoolId;
  role: Role;
  external: boolean;
  offering: Offering;
  hypervisor?: string;
  scalable: boolean;
  /** Its root disk, where that is known. */
  diskGb?: number;
  /** It is new, and takes no pods until it is on its pool's offering. */
  joining?: boolean;
  /** A step so far has given it its pool's labels and taints. */
  labelled?: boolean;
  /** As observed. Absent for a node that the plan adds. */
  member?: Member;
}

/** A step, with what there is to know of the moments before and after it. */
export interface Entry {
  step: Step;
  /** The nodes that it names, as it finds them. For a step that sets the autoscaler's bounds, these are all nodes. */
  nodes: readonly Planned[];
  /** The same nodes as it leaves them, without those that it destroys. */
  after: readonly Planned[];
  recorded: Recorded;
  /** The step drains a worker while no other could take its pods. */
  noOtherWorker: boolean;
}

export type Usage = Required<Omit<Quota, "owner">>;
const NO_USAGE: Usage = { vms: 0, cpus: 0, memoryMb: 0, volumes: 0, storageGb: 0 };
/** What CKS gives a node unless the cluster was created with more. */
export const DEFAULT_DISK_GB = 8;

export const isCordoned = ({ member }: Planned): boolean => member?.node?.cordon === "theirs";
export const isAiling = ({ down, unready = false }: Planned): boolean => down || unready;
export const takesPods = (node: Planned): boolean =>
  node.role === "worker" && !isCordoned(node) && node.progress !== "hot-plugged";

/** A killed run may not have got as far as holding its new worker, which then lacks its pool's label. */
export function isNeverOpened({ member, pool }: Planned): boolean {
  const node = member?.node;
  return (
    node !== undefined && (node.joining || (member?.role === "worker" && pool !== BASE_POOL && !isOfNamedPool(node)))
  );
}

export const refKey = ({ vmId, name }: NodeRef): string => vmId ?? name;

/** A forecast needs nothing of the cloud's network or limits. */
export type Observed = Omit<Snapshot, "network" | "jobRunning"> & Partial<Pick<Snapshot, "network">>;

export class Projection {
  readonly entries: Entry[] = [];
  readonly steps: Step[] = [];
  /** Oldest first. */
  readonly nodes = new Set<Planned>();
  /** The same nodes, before the first step. */
  readonly before: readonly Planned[];
  readonly volumes: LocalVolumes;
  readonly recorded: Recorded;
  /** The most that the steps ever use beyond today. */
  readonly peak = { ...NO_USAGE };
  /** The cluster is off or has just been started, so a Node that is not Ready means nothing yet. */
  readonly booting: boolean;
  stopped: boolean;
  /** The most CKS-made workers that a creation or a growth leaves the cluster with. */
  grownTo = 0;
  readonly #usage = { ...NO_USAGE };
  readonly #podsByNode: Map<string | undefined, Pod[]>;
  readonly #byKey = new Map<string, Planned>();
  readonly #byPool = new Map<PoolId, Set<Planned>>();
  readonly #destroyed = new Set<string>();
  readonly #added = new Map<PoolId, { all: number; spares: number }>();
  readonly #traits = new Set<Trait>();

  constructor(
    readonly snapshot: Observed,
    readonly spec: Spec,
  ) {
    this.stopped = isStopped(snapshot);
    this.booting = this.stopped || isOwnStack(snapshot.marks.offline, spec.holder);
    this.recorded = { ...snapshot.cluster.recorded };
    for (const member of snapshot.members) this.#enter(this.#asObserved(member));
    this.before = [...this.nodes].map((node) => ({ ...node }));
    this.#podsByNode = groupBy(snapshot.pods.filter(mustLeave), ({ node }) => node);
    this.volumes = new LocalVolumes(snapshot.volumes, snapshot);
  }

  /** Plays one more step. Gives the nodes that it names. */
  append(step: Step): Planned[] {
    const recorded = { ...this.recorded };
    if (has("adds")(step)) this.#grow(step);
    const nodes = nodesOf(step).flatMap((ref) => this.#byKey.get(refKey(ref)) ?? []);
    const found = (has("setsBounds")(step) ? [...this.nodes] : nodes).map((node) => ({ ...node }));
    const noOtherWorker = nodes[0] !== undefined && has("drains")(step) && this.isLastOpenWorker(nodes[0]);
    for (const node of nodes) this.#changeNode(node, step);
    this.#changeCluster(step);
    const after = nodes.filter((node) => this.nodes.has(node)).map((node) => ({ ...node }));
    this.steps.push(step);
    this.entries.push({ step, nodes: found, after, recorded, noOtherWorker });
    for (const trait of descriptorOf(step).traits) this.#traits.add(trait);
    return nodes;
  }

  /** Whether a step so far has any of the traits. */
  has(...traits: Trait[]): boolean {
    return traits.some((trait) => this.#traits.has(trait));
  }

  /** The CKS-made nodes of a pool, oldest first. */
  pool(id: PoolId): Planned[] {
    return [...(this.#byPool.get(id) ?? [])];
  }

  sizeOf(id: PoolId): number {
    return this.#byPool.get(id)?.size ?? 0;
  }

  /** Makes the oldest worker the base pool's. */
  moveToBasePool(node: Planned): void {
    this.#byPool.get(node.pool)?.delete(node);
    node.pool = BASE_POOL;
    this.#byPool.set(
      BASE_POOL,
      new Set([...this.nodes].filter(({ pool, external }) => pool === BASE_POOL && !external)),
    );
  }

  /** An offering that a step may move a node to. */
  offering(id: string): Offering | undefined {
    const hasIt = ({ offering }: { offering: Offering }): boolean => offering.id === id;
    return (this.spec.pools.find(hasIt) ?? this.before.find(hasIt))?.offering;
  }

  scaleView(): ScaleView {
    return { can: this.snapshot.server.can, recorded: this.recorded, members: [...this.nodes] };
  }

  /** The workers' offering on the record after a growth of the pool. The server stores any worker entry, wanted or not. */
  recordedByGrowth(pool: Pool): Offering | undefined {
    const entry = sizeEntry(this.scaleView(), pool.name ? undefined : pool.offering);
    return entry?.role === "worker" ? entry.offering : this.recorded.worker;
  }

  /** Whether a growth of the pool would now put its offering on the record. */
  growthRecords(pool: Pool): boolean {
    const { id } = pool.offering;
    return (
      !pool.name && this.recordedByGrowth(pool)?.id === id && recordedOffering(this.recorded, pool.role)?.id !== id
    );
  }

  /** No reply has the size that the cluster was created with, but the smallest disk that was made from it shows it. */
  newDiskGb(pool: Pool): number | undefined {
    const own = (recordedOffering(this.recorded, pool.role) ?? pool.offering).traits?.rootDiskGb;
    const built = this.before
      .filter(({ external, offering }) => !external && offering.traits?.rootDiskGb === undefined)
      .flatMap(({ member, diskGb }) => member?.grown?.built ?? diskGb ?? []);
    return own ?? (built.length > 0 ? built.reduce((a, b) => Math.min(a, b)) : undefined);
  }

  needsDiskGrowth(pool: Pool): boolean {
    return (this.newDiskGb(pool) ?? Infinity) < (pool.disk?.gb ?? 0);
  }

  /** The pods that a drain would take off the node today. */
  podsOn(node: { name: string }): Pod[] {
    return this.#podsByNode.get(nodeName(node)) ?? [];
  }

  /** The volumes that live on the node and, after the steps so far, nowhere else. */
  lastCopiesOn(node: NodeRef): Volume[] {
    return this.volumes.lastOn(nodeName(node), this.#destroyed);
  }

  /** Whether a volume or a workload's folder lives on the node's disk. */
  holdsData({ ref }: Planned): boolean {
    return this.volumes.on(nodeName(ref)).length > 0 || this.podsOn(ref).some((pod) => foldersOf(pod).length > 0);
  }

  /** Whether no other worker could take this worker's pods. */
  isLastOpenWorker(node: Planned): boolean {
    if (node.role !== "worker") return false;
    // An ailing worker is drained only once all that are down have been started.
    for (const other of this.nodes)
      if (other !== node && takesPods(other) && (isAiling(node) || !other.down)) return false;
    return true;
  }

  /** How many workers the steps so far add to a pool, and how many of those are spares. */
  addedTo(pool: PoolId): { all: number; spares: number } {
    return this.#added.get(pool) ?? { all: 0, spares: 0 };
  }

  get newSpares(): number {
    return [...this.#added.values()].reduce((sum, { spares }) => sum + spares, 0);
  }

  #asObserved(member: Member): Planned {
    const { cluster, kubernetesError, madeUp } = this.snapshot;
    const { id, name, role, external, offering, hypervisor, scalable, health, spare } = member;
    return {
      ref: madeUp ? { name, arrival: this.sizeOf(poolIdOf(member)) + 1 } : { name, vmId: id },
      pool: poolIdOf(member),
      role,
      external,
      offering,
      hypervisor,
      scalable,
      spare,
      member,
      diskGb: this.snapshot.disks?.get(id),
      joining: member.node?.joining,
      down: !this.stopped && health === "down",
      unready: health === "unready" && !this.booting && !kubernetesError && !isBusy(cluster.state),
      stale: !isBusy(cluster.state) && health === "up" && member.stale === "yes",
      progress: progressOf(member),
    };
  }

  #enter(node: Planned): void {
    this.nodes.add(node);
    this.#byKey.set(refKey(node.ref), node);
    if (!node.external) this.#byPool.set(node.pool, (this.#byPool.get(node.pool) ?? new Set()).add(node));
  }

  /** New workers are built on the offering of the record, whatever the others run on. */
  #grow(step: Step & GrowStep): void {
    const { nodes, spares = 0 } = step;
    const pool = poolOf(this.spec, step.pool);
    if (pool === undefined) return;
    const offering = recordedOffering(this.recorded, pool.role) ?? pool.offering;
    const diskGb = this.newDiskGb(pool);
    const workers = cksWorkers([...this.nodes]);
    const { scalable = false, hypervisor } = workers.find((node) => node.pool === pool.id) ?? workers[0] ?? {};
    // The server holds such a call against the quota as if it added a worker on the new offering.
    if (this.growthRecords(pool)) for (const sign of [1, -1]) this.#use(sign, pool.offering);
    this.recorded.worker = this.recordedByGrowth(pool);
    const added = this.addedTo(pool.id);
    this.#added.set(pool.id, { all: added.all + nodes.length, spares: added.spares + spares });
    this.grownTo = Math.max(this.grownTo, workers.length + nodes.length);

    for (const [index, ref] of nodes.entries()) {
      this.#use(1, offering, diskGb ?? DEFAULT_DISK_GB);
      this.#enter({
        ref,
        diskGb,
        pool: pool.id,
        role: pool.role,
        offering,
        hypervisor,
        scalable: scalable && offering.traits?.dynamicScaling === true,
        external: false,
        down: false,
        stale: false,
        progress: "untouched",
        spare: index >= nodes.length - spares,
        joining: !isEmpty(pool.labelling) || step.holds,
      });
    }
  }

  #changeNode(node: Planned, step: Step): void {
    const { effect } = descriptorOf(step);
    if (effect === "gone") {
      this.#use(-1, node.offering, node.diskGb ?? DEFAULT_DISK_GB);
      this.nodes.delete(node);
      this.#byPool.get(node.pool)?.delete(node);
      this.#destroyed.add(nodeName(node.ref));
      return;
    }
    const offering = ("offering" in step && this.offering(step.offering.id)) || node.offering;
    const { diskGb: grownTo } = upkeepIn(step);
    const diskGb = grownTo ? Math.max(grownTo, node.diskGb ?? 0) : node.diskGb;
    this.#use(-1, node.offering, node.diskGb);
    this.#use(1, offering, diskGb);
    Object.assign(
      node,
      effect,
      { offering, diskGb },
      "upkeep" in step && { upkeep: { ...node.upkeep, ...step.upkeep } },
      "labelling" in step && step.labelling && { labelled: true, joining: false },
    );
  }

  #changeCluster(step: Step): void {
    if (has("creates")(step)) {
      for (const { offering, diskGb = DEFAULT_DISK_GB } of this.nodes) this.#use(1, offering, diskGb);
      this.grownTo = cksWorkers([...this.nodes]).length;
    }
    if (has("startsCluster")(step) && this.stopped)
      for (const node of this.nodes) if (IS_CHANGED[node.progress]) node.progress = "restarted";
    if (has("startsCluster", "stopsCluster")(step)) this.stopped = has("stopsCluster")(step);
    if (!has("resizesPools")(step)) return;
    const offering = this.offering(step.offering.id);
    if (step.records === "role") this.recorded[poolOf(this.spec, step.pool)?.role ?? "worker"] = offering;
    if (step.records === "cluster")
      Object.assign(this.recorded, { cluster: offering, control: undefined, etcd: undefined, worker: undefined });
  }

  #use(vms: number, { cpus, memoryMb }: Offering, diskGb = 0): void {
    const each: Usage = { vms: 1, cpus, memoryMb, volumes: Math.sign(diskGb), storageGb: diskGb };
    for (const key of Object.keys(each) as (keyof Usage)[]) {
      this.#usage[key] += vms * each[key];
      this.peak[key] = Math.max(this.peak[key], this.#usage[key]);
    }
  }
}
