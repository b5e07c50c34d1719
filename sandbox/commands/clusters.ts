import type { ClusterView } from "../cloudstack";
import { type Sandbox, shortName } from "./vm-names";

export interface SeedOptions {
  workers: number;
  controlNodes: number;
  offering: string;
}

export async function seed(sandbox: Sandbox, name: string, options: SeedOptions): Promise<string> {
  // The VMs' names begin with it, and they become the names of Nodes.
  if (!/^[a-z]([a-z\d-]{0,38}[a-z\d])?$/i.test(name))
    throw new Error("A cluster's name starts with a letter, and has up to 40 letters, digits and inner hyphens.");
  const cluster = await sandbox.operator.seedCluster({ name, ...options });
  const replicas = Math.max(2, options.workers);
  const workload = { name: "web", replicas, requests: { cpu: "250m", memory: "256Mi" }, budget: { maxUnavailable: 1 } };
  await sandbox.nodes.cluster(cluster.id).addDeployment(workload);
  const pods = `The Deployment default/web has ${replicas} pods, and its disruption budget lets 1 go at a time.`;
  return `${await describe(sandbox, cluster)}\n${pods}`;
}

export async function listClusters(sandbox: Sandbox): Promise<string> {
  const all = await Promise.all(sandbox.operator.clusters().map((cluster) => describe(sandbox, cluster)));
  return all.join("\n\n") || "The sandbox has no cluster. `cks-sandbox seed` adds one.";
}

async function describe(sandbox: Sandbox, cluster: ClusterView): Promise<string> {
  // A cluster has no Kubernetes before it has VMs.
  const nodes = cluster.members.length === 0 ? [] : await sandbox.nodes.cluster(cluster.id).nodes();
  const rows = cluster.members.map((vm) => {
    const node = nodes.find(({ name }) => name === vm.nodeName);
    const readiness = node === undefined ? "no Node" : node.ready ? "Ready" : "NotReady";
    return [shortName(cluster, vm), vm.name, vm.offering, vm.state, readiness];
  });
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const lines = rows.map((row) => `  ${row.map((cell, column) => cell.padEnd(width(column))).join("  ")}`.trimEnd());
  return [`The cluster ${cluster.name} (${cluster.id}) is in the state ${cluster.state}.`, ...lines].join("\n");
}
