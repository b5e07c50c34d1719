import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Kind, KubeObject } from "../kubernetes/objects";
import { pathOf } from "../kubernetes/paths";
import { keyOf, type Store } from "../kubernetes/store";
import { get, type Connection } from "./connection";

const RETRY_MS = 200;

/** Keeps a copy of one kind's objects in the store, until `signal` aborts. */
export async function mirror(connection: Connection, store: Store, kind: Kind, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      await watch(connection, store, kind, await relist(connection, store, kind));
    } catch {
      // However the watch broke, listing again makes up for what it missed.
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }
}

async function relist(connection: Connection, store: Store, kind: Kind): Promise<string> {
  const { body } = await connection.request(get(pathOf(kind)));
  const { items, metadata } = JSON.parse(body) as { items: KubeObject[]; metadata: { resourceVersion: string } };
  const uids = new Map(items.map((item) => [keyOf(item.metadata), item.metadata.uid]));
  for (const { metadata } of store.list(kind)) {
    if (uids.get(keyOf(metadata)) !== metadata.uid) store.remove(kind, metadata);
  }
  for (const item of items) store.put(kind, item);
  return metadata.resourceVersion;
}

async function watch(connection: Connection, store: Store, kind: Kind, since: string): Promise<void> {
  const response = await connection.stream(get(`${pathOf(kind)}?watch=true&resourceVersion=${since}`));
  try {
    for await (const line of createInterface(response)) {
      const { type, object } = JSON.parse(line) as { type?: string; object: KubeObject };
      if (type === "DELETED") store.remove(kind, object.metadata);
      else if (type === "ADDED" || type === "MODIFIED") store.put(kind, object);
      else throw new Error(`The watch on ${kind} ended with ${line}`);
    }
  } finally {
    response.destroy();
  }
}
