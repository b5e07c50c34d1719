import type { Draft } from "./draft";

export function startCluster(draft: Draft, note: string): void {
  draft.add({ action: "start" }, note);
  draft.stopped = false;
}

/** Whether the cluster should run at the end. A pool leaves a cluster as it found it, unless it stopped it itself. */
export function shouldRun({ spec, snapshot, stopped }: Draft): boolean {
  if (spec.power !== undefined) return spec.power === "running";
  return !stopped || snapshot.marks.stoppedBy === spec.holder.resource;
}
