/** What is down for a part of the run: a workload, the API or the whole cluster. */
import { type Finding, remark, warning } from "../model/findings";
import { EXCLUSION_LABEL, OUR_EXCLUSION } from "../model/marks";
import type { Role } from "../model/pools";
import type { Roster } from "../model/snapshot";
import { poolOf } from "../model/spec";
import { listOf } from "../model/text";
import type { Guard, Pod, Service, Volume } from "../model/workloads";
import { cksWorkers, isStopped, nodeName } from "../rules/cluster-state";
import { goesOneByOne, isAtWork, isLive, isReplica, mustLeave, podName, SICK_AFTER } from "../rules/drains";
import { groupBy } from "../rules/groups";
import { possibleGuards } from "../rules/guards";
import { type Host, untolerated } from "../rules/placement/host";
import { isEndpoint, needsOwnNode, phaseOf, selects, servicesOfDaemon, whyDaemonStays } from "../rules/traffic";
import { has, isBriefStop, isFinalStop } from "../steps/kinds";
import { Step } from "../steps/step";
import type { Planned, Projection } from "./projection";
import type { Departure, Rehearsal, Watcher } from "./rehearsal";

/** From the least harm to the most. Only the worst moment of each workload is told. */
const enum Rank {
  None,
  Reduced,
  MayBlink,
  Blinks,
  Minority,
  Homeless,
}

/** Our own label is there only while a VM is off. */
const isExcluded = (host: Host | undefined): boolean =>
  (host?.labels[EXCLUSION_LABEL] ?? OUR_EXCLUSION) !== OUR_EXCLUSION;

