import type * as k8s from "@kubernetes/client-node" with { "resolution-mode": "import" };

export type { k8s };
export type Library = typeof k8s;

let loading: Promise<Library> | undefined;

/** Lazy, since it is by far the slowest of our imports and a delete or a refused preview has no use for it. */
export function loadLibrary(): Promise<Library> {
  return (loading ??= import("@kubernetes/client-node"));
}
