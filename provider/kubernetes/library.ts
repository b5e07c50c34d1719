import type * as k8s from "@kubernetes/client-node/dist/gen/index.js" with { "resolution-mode": "import" };

export type { k8s };
export type Library = typeof k8s;

let loading: Promise<Library> | undefined;

/** Lazy, since it is by far the slowest of our imports and most previews have no use for it. */
export function loadLibrary(): Promise<Library> {
  return (loading ??= load());
}

// The generated clients alone. The package's entry also loads OIDC, WebSockets and more, which we never use.
// `require` is much the faster over its hundreds of files, on the Node versions that allow it for an ES module.
// The path is written out each time, so that the plugin's bundler can follow it.
async function load(): Promise<Library> {
  return process.features.require_module
    ? // eslint-disable-next-line @typescript-eslint/no-require-imports
      (require("@kubernetes/client-node/dist/gen/index.js") as Library)
    : await import("@kubernetes/client-node/dist/gen/index.js");
}
