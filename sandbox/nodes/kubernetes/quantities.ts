import type { KubeNode } from "./objects";

const SUFFIXES: Record<string, number> = {
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

/** In cores or bytes. */
export function parseQuantity(quantity = "0"): number {
  return parseFloat(quantity) * (SUFFIXES[/[a-zA-Z]*$/.exec(quantity)?.[0] ?? ""] ?? 1);
}

/** Kubernetes picks the largest unit that loses nothing, so the unit differs from node to node. */
export function formatKb(kb: number): string {
  if (kb % 2 ** 20 === 0) return `${kb / 2 ** 20}Gi`;
  return kb % 2 ** 10 === 0 ? `${kb / 2 ** 10}Mi` : `${kb}Ki`;
}

export function capacityOf({ status: { capacity } }: KubeNode): { cpus: number; memoryKb: number } {
  return { cpus: parseQuantity(capacity?.cpu), memoryKb: parseQuantity(capacity?.memory) / 1024 };
}
