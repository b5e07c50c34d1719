import type ssh2 from "ssh2";

let loading: Promise<typeof ssh2> | undefined;

/** Lazy, since a run without an SSH key has no use for it. */
export function loadSsh2(): Promise<typeof ssh2> {
  return (loading ??= import("ssh2").then((module) => module.default));
}
