import type { MachineSize } from "../../machines";
import { addUser } from "../catalogue";
import type { Cloud, CreateStep } from "../cloud";
import { sumOf, times } from "../compute/limits";
import { addNetwork } from "../compute/networks";
import { refuse } from "../errors";
import type { Cluster, ClusterDesign, Owner, User } from "../records";
import type { Task } from "../task";
import { awaitApi, awaitDashboard, awaitReadyCount, fetchKubeconfig } from "./control-node";
import { installKubernetes, provisionNodes, recordedCount, ROLES, storedOffering, totalNodes } from "./members";
import { provisionRules } from "./ssh-rules";
import { setState, transit } from "./states";

const FAILURES: Record<CreateStep, { text: string; event: "failCreate" | "fail"; waits: boolean }> = {
  "control-vm": { text: "Provisioning the control VM failed in the", event: "failCreate", waits: false },
  "worker-vm": { text: "Provisioning node VM failed in the", event: "failCreate", waits: false },
  "network-rules": { text: "unable to setup network rules for the", event: "failCreate", waits: false },
  api: { text: "unable to provision API endpoint for the", event: "failCreate", waits: true },
  nodes: { text: "it does not have desired number of nodes in ready state:", event: "failCreate", waits: true },
  kubeconfig: { text: "unable to retrieve kube-config for the", event: "fail", waits: true },
  dashboard: { text: "unable to get Dashboard service running for the", event: "fail", waits: true },
};

export function totalSize(design: ClusterDesign): MachineSize {
  const none = { cpus: 0, memoryMb: 0 };
  return sumOf(ROLES.map((role) => times(recordedCount(design, role), storedOffering(design, role) ?? none)));
}

/** The row and the network, which exist before the job does. */
export function registerCluster(cloud: Cloud, design: ClusterDesign, created = cloud.clock.now()): Cluster {
  const { name, owner, zone, managed } = design;
  const ownsNetwork = managed && design.network === undefined;
  const network = ownsNetwork
    ? addNetwork(cloud, { name: `${name}-network`, kind: "isolated", owner, zone })
    : design.network;
  const fields = { network, ownsNetwork, created, members: [], totals: totalSize(design), endpoint: "" };
  const cluster = cloud.insert("clusters", { ...design, ...fields, state: "Created" });
  setState(cloud, cluster, managed ? "Created" : "Running");
  return cluster;
}

/** The user whose keys the cluster's own components hold. It is made when first needed. */
export function serviceUser(cloud: Cloud, owner: Owner): User {
  const name = `${owner.name}-kubeadmin`;
  const existing = cloud.all("users").find((user) => user.name === name);
  if (existing !== undefined) return existing;
  if (owner.kind === "account") return addUser(cloud, owner, name);
  const account = cloud.insert("accounts", { kind: "account", name, role: "User", domain: owner.domain, quota: {} });
  owner.members.push(account);
  return addUser(cloud, account);
}

export async function placeCluster(cloud: Cloud, cluster: Cluster): Promise<void> {
  const { id, name, network } = cluster;
  const { certificateLacksPublicAddress } = cloud.traits;
  cluster.machines = await cloud.machines({ id, name, certificateLacksPublicAddress });
  if (network?.address !== undefined) network.address.name = cluster.machines.ssh.host;
  serviceUser(cloud, cluster.owner);
}

export function publishEndpoint(cluster: Cluster): void {
  const api = cluster.machines?.apiAddress;
  if (api !== undefined) cluster.endpoint = `https://${api.host}:${api.port}/`;
}

/** The create job. Nothing is rolled back when it fails, and its text never gives the cause. */
export async function buildCluster(task: Task, cluster: Cluster): Promise<void> {
  const { cloud } = task;
  const { delayMs = 0, failAt } = cloud.nextCreate;
  cloud.nextCreate = {};

  const step = async (name: CreateStep, work: () => Promise<boolean | void> | boolean): Promise<void> => {
    const { text, event, waits } = FAILURES[name];
    if (name === failAt && waits) await task.sleep(Math.max(0, task.deadline - cloud.clock.now()));
    const outcome = name !== failAt && (await task.wait((async () => work())().catch(() => false)));
    if (outcome !== false) return;
    transit(cloud, cluster, event);
    refuse(`Failed to setup Kubernetes cluster: ${text} Kubernetes cluster : ${cluster.name}`);
  };

  await task.pause();
  transit(cloud, cluster, "start");
  await task.wait(placeCluster(cloud, cluster));
  await step("control-vm", async () => {
    await provisionNodes(task, cluster, "etcd", cluster.etcdNodes);
    await provisionNodes(task, cluster, "control", cluster.controlNodes);
  });
  await step("worker-vm", () => provisionNodes(task, cluster, "worker", cluster.size));
  await step("network-rules", async () => {
    provisionRules(cloud, cluster);
    await installKubernetes(cloud, cluster, cluster.members);
  });
  await task.sleep(delayMs);
  await step("api", () => awaitApi(task, cluster));
  publishEndpoint(cluster);
  await step("nodes", () => awaitReadyCount(task, cluster, totalNodes(cluster)));
  await step("kubeconfig", () => fetchKubeconfig(cluster));
  await step("dashboard", () => awaitDashboard(task, cluster));
  transit(cloud, cluster, "succeed");
}