export function watchOutages(rehearsal: Rehearsal): Watcher {
  const { population, destroyed, projection } = rehearsal;
  const { snapshot } = projection;
  // A workload may have thousands of pods, so a departure looks only at those that crash or have been stranded.
  const crashingBy = groupBy(
    population.pods.filter(({ crashing }) => crashing),
    ({ workload }) => workload,
  );
  const originsBy = new Map<string, Map<Pod, Host>>();
  let guards: Map<string, Guard> | undefined;
  const worst = new Map<string, { rank: Rank; harm: Finding }>();

  function weigh({ way, host }: Departure, workload: string, pods: Pod[]): void {
    const all = population.byWorkload.get(workload) ?? [];
    const stranded = pods.filter((pod) => !population.scheduler.hostOf(pod));
    // A drain holds the last replica back until another's node, which is out beside this one, has returned.
    const awaited = ([pod, origin]: [Pod, Host]): boolean =>
      !population.scheduler.hostOf(pod) && origin.closed === "being drained" && !destroyed.has(origin.name);
    const origins = originsBy.get(workload) ?? new Map<Pod, Host>();
    const returning = way === "drain" ? [...origins].filter(awaited).length : 0;
    const crashing = crashingBy.get(workload)?.filter((pod) => population.serves(pod)).length ?? 0;
    const serving = population.serving(workload) - crashing || Math.min(1, returning);
    for (const pod of stranded) originsBy.set(workload, origins.set(pod, host));
    const note = (rank: Rank, describe: () => Omit<Finding, "severity">): void => {
      const { rank: before = Rank.None, harm: { floor = 0 } = {} } = worst.get(workload) ?? {};
      if (rank > before || (rank === before && serving < floor))
        worst.set(workload, { rank, harm: { ...describe(), severity: "remark", subject: workload } });
    };
    const [first] = stranded;
    const why = (pod: Pod): string => {
      const reasons = population.explain(pod, host);
      return reasons ? `No other node will fit: ${reasons}.` : "There is no other worker.";
    };
    const doubt = (): boolean => rehearsal.homelessAtBest(all, host).length < (serving > 0 ? 1 : stranded.length);

    const serious = all.length > 1 || pods.some((pod) => phaseOf(pod, snapshot.services) === "webhook");
    const lacksQuorum = stranded.length > 1 && 2 * (serving + returning) <= all.length;
    const isCutOff = (pod: Pod): boolean =>
      !pods.includes(pod) && population.serves(pod) && isExcluded(population.scheduler.hostOf(pod));
    const unreachable = pods[0] && needsOwnNode(pods[0], snapshot.services) ? all.filter(isCutOff).length : 0;
    const shared = pods.length === serving ? sharedDisk(pods) : undefined;

    if (pods[0]?.controller?.kind === "Job")
      note(Rank.Blinks, () => ({ harm: "down", message: `${workload} is interrupted when ${host.name} is drained.` }));
    else if (first && serving === 0)
      note(Rank.Homeless, () => {
        const maybe = doubt();
        const message = `${workload} ${maybe ? "may" : "will"} be down while ${host.name} is out. ${why(first)}`;
        return { harm: "down", maybe, serious, crowded: true, message };
      });
    else if (first && lacksQuorum && goesOneByOne(first, snapshot))
      note(Rank.Minority, () => {
        const maybe = doubt();
        const message = `${workload} ${maybe ? "may" : "will"} run only ${serving} of its ${all.length} pods while ${host.name} is out, which is no quorum. ${why(first)}`;
        return { harm: "down", maybe, serious, floor: serving, crowded: true, message };
      });
    else if (first)
      note(Rank.Reduced, () => {
        const maybe = doubt();
        const message = `${workload} ${maybe ? "may" : "will"} run ${serving} of its ${all.length} pods while ${host.name} is out. ${why(first)}`;
        return { harm: "reduced", maybe, floor: serving, crowded: true, message };
      });
    else if (serving === 1)
      note(Rank.Blinks, () => {
        // With a luckier order of scheduling, another replica might have had a node.
        const isAlone = all.length > 1 && all.length - rehearsal.homelessAtBest(all, host).length <= 1;
        const othersAil = all.length > 1 && all.filter((pod) => !pod.crashing && !population.isSick(pod)).length === 1;
        return { harm: "down", serious: isAlone || othersAil, message: describeSingle(workload, all, host.name) };
      });
    else if (unreachable > 0 && serving - unreachable === 1 && !isExcluded(host))
      note(Rank.Blinks, () => {
        const message = `${workload} will be down briefly behind its load balancer, while its pod moves off ${host.name}. Its other pods are on nodes with the label ${EXCLUSION_LABEL}.`;
        return { harm: "down", serious, message };
      });
    else if (shared)
      note(Rank.MayBlink, () => {
        const message = `${workload} may be down while it moves off ${host.name}, because all its pods use the volume ${shared.name}, which attaches to one node at a time.`;
        return { harm: "down", maybe: true, serious, message };
      });
    else if (
      way === "server" &&
      pods.length === serving &&
      !pods.some((pod) => population.budgetsOf(pod).length > 0) &&
      !(guards ??= possibleGuards(snapshot)).has(workload)
    ) {
      const maybe = pods.some(({ node }) => node !== host.name);
      const message = `${workload} ${maybe ? "may" : "will"} be down briefly, because CKS evicts all of its pods on ${host.name} at once. A disruption budget would prevent that.`;
      note(maybe ? Rank.MayBlink : Rank.Blinks, () => ({ harm: "down", maybe, serious, message }));
    }
  }

  function sharedDisk(pods: readonly Pod[]): Volume | undefined {
    const [first = [], ...others] = pods.map((pod) => population.index.volumesOf(pod));
    return first.find((one) => one.exclusive && one.attachment && others.every((its) => its.includes(one)));
  }

  const matters = (pod: Pod): boolean =>
    pod.controller?.kind === "Job" ? isAtWork(pod) : isReplica(pod) && !population.isSick(pod);
  return {
    see(departure) {
      // The pods of a down node are out already, and a whole cluster's outage is told once.
      if (departure.way !== "drain" && departure.way !== "server") return;
      for (const [workload, pods] of groupBy(departure.pods.filter(matters), (pod) => pod.workload))
        weigh(departure, workload, pods);
    },
    report: () => [...worst.values()].sort((a, b) => b.rank - a.rank).map(({ harm }) => harm),
  };
}

