import { recordedOffering } from "../../rules/cluster-state";
import { hasCode } from "../../model/errors";
import type { Named, Role, Roster } from "../../model/snapshot";
import { poolOf } from "../../model/spec";
import { warn } from "../events";
import { perform } from "../jobs";
import { idleRecord, idleRoster } from "../cluster/roster";
import { awaitRunning } from "../cluster/recovery";
import { entryParameter, scaleCluster } from "../cluster/scale-call";
import { checkServerDrains, describeCordonsLeft } from "../cluster/server-drains";
import type { Outcome, StepTask } from "../task";

export async function upgrade(task: StepTask, version: Named): Promise<Outcome> {
  const tookEffect = async (): Promise<boolean> => (await idleRecord(task)).kubernetesversionid === version.id;
  if (await tookEffect()) return "skipped";
  await awaitRunning(task);
  await checkServerDrains(task, version);
  const parameters = { id: task.clusterId, kubernetesversionid: version.id };
  await perform(task, {
    what: `upgrade the cluster to ${version.name}`,
    command: "upgradeKubernetesCluster",
    parameters,
    tookEffect,
    wreckage: async () => ((await tookEffect()) ? undefined : describeCordonsLeft(task)),
  });
  return "done";
}

/** Names each role's offering to the server once all its VMs are on it. Whether that records it shows only afterwards. */
export async function record(task: StepTask, roles: readonly Role[]): Promise<Outcome> {
  let recorded = false;
  for (const role of roles) {
    const { cluster, members } = await awaitRunning(task);
    const offering = poolOf(task.run.spec, role)?.offering;
    const onIt = (member: Roster["members"][number]): boolean =>
      member.offering.id === offering?.id && !member.node?.serverResizing;
    if (
      offering === undefined ||
      !members.filter((member) => member.role === role).every(onIt) ||
      recordedOffering(cluster.recorded, role)?.id === offering.id
    )
      continue;
    // A server that has just recorded one role will also take the cluster-wide offering, which keeps plain calls working.
    const whole: boolean = recorded && role === "worker" && members.every(onIt);
    try {
      await scaleCluster(
        task,
        `record ${offering.name}`,
        whole ? { serviceofferingid: offering.id } : entryParameter({ role, offering }),
      );
    } catch (error) {
      if (!hasCode(error, "CKS_JOB_FAILED")) throw error;
      warn(task, "offering-not-recorded", `${error.lines.join(" ")} The nodes themselves are resized.`);
    }
    recorded = recordedOffering((await idleRoster(task)).cluster.recorded, role)?.id === offering.id;
    if (!recorded) break;
  }
  return recorded ? "done" : "skipped";
}
