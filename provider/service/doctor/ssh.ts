import { hostKeysOf } from "../../guest/host-keys";
import type { Login } from "../../guest/login";
import { CksError } from "../../model/errors";
import { type Finding, refusal, warning } from "../../model/findings";
import type { Member, Network, Snapshot } from "../../model/snapshot";
import { names } from "../../model/text";
import { poolIdOf } from "../../rules/cluster-state";
import { groupBy } from "../../rules/groups";
import type { Runtime } from "../context";
import type { Target } from "../resolve/resolution";
import { type Check, judged, skipped } from "./check";

const NO_KEY = "No SSH key is set (CKS_SSH_PRIVATE_KEY_FILE, CKS_SSH_PRIVATE_KEY or an agent)";

/** The nodes of a pool are built alike, so one of each is asked. Every etcd node is, for its health. */
export async function checkSsh(
  { session, login, spec }: Target,
  { members, network, cluster }: Snapshot,
): Promise<Check> {
  if (!cluster.hasKeypair) return skipped("SSH", "The cluster has no key pair");
  if (login === undefined) return skipped("SSH", spec.sshKeyMismatch ?? NO_KEY);
  const running = members.filter(
    ({ health, state, external }) => state === "Running" && health !== "down" && !external,
  );
  const asked = [...groupBy(running, poolIdOf)].flatMap(([pool, its]) => (pool === "etcd" ? its : its.slice(0, 1)));
  if (asked.length === 0) return skipped("SSH", "No node is running");
  const { runtime } = session.context.workspace;
  const faults = await Promise.all(asked.map((member) => visit(runtime, login, network, member)));
  const reached = asked.filter((_member, at) => faults[at]?.code !== "ssh-unreachable");
  return judged(
    "SSH",
    reached.length === asked.length
      ? `Logged in to a node of each pool: ${names(reached)}`
      : `Logged in to ${reached.length} of the ${asked.length} nodes that were tried`,
    faults.flatMap((fault) => fault ?? []),
  );
}

async function visit(
  { openGuest }: Runtime,
  login: Login,
  network: Network,
  { name, id, role }: Member,
): Promise<Finding | undefined> {
  const unreachable = (why = ""): Finding =>
    warning({
      code: "ssh-unreachable",
      nodes: [name],
      message: `SSH to ${name} failed. ${why}`,
      fix:
        role === "etcd"
          ? "Without SSH, etcd nodes can be resized only offline."
          : "Without SSH, its pool cannot be resized live.",
    });
  const address = network.ssh[id];
  if (address === undefined) return unreachable("No forwarding rule leads to its SSH port.");
  try {
    const guest = await openGuest({
      name,
      address,
      login,
      ...hostKeysOf({ id, name, address, renumbered: network.kind !== "direct" }, login, {}),
    });
    const isSound = await guest
      .inspect()
      .then(() => role !== "etcd" || guest.etcdHealthy())
      .finally(() => guest.close());
    const fix = "Repair that member before you change a control or etcd node.";
    return isSound
      ? undefined
      : refusal({ code: "etcd-unhealthy", nodes: [name], message: `etcd on ${name} is not healthy.`, fix });
  } catch (error) {
    return unreachable(CksError.from(error).lines[0]);
  }
}
