/** What would fail CKS's upgrade job, or break after it, and what a half-finished upgrade rules out. */
import { formatDuration, MINUTE, SECOND } from "../../model/duration";
import { type Finding, type Observation, refusal, standing, warning } from "../../model/findings";
import type { Snapshot, Version } from "../../model/snapshot";
import { listOf, names } from "../../model/text";
import { mustLeave, podName } from "../../rules/drains";
import { compareVersions } from "../../rules/releases";
import {
  describeVersions,
  halfUpgradedTo,
  minorOf,
  misplacedExternals,
  missingForwards,
  pathTo,
  upgradedMembers,
} from "../../rules/upgrades";
import { descriptorOf, has } from "../../steps/kinds";
import type { Step } from "../../steps/step";
import type { Draft } from "../draft";
import { hopsOf, isHalfUpgraded } from "../upgrade";

type Reason = Pick<Finding, "message" | "fix">;

/** The server gives a job an hour, and the estimate may be out by a third. */
const LONG_JOB = 45 * MINUTE;
/** CKS's four tries at a drain each end after a minute in which kubectl prints nothing. */
const LONG_GRACE = 3 * MINUTE;
/** The minor versions at which kubeadm's pause image changed. */
const NEW_PAUSE_IMAGE = [25, 26, 31, 34, 36];

export function unfinishedUpgrade(snapshot: Snapshot): Observation | false {
  const reached = snapshot.cluster.state !== "Upgrading" && halfUpgradedTo(snapshot, snapshot.version);
  return (
    !!reached && {
      code: "upgrade-unfinished",
      message: `An upgrade has stopped part-way. CloudStack has recorded ${snapshot.version?.semantic}, and Kubernetes runs ${describeVersions(snapshot)}.`,
      fix: `Finish it with kubernetesVersion "${reached}" in the Cluster. Until then no worker can join.`,
    }
  );
}

export function* checkUpgrade(draft: Draft): Iterable<Finding> {
  const { snapshot, steps, goal } = draft;
  const unfinished = unfinishedUpgrade(snapshot);
  const first = steps.findIndex(has("serverDrains"));
  const before = first < 0 ? steps : steps.slice(0, first);
  const joins = before.some(
    (step) => has("adds")(step) || (has("setsBounds")(step) && "bounds" in step && step.bounds),
  );
  const later =
    "Finish it in a run that adds no worker and leaves autoscaling as it is, and make that change afterwards.";
  if (unfinished && joins) yield refusal(first < 0 ? unfinished : { ...unfinished, fix: later });
  else if (unfinished && isHalfUpgraded(draft)) yield standing(unfinished);
  // A refusal would leave the job waiting at a guard budget, which only a run removes.
  const underWay = snapshot.cluster.state === "Upgrading" && snapshot.marks.upgrade?.to;
  if (underWay && draft.spec.version && compareVersions(underWay, draft.spec.version.semantic) > 0)
    yield warning({
      code: "upgrade-unfinished",
      property: "kubernetesVersion",
      message: `An earlier run's upgrade to ${underWay} cannot be called off. The run sees it through, and then fails.`,
      fix: `Set kubernetesVersion to "${underWay}".`,
    });
  if (goal.version === undefined) return;

  // An upgrade that waits behind a pause is judged only by what the rollout cannot change.
  const about = { property: "kubernetesVersion" };
  const reasons = [
    versionObstacle(draft, goal.version),
    ...(first < 0 ? [] : clusterObstacles(draft, before.findLast(has("changesSize")))),
  ];
  for (const [index, reason] of reasons.entries())
    if (reason) yield refusal({ ...about, code: "upgrade-impossible", subject: String(index), ...reason });
  if (first < 0 || reasons[0]) return;
  for (const [subject, risk] of Object.entries(risksOf(draft, goal.version)))
    if (risk) yield warning({ ...about, code: "upgrade-risk", subject, ...risk });
}

function versionObstacle(draft: Draft, target: Version): Reason | undefined {
  const { snapshot, recorded, pausedAt } = draft;
  const { version: from, versions = [] } = snapshot;
  if (from === undefined)
    return {
      message: "The cluster's own version is no longer listed, so the two cannot be compared.",
      fix: "Ask an administrator to restore it.",
    };
  const { hops, missing } = pathTo(from, target, versions);
  const running = halfUpgradedTo(snapshot, from) ?? from.semantic;
  if (compareVersions((hops[0] ?? target).semantic, running) < 0)
    return { message: `The cluster runs ${running}, and cannot be downgraded to ${(hops[0] ?? target).semantic}.` };
  if (missing)
    return {
      message: `An upgrade cannot skip a minor version, and this cloud has no usable version ${missing}.`,
      fix: "Ask an administrator to add one.",
    };
  if (!target.usable) return { message: `Version ${target.semantic} is disabled, or its ISO is not ready.` };
  const wide = pausedAt ? undefined : recorded.cluster;
  const demanding = hops.find(
    ({ minCpus, minMemoryMb }) => wide?.traits && (wide.cpus < minCpus || wide.memoryMb < minMemoryMb),
  );
  return (
    demanding && {
      message: `CloudStack tests the minimum of ${demanding.semantic} against the cluster-wide offering, ${wide?.name}, which is too small.`,
      fix: 'Change that offering with rollout.method "offline".',
    }
  );
}