/** The DaemonSets behind a Service that lose requests while a VM is off, or that are left without a node. */
export function watchDaemons({ projection, destroyed }: Rehearsal): Watcher {
  const { snapshot, entries, spec } = projection;
  const { pods, services } = snapshot;
  const stops = entries.filter(({ step }) => has("restarts", "destroys")(step));
  const stopped = new Set(stops.flatMap(({ nodes }) => nodes.map(({ ref }) => nodeName(ref))));
  const daemons = pods.filter((pod) => stopped.has(pod.node ?? "") && !mustLeave(pod) && isEndpoint(pod));
  const growths = entries.filter(({ step }) => has("adds")(step)).map(({ step }) => step);
  const findings = [...groupBy(daemons, ({ workload }) => workload)].flatMap(([workload, [pod, ...alike]]) => {
    const its = pod ? servicesOfDaemon(pod, services) : [];
    if (pod === undefined || its.length === 0) return [];
    // A new worker runs the DaemonSet too, if its pool has the labels that not every Node has.
    const arrivals = growths.filter((step) => {
      const { labels = {}, taints = [] } = poolOf(spec, step.pool)?.labelling ?? {};
      const isMet = ([key, value]: [string, string]): boolean =>
        labels[key] === value ||
        (key.includes("/") && cksWorkers(snapshot.members).every(({ node }) => !node || node.labels[key] === value));
      return Object.entries(pod.needs.nodeSelector ?? {}).every(isMet) && !untolerated(pod, { taints });
    });
    const nodesOf = (service: Service): string[] =>
      pods.flatMap((one) =>
        isLive(one) && one.unreadyMs < SICK_AFTER && selects(service, one) ? (one.node ?? []) : [],
      );
    const emptied = its.filter((service) => nodesOf(service).every((node) => destroyed.has(node)));
    if (emptied.length > 0 && arrivals.length === 0) {
      const message = `The Service ${listOf(emptied.map(podName))} will be left with no endpoint, because ${workload} runs only on workers that are removed.`;
      return remark(workload, message, { harm: "down", serious: alike.length > 0 });
    }
    const hasOthers = (service: Service): boolean =>
      arrivals.some(({ number }) => number < (stops[0]?.step.number ?? 0)) ||
      [pod, ...alike].every(({ node }) => nodesOf(service).some((other) => other !== node && !destroyed.has(other)));
    const why = whyDaemonStays(pod, its, hasOthers);
    const message = `Some requests to the Service ${listOf(its.map(podName))} may fail while a node is off. The pod of ${workload} stops with its VM, because ${why}.`;
    return why ? remark(workload, message, { harm: "down", maybe: true }) : [];
  });
  return { report: () => findings };
}

function describeSingle(workload: string, pods: readonly Pod[], node: string): string {
  const which = pods.length === 1 ? "its only replica" : `the only one of its ${pods.length} pods that can serve`;
  return `${workload} will be down briefly, while ${which} moves off ${node}.`;
}

const ofCluster = (subject: string, message: string): Finding =>
  remark(subject, message, { harm: "outage", workload: "the whole cluster" });
const ofApi = (when: string): Finding =>
  warning({
    code: "api-outage",
    harm: "outage",
    subject: when,
    workload: "the Kubernetes API",
    message: `The Kubernetes API is down while ${when}. Running pods carry on, but none can be started or moved meanwhile.`,
    fix: "Choose a quiet time.",
  });

/** When the steps take the whole cluster or its API away. */
export function outagesOf({ snapshot, steps, entries }: Projection): Finding[] {
  // A cluster that is off, or not there yet, has nothing to lose.
  if (snapshot.madeUp) return [];
  const stops = isStopped(snapshot) ? [] : steps;
  const outages: Finding[] = [];
  if (stops.some(isFinalStop))
    outages.push(ofCluster("stop", "The whole cluster is stopped with all its workloads, and stays off."));
  if (stops.some(isBriefStop))
    outages.push(
      ofCluster("offline resize", "The whole cluster is down with all its workloads while it is resized offline."),
    );
  const gateway = snapshot.members.find(({ id }) => id === snapshot.network?.apiVia);
  for (const role of ["control", "etcd"] as const) {
    const each = indispensable(snapshot, role);
    const which =
      each ?? (gateway?.role === role && `${gateway.name}, the only control node that the API port is forwarded to,`);
    if (!which) continue;
    const isNeeded = (node: Planned | undefined): boolean => (each ? node?.role === role : node?.member === gateway);
    // A control node whose kubelet hangs still serves the API, until its repair reboots it.
    const reboots = (step: Step): boolean =>
      has("restarts")(step) || ("reboot" in step && !!step.reboot && snapshot.kubernetesError === undefined);
    if (entries.some(({ step, nodes }) => reboots(step) && isNeeded(nodes[0])))
      outages.push(ofApi(`${which} restarts`));
    // CKS upgrades no etcd node.
    if (role === "control" && steps.some(has("serverDrains"))) outages.push(ofApi(`${which} is upgraded`));
  }
  return outages;
}

/** Names the role's nodes if the API needs every one of them. etcd needs a majority, which of two members is both. */
function indispensable({ members }: Roster, role: Role): string | undefined {
  const { length } = members.filter((member) => member.role === role);
  const runsEtcd = role === "etcd" || !members.some((member) => member.role === "etcd");
  if (length === 1) return `the only ${role} node`;
  return length === 2 && runsEtcd ? `either ${role} node` : undefined;
}
