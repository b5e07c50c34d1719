import { controllerOf, type Kind, type Kinds, type KubeObject, type Pod } from "./objects";
import type { Place } from "./paths";

export interface Change<T> {
  /** Its last state, when it is gone. */
  object: T;
  before: T | undefined;
  gone: boolean;
}

export function keyOf({ namespace = "", name = "" }: Place): string {
  return `${namespace}/${name}`;
}

/** A map that makes its entries on first use. */
class Shelves<K, V> extends Map<K, V> {
  constructor(private readonly make: () => V) {
    super();
  }

  at(key: K): V {
    if (!this.has(key)) this.set(key, this.make());
    return this.get(key) as V;
  }
}

/** A cluster's objects: the truth in memory, or a copy of the real API server's. They are replaced, never mutated. */
export class Store {
  /** By kind, and within a kind by controller and by node. */
  readonly #shelves = new Shelves(() => new Map<string, KubeObject>());
  readonly #listeners = new Shelves(() => new Set<(change: Change<never>) => void>());

  get<K extends Kind>(kind: K, place: Place): Kinds[K] | undefined {
    return this.#shelves.at(kind).get(keyOf(place)) as Kinds[K] | undefined;
  }

  list<K extends Kind>(kind: K): Kinds[K][] {
    return [...this.#shelves.at(kind).values()] as Kinds[K][];
  }

  controlledBy<K extends Kind>(kind: K, owner: KubeObject): Kinds[K][] {
    return [...this.#shelves.at(`${kind} of ${owner.metadata.uid}`).values()] as Kinds[K][];
  }

  /** With "", the pods that have no node yet. */
  podsOn(node: string): Pod[] {
    return [...this.#shelves.at(`pods on ${node}`).values()] as Pod[];
  }

  put<K extends Kind>(kind: K, object: Kinds[K]): void {
    const key = keyOf(object.metadata);
    const before = this.get(kind, object.metadata);
    const shelves = shelvesFor(kind, object);
    for (const shelf of before ? shelvesFor(kind, before) : []) {
      if (!shelves.includes(shelf)) this.#shelves.at(shelf).delete(key);
    }
    for (const shelf of shelves) this.#shelves.at(shelf).set(key, object);
    this.#tell(kind, { object, before, gone: false });
  }

  remove(kind: Kind, place: Place): void {
    const object = this.get(kind, place);
    if (!object) return;
    for (const shelf of shelvesFor(kind, object)) this.#shelves.at(shelf).delete(keyOf(place));
    this.#tell(kind, { object, before: object, gone: true });
  }

  on<K extends Kind>(kind: K, listener: (change: Change<Kinds[K]>) => void): () => void {
    this.#listeners.at(kind).add(listener);
    return () => this.#listeners.at(kind).delete(listener);
  }

  #tell(kind: Kind, change: Change<KubeObject>): void {
    for (const listener of this.#listeners.at(kind)) listener(change as Change<never>);
  }
}

function shelvesFor(kind: Kind, object: KubeObject): string[] {
  const shelves: string[] = [kind];
  const owner = controllerOf(object);
  if (owner) shelves.push(`${kind} of ${owner.uid}`);
  if (kind === "pods") shelves.push(`pods on ${(object as Pod).spec.nodeName ?? ""}`);
  return shelves;
}
