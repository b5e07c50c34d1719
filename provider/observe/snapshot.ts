/** Reads all that the planner may know of a cluster. */
import { type Cloud, unlessRefused } from "../cloudstack/cloud";
import type { ClusterReply } from "../cloudstack/replies";
import type { Kubernetes } from "../kubernetes/client";
import { isRefusal } from "../kubernetes/connection";
import { OURS } from "../kubernetes/upgrade-objects";
import type { Expiry } from "../model/certificates";
import { CksError } from "../model/errors";
import type { Offering, Roster, Snapshot, Version } from "../model/snapshot";
import { NO_WORKLOADS, type Workloads } from "../model/workloads";
import { autoscalerMayWork, isBusy } from "../rules/cluster-state";
import { podName, sinceNodesCameBack } from "../rules/drains";
import { DEFAULT_SIZE_LIMIT } from "../rules/releases";
import { observeNetwork } from "./network";
import { observeRoster, type Sources } from "./roster";
import { observeServerCordon } from "./upgrade";

export interface Catalog {
  offerings: Offering[];
  versions: Version[];
}

/** All that the planner may know of a cluster. `mostOf` gives the most workers that the plan could ask for, and it `upgrades` or not. */
export async function observe(
  sources: Sources,
  record: ClusterReply,
  catalog: Catalog,
  mostOf: (roster: Roster) => number,
  upgrades = false,
): Promise<Snapshot> {
  const { cloud } = sources;
  const roster = await observeRoster(sources, record, catalog.offerings);
  const mostWorkers = mostOf(roster);
  const growing = mostWorkers > record.size;
  const kubernetes = roster.kubernetesError === undefined ? await sources.kubernetes() : undefined;
  const [workloads, autoscaler, network, allowances, jobRunning] = await Promise.all([
    kubernetes ? observeWorkloads(kubernetes, roster).catch(unlessForbidden) : NO_WORKLOADS,
    record.autoscalingenabled ? kubernetes?.autoscaler() : undefined,
    observeNetwork(cloud, record, roster),
    observeAllowances(cloud, record, growing ? mostWorkers + record.controlnodes : 0),
    isBusy(record.state) && (autoscalerMayWork(record) || cloud.hasClusterJob()),
  ]);
  const counts = allowances.quota?.storageGb !== undefined;
  const volumes = counts ? await unlessRefused(cloud.rootVolumes({ zoneid: record.zoneid })) : undefined;
  // The run lifts that cordon before it goes on.
  const held = await observeServerCordon(cloud, roster);
  if (held?.node) held.node = { ...held.node, cordon: "none" };
  const guards = roster.marks.upgrade && !("workloadsError" in workloads) ? await kubernetes?.budgets(OURS) : undefined;
  const version = catalog.versions.find(({ id }) => id === record.kubernetesversionid);
  return {
    ...roster,
    ...workloads,
    ...allowances,
    disks: volumes && new Map(volumes.map(({ vmId, gb }) => [vmId, gb])),
    network,
    version,
    offerings: catalog.offerings,
    versions: catalog.versions,
    guards: guards?.map((one) => `${podName(one)}${one.guard?.closed ? " (closed until a run opens it)" : ""}`),
    api: upgrades && kubernetes ? { deprecated: await kubernetes.deprecatedApis() } : undefined,
    jobRunning,
    autoscalerPausedBy: autoscaler?.pause?.resource,
    expiring: await observeExpiries(sources),
  };
}

/** A plan that takes no node out can do without the workloads. */
function unlessForbidden(error: unknown): Workloads & Pick<Snapshot, "workloadsError"> {
  if (isRefusal(error, 403)) return { ...NO_WORKLOADS, workloadsError: error.lines.join(" ") };
  throw error;
}

async function observeExpiries(sources: Sources): Promise<Expiry[]> {
  try {
    return (await sources.kubernetes()).expiring();
  } catch (error) {
    // Without a kubeconfig there are no dates to read.
    if (error instanceof CksError) return [];
    throw error;
  }
}

export async function observeWorkloads(kubernetes: Kubernetes, { members }: Roster): Promise<Workloads> {
  const [pods, services, budgets, volumes, rules, operators] = await Promise.all([
    kubernetes.pods(),
    kubernetes.services(),
    kubernetes.budgets(),
    kubernetes.volumes(),
    kubernetes.admissionRules(),
    kubernetes.operators(),
  ]);
  const needed = new Set(rules.map(({ needs }) => needs));
  return {
    pods: sinceNodesCameBack(pods, members, kubernetes.now()),
    services: services.map((service) => ({ ...service, admits: needed.has(podName(service)) })),
    budgets,
    volumes,
    operators,
    evictionGuards: rules.flatMap(({ title, guardsEvictions }) => (guardsEvictions ? title : [])),
  };
}

export type Allowances = Pick<Snapshot, "quota" | "sizeLimit">;

/** The owner's quota, and the size limit where a cluster of `nodes` could meet it. Either may be unreadable. */
export async function observeAllowances(
  cloud: Cloud,
  owner: { projectid?: string; account?: string; domainid?: string },
  nodes: number,
): Promise<Allowances> {
  const inProject = owner.projectid !== undefined;
  const candidates = inProject
    ? (await unlessRefused(cloud.projects()))?.filter((project) => project.id === owner.projectid)
    : await unlessRefused(cloud.accounts(owner.account, owner.domainid));
  const found = candidates?.length === 1 ? candidates[0] : undefined;
  return {
    quota: found && {
      owner: `${inProject ? "project" : "account"} ${found.name}`,
      vms: found.vmavailable,
      cpus: found.cpuavailable,
      memoryMb: found.memoryavailable,
      volumes: found.volumeavailable,
      storageGb: found.primarystorageavailable,
    },
    // A project's limit is set on an account that no list shows.
    sizeLimit: nodes > DEFAULT_SIZE_LIMIT && found && !inProject ? await cloud.sizeLimit(found.id) : undefined,
  };
}
