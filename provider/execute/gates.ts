import { CksError } from "../model/errors";
import type { Member, Roster } from "../model/snapshot";
import type { NodeRef } from "../model/steps";
import { canForceRecovery, miscounts } from "../plan/alert";
import { mostUnavailable } from "../plan/batches";
import { isHalfResized } from "../plan/repair";
import { withGuest } from "./guests";
import { findMember, idleRoster } from "./look";
import type { StepTask } from "./task";
import { NotYet, until } from "./wait";

export function describeHealth({ name, state, node, health }: Member): string {
  if (state !== "Running") return `${name} is ${state}`;
  return `${name} is ${health !== "up" || node?.ready === false ? "not Ready" : "out of service"}`;
}

export function describeAll(roster: Roster, members: readonly Member[]): string {
  return roster.kubernetesError ?? members.slice(0, 5).map(describeHealth).join(", ");
}

const isOut = (member: Member): boolean =>
  member.health !== "up" || member.node?.cordon === "ours" || isHalfResized(member);

/** What is wrong with etcd or the control plane's own pods, which a Ready Node does not rule out. */
export async function quorumFaults(task: StepTask, roster: Roster, except?: Member): Promise<string[]> {
  const peers = roster.members.filter(({ role, id }) => role !== "worker" && id !== except?.id);
  const faults: string[] = [];
  const canAsk = task.run.ssh !== undefined && roster.cluster.hasKeypair;
  for (const peer of peers.filter(({ role }) => role === "etcd" && canAsk)) {
    if (!(await withGuest(task, peer, (link) => link.read((guest) => guest.etcdHealthy()))))
      faults.push(`etcd on ${peer.name} is not healthy`);
  }
  const nodes = new Set(peers.flatMap(({ node }) => node?.name ?? []));
  if (nodes.size === 0) return faults;
  const pods = await (
    await task.run.sources.kubernetes()
  ).pods({ namespace: "kube-system", labelSelector: "tier=control-plane" });
  return [
    ...faults,
    ...pods
      .filter((pod) => pod.mirror && !pod.ready && nodes.has(pod.node ?? ""))
      .map((pod) => `${pod.name} is not Ready`),
  ];
}

/**
 * Waits until the node may be taken out, and claims its place among those that are. Undefined when it is gone,
 * or `isDone` says that there is nothing to do.
 */
export function awaitTurn(
  task: StepTask,
  ref: NodeRef,
  purpose: "live" | "restart" | "remove",
  isDone: (member: Member) => boolean = () => false,
): Promise<Member | undefined> {
  const { run, pool } = task;
  const onTimeout = (waited: string, detail: string): CksError =>
    new CksError(
      "CKS_UNHEALTHY",
      `${ref.name} cannot be taken out safely, and that has not changed in ${waited}: ${detail}.`,
      "It was left as it is.",
    );
  return until(task, { what: `its turn`, timeoutMs: task.timeouts.ready, interruptible: true, onTimeout }, async () => {
    const roster = await idleRoster(task);
    const me = findMember(task, roster.members, ref);
    if (me === undefined || isDone(me)) return undefined;
    if (me.node?.serverResizing && me.intent === undefined && purpose !== "remove")
      return new NotYet("CKS's own live resize of it is unfinished");
    const stranding = purpose === "restart" && !isHalfResized(me) && !canForceRecovery(roster) ? miscounts(roster) : [];
    const obstacles = [...stranding, ...(me.role === "worker" ? workerObstacles(me) : await quorumObstacles(me))];
    if (obstacles.length > 0) return new NotYet(obstacles.join(", "));
    if (run.failed)
      throw new CksError("CKS_CANCELLED", `${me.name} was not started on, since another node has failed.`);
    run.inFlight.add(me.id);
    return me;

    function workerObstacles(node: Member): string[] {
      if (purpose !== "remove" && isHalfResized(node)) return [];
      if (node.health !== "up") return [describeAll(roster, [node])];
      const workers = roster.members.filter(({ role }) => role === "worker");
      const out = workers.filter((peer) => peer !== node && (isOut(peer) || run.inFlight.has(peer.id)));
      const named = pool.remove.some((entry) => [node.id, node.name.toLowerCase()].includes(entry.toLowerCase()));
      const skipsDown = purpose === "remove" && !named && out.some(({ health }) => health !== "up");
      const budget = mostUnavailable(pool.maxUnavailable, workers.filter(({ external }) => !external).length);
      // Drains side by side would wait on each other's pods if they left no worker to take them.
      const cornered =
        purpose !== "live" &&
        out.length > 0 &&
        workers.every((peer) => peer === node || out.includes(peer) || peer.node?.cordon === "theirs");
      return skipsDown || ((out.length >= budget || cornered) && node.node?.cordon !== "ours")
        ? [describeAll(roster, out)]
        : [];
    }

    async function quorumObstacles(node: Member): Promise<string[]> {
      const resumed = isHalfResized(node);
      // Finishing cannot make things worse when no VM has to stop, or this one has stopped already.
      if (resumed && (purpose === "live" || node.state !== "Running" || node.offering.id !== node.intent?.from))
        return [];
      const out = roster.members.filter(
        (peer) => peer.role !== "worker" && (resumed ? peer !== node && peer.health !== "up" : isOut(peer)),
      );
      return out.length > 0 ? [describeAll(roster, out)] : quorumFaults(task, roster, resumed ? node : undefined);
    }
  });
}

/** Between batches: the whole pool is back in service. */
export async function awaitHealthyPool(task: StepTask): Promise<void> {
  const { pool } = task;
  const onTimeout = (waited: string, detail: string): CksError =>
    new CksError(
      "CKS_UNHEALTHY",
      `The last batch is not healthy after ${waited}, so the rollout goes no further: ${detail}.`,
    );
  await until(
    task,
    { what: "the batch to be healthy", timeoutMs: task.timeouts.ready, interruptible: true, onTimeout },
    async () => {
      const roster = await idleRoster(task);
      const known = new Set(task.run.plan.existing);
      const tolerated = (member: Member): boolean =>
        pool.repair === "none" && member.health === "down" && known.has(member.id);
      const out = roster.members.filter(
        (member) => member.role === pool.role && member.health !== "up" && !tolerated(member),
      );
      return out.length === 0 || new NotYet(describeAll(roster, out));
    },
  );
}
