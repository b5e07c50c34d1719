import type { Snapshot } from "../model/snapshot";
import { poolOf } from "../model/spec";
import type { Draft } from "./draft";

function etcdPorts({ members, network }: Snapshot): number[] {
  return members.flatMap(({ id, role }) => (role === "etcd" ? (network.ssh[id]?.port ?? []) : []));
}

/** Whether the address has an etcd node's rule, which a size change can mistake for the workers' SSH rule. */
export function meetsEtcdRuleFault(snapshot: Snapshot): boolean {
  const ports = etcdPorts(snapshot);
  return snapshot.network.firewall?.some(({ startPort = 0 }) => ports.includes(startPort)) ?? false;
}

/** CKS rebuilds its SSH rules after it has added or deleted a VM. If that fails, the cluster stays in Alert for good. */
export function checkFirewall(draft: Draft): void {
  const { snapshot } = draft;
  const { firewall, ssh } = snapshot.network;
  const calls = draft.steps.filter(({ action }) => action === "grow" || action === "remove").length;
  // A job under way has revoked the rule that it is about to make again.
  if (firewall === undefined || calls === 0 || snapshot.jobRunning) return;
  const refuse = (reason: string): void =>
    draft.refuse(
      `${poolOf(draft.spec, "worker")?.path}size`,
      `A size change would fail half-way and strand the cluster in Alert. ${reason}`,
    );

  const ports = snapshot.members
    .flatMap(({ id, role }) => (role === "etcd" ? [] : (ssh[id]?.port ?? [])))
    .sort((a, b) => a - b);
  const [first = 2222] = ports;
  const sshRule = firewall.findIndex(({ startPort }) => startPort === first);
  if (sshRule < 0)
    refuse(
      `The firewall rule for SSH is missing: add one for TCP ports ${first}-${ports.at(-1) ?? first} to the cluster's address. Its source range may be as narrow as you like.`,
    );
  if (!snapshot.server.can.survivesPortlessRule && firewall.some(({ startPort }) => startPort === undefined))
    refuse(
      `CloudStack ${snapshot.server.release} trips over a firewall rule that has no port range: give it one, or remove it from the cluster's address.`,
    );

  const most = draft.steps.reduce((size, step) => (step.action === "grow" ? Math.max(size, step.size) : size), 0);
  const last =
    first + most + snapshot.members.filter(({ role, external }) => role === "control" || external).length - 1;
  const external = snapshot.members.flatMap(({ id, external }) => (external ? (ssh[id]?.port ?? []) : []));
  const clash = firewall.find(
    ({ protocol, startPort = 0, endPort = startPort }, index) =>
      index !== sshRule && protocol === "tcp" && startPort <= last && endPort >= first && !external.includes(startPort),
  );
  if (clash && most > 0)
    refuse(
      `The firewall rule for ports ${clash.startPort}-${clash.endPort} overlaps ${first}-${last}, which CKS will open for SSH: move or remove it.`,
    );
  if (external.length > 0)
    draft.warnings.push(
      "With an external node attached, size changes have been seen to fail on its SSH rule and leave the cluster in Alert (apache/cloudstack#12633).",
    );

  if (!meetsEtcdRuleFault(snapshot)) return;
  const etcd = etcdPorts(snapshot);
  const fault =
    "CKS can take an etcd node's firewall rule for the workers' SSH rule, once that is the newer one (apache/cloudstack#14159)";
  const way = `Delete the firewall rules for ports ${etcd.join(", ")} first, and add them again afterwards.`;
  const mistaken = firewall.slice(0, Math.max(0, sshRule)).some(({ startPort = 0 }) => etcd.includes(startPort));
  if (mistaken || calls > 1) refuse(`${fault}. ${way}`);
  else draft.warnings.push(`${fault}. This change should pass and the next one would not. To be sure: ${way}`);
}
