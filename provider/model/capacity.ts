import type { KubeNode, Offering, Resources } from "./snapshot";

// The kernel keeps up to a ninth of a small machine's memory, and a crash kernel takes more.
const LEAST_VISIBLE_MEMORY = 0.8;

/** The Node reports less than its VM has, as it does after a live resize until kubelet restarts. */
export function isStale(node: KubeNode, offering: Offering): boolean {
  const { cpus, memoryKb } = node.capacity;
  return cpus < offering.cpus || memoryKb < offering.memoryMb * 1024 * LEAST_VISIBLE_MEMORY;
}

export function reportsOffering(node: KubeNode, offering: Offering): boolean {
  const { cpus, memoryKb } = node.capacity;
  return !isStale(node, offering) && cpus <= offering.cpus && memoryKb <= offering.memoryMb * 1024;
}

export function describeCapacity({ cpus, memoryKb }: Resources): string {
  return `${Number(cpus.toFixed(1))} CPUs and ${(memoryKb / 1024 / 1024).toFixed(1)} GiB`;
}
