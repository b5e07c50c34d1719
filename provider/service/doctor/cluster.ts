/** Our assumptions about one cluster: its state, its roles, the ways to it, and its certificates. */
import { hostKeysOf } from "../../guest/host-keys";
import { describeExpiry } from "../../model/certificates";
import { CksError } from "../../model/errors";
import { type Finding, refusal, warning } from "../../model/findings";
import { type Member, ROLES, type Snapshot } from "../../model/snapshot";
import { count, names } from "../../model/text";
import { explainAlert } from "../../plan/alert";
import { factsOf } from "../../plan/checks/facts";
import { countNodes } from "../../plan/summary";
import { isStopped, poolIdOf } from "../../rules/cluster-state";
import { groupBy } from "../../rules/groups";
import type { Sources } from "../../observe/sources";
import type { Target } from "../resolve/resolution";
import { unreadKubernetes } from "../status";
import { type Check, judged, skipped } from "./check";

/** Each of these rules out every change, whatever the plan. */
const GRAVE = ["roles-unclear", "cluster-failed"];
const APART = ["roles-unclear", "certificate-expiry"];

export async function checkCluster(target: Target, snapshot: Snapshot, sources: Sources): Promise<Check[]> {
  const { cluster, members } = snapshot;
  const facts = factsOf(snapshot).map((fact) => (GRAVE.includes(fact.code) ? refusal(fact) : fact));
  const about = (code: string): Finding[] => facts.filter((fact) => fact.code === code);
  const roles = ROLES.flatMap((role) => {
    const { length } = members.filter((member) => member.role === role);
    return length > 0 ? countNodes(length, role) : [];
  });
  return [
    judged("State", cluster.state, [
      ...explainAlert(snapshot).map(refusal),
      ...facts.filter(({ code }) => !APART.includes(code)),
    ]),
    judged("Roles", roles.join(", ") || "The cluster has no VM", about("roles-unclear")),
    checkApiServer(snapshot),
    await checkCertificates(sources, about("certificate-expiry")),
    await checkSsh(target, snapshot),
  ];
}

function checkApiServer(snapshot: Snapshot): Check {
  const { members, pods, kubernetesError } = snapshot;
  if (isStopped(snapshot)) return skipped("API server", "The cluster is stopped");
  const read = `Read ${count(members.filter(({ node }) => node).length, "Node")} and ${count(pods.length, "pod")}`;
  return judged(
    "API server",
    kubernetesError === undefined ? read : "Not reached",
    unreadKubernetes(snapshot).map(refusal),
  );
}

async function checkCertificates(sources: Sources, expiring: Finding[]): Promise<Check> {
  const kubernetes = await sources.kubernetes().catch(() => undefined);
  const dates = kubernetes?.expiring(Infinity) ?? [];
  if (dates.length === 0) return skipped("Certificates", "There is no certificate to read");
  return judged(
    "Certificates",
    dates.map(describeExpiry).join(" "),
    dates.some(({ passed }) => passed) ? expiring.map(refusal) : expiring,
  );
}

/** The nodes of a pool are built alike, so one of each is asked. Only a live resize and etcd's health need SSH. */
async function checkSsh({ session, login, spec }: Target, { members, network, cluster }: Snapshot): Promise<Check> {
  if (!cluster.hasKeypair && login === undefined) return skipped("SSH", "The cluster has no key pair");
  if (login === undefined)
    return skipped(
      "SSH",
      spec.sshKeyMismatch ?? "No SSH key is set (CKS_SSH_PRIVATE_KEY_FILE, CKS_SSH_PRIVATE_KEY or an agent)",
    );
  const running = members.filter(
    ({ health, state, external }) => state === "Running" && health !== "down" && !external,
  );
  const asked = [...groupBy(running, poolIdOf).values()].flatMap((pool) => pool[0] ?? []);
  if (asked.length === 0) return skipped("SSH", "No node is running");
  const faultOf = async (member: Member): Promise<string | undefined> => {
    const { name, id, role } = member;
    const address = network.ssh[id];
    if (address === undefined) return `No forwarding rule leads to the SSH port of ${name}.`;
    const keys = hostKeysOf({ id, name, address, renumbered: network.kind !== "direct" }, login, {});
    const guest = await session.context.workspace.runtime.openGuest({ name, address, login, ...keys });
    try {
      await guest.inspect();
      return role === "etcd" && !(await guest.etcdHealthy()) ? `etcd on ${name} is not healthy.` : undefined;
    } finally {
      guest.close();
    }
  };
  const faults = await Promise.all(
    asked.map((one) => faultOf(one).catch((error: unknown) => CksError.from(error).lines[0])),
  );
  const fix = "Without SSH, nodes can be resized only by restart, and etcd nodes only offline.";
  const findings = faults.flatMap((message) => (message ? warning({ code: "ssh-unreachable", message, fix }) : []));
  const reached = asked.filter((_member, at) => faults[at] === undefined);
  return judged("SSH", reached.length > 0 ? `Logged in to ${names(reached)}` : "Not reached", findings);
}