/** The last size change before the job makes the forwards anew. */
function clusterObstacles({ snapshot, nodes, goal }: Draft, renumbers: Step | undefined): (Reason | false)[] {
  const staying = [...nodes].flatMap(({ member }) => member ?? []);
  const gaps = renumbers || snapshot.jobRunning ? [] : missingForwards(snapshot.members, snapshot.network);
  const grows = renumbers !== undefined && has("adds")(renumbers) && snapshot.network.kind !== "direct";
  const misplaced = grows
    ? staying.filter(({ external }) => external)
    : renumbers || snapshot.jobRunning
      ? []
      : misplacedExternals(snapshot.members, snapshot.network);
  const pressed = staying.filter(({ node }) => node?.diskPressure);
  const target = minorOf(goal.version?.semantic);
  // An external node that is behind the record already is upgraded by hand.
  const behind = staying.filter(({ external, node }) => {
    const minor = minorOf(node?.version);
    return external && minor < minorOf(snapshot.version?.semantic) && target - minor > (target < 29 ? 1 : 3);
  });
  return [
    gaps.length > 0 && {
      message:
        "CKS's job would fail half-way, because it counts on the nodes' SSH ports having no gap, and a detach leaves one.",
      fix: `A spare or any other size change closes the gap: set workers.rollout.maxSurge to 1. Otherwise forward these ports to port 22 yourself: ${listOf(gaps)}.`,
    },
    misplaced.length > 0 && {
      message: `CKS's job would drain one node and upgrade another, because a growth puts the SSH port of the external node ${names(misplaced)} out of the job's order.`,
      fix: `${grows ? "Upgrade in a run that adds no worker and no spare" : "Removing any worker puts the ports back in order"}, or take that node out of the cluster for the upgrade.`,
    },
    pressed.length > 0 && {
      message: `The upgrade copies images to each node, and ${names(pressed)} is under disk pressure.`,
      fix: "Free some space there first.",
    },
    behind.length > 0 && {
      message: `The kubelet of the external node ${names(behind)} would be too old for the API server.`,
      fix: "Upgrade that node by hand first.",
    },
  ];
}

function risksOf(draft: Draft, target: Version): Record<string, Required<Reason> | false> {
  const { snapshot, spec, entries } = draft;
  const minor = minorOf(target.semantic);
  const job = entries.find(({ step }) => has("serverDrains")(step));
  const nodes = upgradedMembers([...draft.nodes]);
  const seen = nodes.flatMap(({ member }) => member ?? []);
  const visited = nodes.length + Math.min(draft.newSpares, spec.pools.length);
  const jobMs = visited * (job ? descriptorOf(job.step).usual.seconds : 0) * SECOND;
  const removed = snapshot.api?.deprecated.filter(({ removedIn }) => minorOf(removedIn) <= minor) ?? [];
  const slow = snapshot.pods.filter((pod) => mustLeave(pod) && !pod.finished && pod.gracePeriodMs > LONG_GRACE);
  const small = nodes.filter(
    ({ offering }) => offering.cpus < target.minCpus || offering.memoryMb < target.minMemoryMb,
  );
  const oldKernels = seen.filter(({ node }) => minor >= 35 && node?.kernel && compareVersions(node.kernel, "5.8") < 0);
  const oldRuntimes = seen.filter(({ node }) => minor >= 36 && node?.runtime?.startsWith("containerd://1."));
  const newPause = hopsOf(draft).find(
    ({ semantic }) =>
      minorOf(semantic) > minorOf(snapshot.version?.semantic) && NEW_PAUSE_IMAGE.includes(minorOf(semantic)),
  );
  return {
    time: jobMs > Math.min(LONG_JOB, spec.timeouts.job) && {
      message: `One job for ${visited} nodes may take ${formatDuration(jobMs)}. By default CloudStack fails it after an hour, and a retry starts again at the first node.`,
      fix: `Have an administrator raise cloud.kubernetes.cluster.upgrade.timeout, and keep rollout.timeouts.job, now ${formatDuration(spec.timeouts.job)}, above it.`,
    },
    apis: removed.length > 0 && {
      message: `Something still uses APIs that ${target.semantic} no longer has: ${listOf(removed.map(({ api }) => api))}.`,
      fix: "Find the callers in the API server's audit log, and update them first.",
    },
    grace: slow.length > 0 && {
      message: `CKS's drain fails if a pod takes over about four minutes to end, and these may: ${listOf(slow.map(podName))}.`,
      fix: "Lower their terminationGracePeriodSeconds, unless they always end sooner.",
    },
    size: small.length > 0 && {
      message: `${names(small.map(({ ref }) => ref))} has less than the ${target.minCpus} vCPUs and ${target.minMemoryMb} MB that ${target.semantic} asks for.`,
      fix: "Resize it first.",
    },
    cgroups: oldKernels.length > 0 && {
      message: `From 1.35 kubelet does not start on cgroup v1, which the old kernel of ${names(oldKernels)} may use.`,
      fix: "Check that `stat -fc %T /sys/fs/cgroup` prints cgroup2fs there.",
    },
    runtime: oldRuntimes.length > 0 && {
      message: `From 1.36 kubelet may not work with containerd 1, which ${names(oldRuntimes)} has. No upgrade changes containerd.`,
      fix: "Install containerd 2 there first.",
    },
    pause: newPause !== undefined && {
      message: `${newPause.semantic} has a new pause image, and kubeadm's first check fails on a node that cannot pull it.`,
      fix: "If the nodes cannot reach an image registry, first import the images of that version's ISO on each.",
    },
  };
}
