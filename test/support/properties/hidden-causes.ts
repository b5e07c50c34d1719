/** All that may stop a run which its preview accepted. Each entry says why no preview can know it. */
import type { World } from "../scenario";
import type { Args } from "./cases";
import { leftDown, refusalsFor } from "./obstacles";
import { changesSize, grows, type Situation } from "./situation";

export interface HiddenCause {
  stands(situation: Situation): boolean;
  error: RegExp;
  /** What the preview must have said, where it had reason to suspect the cause. */
  warning?: RegExp;
  /** The first call meets the cause, so no VM may have changed. */
  showsAtOnce?: true;
  /** Removes the cause or brings it into sight, and gives the program for the next run. */
  remedy(world: World, args: Args): Promise<Args>;
}

async function bringIntoSight(world: World, args: Args): Promise<Args> {
  if (world.cluster.state === "Stopped") await world.operator.call("startKubernetesCluster", { id: world.id });
  // A hung kubelet counts as down only after two minutes.
  await world.wait(130);
  await world.nodes.request("GET", "/api/v1/nodes");
  return args;
}

export const HIDDEN_CAUSES: Record<string, HiddenCause> = {
  // Cordons, pods and budgets cannot be read while the control plane is down.
  "an obstacle in Kubernetes, out of sight": {
    stands: (it) => it.blind && refusalsFor({ ...it, blind: false }).allowed.length > 0,
    error: /CKS_(UNHEALTHY|ALERT|DRAIN_BLOCKED)|CKS_UNFORESEEN_HARM.*it can now see what the preview could not/s,
    remedy: bringIntoSight,
  },
  // Only its Node shows that a running VM's kubelet has hung, and no Node can be read while the control plane is down.
  "a hung kubelet, out of sight": {
    stands: ({ blind, members }) =>
      blind && members.some(({ ailing, role, state }) => ailing && role !== "etcd" && state === "Running"),
    error: /CKS_(UNHEALTHY|ALERT|NODE_NOT_READY|PLAN_STALE)/,
    remedy: bringIntoSight,
  },
  // A server with the proposed fixes has the version number of 4.23, where an anchor works.
  "an anchor, on a server that compares with its record": {
    stands: ({ anchored, cloud }) => anchored && cloud.release === "next",
    error: /CKS_AUTOSCALER_BLOCKED/,
    remedy: async (_world, { workers, ...args }) => ({
      ...args,
      workers: { ...workers, autoscaling: undefined, size: workers.autoscaling.min },
    }),
  },
  "a resize by CKS to the workers' recorded offering, on a server that compares with its record": {
    stands: ({ cloud, route, recorded }) =>
      cloud.release === "next" && !route.offline && route.clusterWide === recorded.worker,
    error: /CKS_NO_EFFECT.*Finish with rollout.method "offline"/s,
    remedy: async (_world, { workers, ...args }) => ({
      ...args,
      workers: { ...workers, rollout: { ...workers.rollout, method: "offline", pauseAfterBatch: undefined } },
    }),
  },
  // The job may still fail, and it waits at a guard budget until a run removes that.
  "a killed run's upgrade, under a program with the old version": {
    stands: ({ cluster, args }) => cluster.state === "Upgrading" && args.kubernetesVersion === cluster.version,
    error: /CKS_PLAN_STALE.*cannot go back/,
    warning: /cannot be called off/,
    showsAtOnce: true,
    remedy: async (world, args) => ({ ...args, kubernetesVersion: world.cluster.version }),
  },
  // Ordinary API keys cannot read the size limit.
  "spares beyond the default size limit": {
    stands: (it) => grows(it) && it.target + it.surge + it.members.length - it.cluster.etcd.length - it.own.length > 10,
    error: /Maximum cluster size/,
    warning: /over the default limit/,
    async remedy(world, args) {
      world.operator.configure({ maxClusterSize: 20 });
      return args;
    },
  },
  // No version number tells whether a server has the fix that lets it scale in Alert.
  "a size change in Alert, beside a down worker that may not be repaired": {
    stands: (it) => !it.traits.scalesInAlert && leftDown(it).length > 0 && changesSize(it),
    error: /CKS_ALERT/,
    warning: /Released servers refuse a size change in Alert/,
    showsAtOnce: true,
    remedy: async (_world, args) => ({ ...args, workers: { ...args.workers, repair: undefined } }),
  },
};
