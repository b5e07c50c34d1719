/** Our assumptions about one cluster: its state, its roles, the ways to it, and its certificates. */
import { describeExpiry } from "../../model/certificates";
import { type Finding, refusal, warning } from "../../model/findings";
import { ROLES, type Snapshot } from "../../model/snapshot";
import { count } from "../../model/text";
import { downNodes, explainAlert } from "../../plan/alert";
import { expiringCertificates, factsOf } from "../../plan/checks/facts";
import { countNodes } from "../../plan/summary";
import { isStopped } from "../../rules/cluster-state";
import type { Sources } from "../../observe/sources";
import type { Target } from "../resolve/resolution";
import { unreadKubernetes } from "../status";
import { type Check, judged, skipped } from "./check";
import { checkSsh } from "./ssh";

/** Each of these rules out every change, whatever the plan. */
const GRAVE = ["roles-unclear", "cluster-failed", "cluster-stuck"];
const APART = ["roles-unclear", "certificate-expiry", "release-contradicted"];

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
      ...[...explainAlert(snapshot), ...downNodes(snapshot)].map(refusal),
      ...facts.filter(({ code }) => !APART.includes(code)),
    ]),
    judged("Roles", roles.join(", ") || "The cluster has no VM", about("roles-unclear")),
    checkApiServer(snapshot),
    await checkCertificates(sources, snapshot),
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

async function checkCertificates(sources: Sources, snapshot: Snapshot): Promise<Check> {
  const kubernetes = await sources.kubernetes().catch(() => undefined);
  const dates = kubernetes?.expiring(Infinity) ?? [];
  if (dates.length === 0) return skipped("Certificates", "There is no certificate to read");
  const expiring = expiringCertificates(snapshot);
  const severity = dates.some(({ passed }) => passed) ? refusal : warning;
  return judged("Certificates", dates.map(describeExpiry).join(" "), expiring ? [severity(expiring)] : []);
}
