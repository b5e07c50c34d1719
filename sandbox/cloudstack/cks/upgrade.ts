import type { Cloud } from "../cloud";
import { refuse } from "../errors";
import type { Cluster, Version } from "../records";
import type { Task } from "../task";
import { canReachControlNode } from "./control-node";
import { compareVersions, versionShortfall } from "./requirements";
import { sshNodes } from "./ssh-rules";
import { failJob, transit } from "./states";

export async function upgradeCluster(task: Task, cluster: Cluster, version: Version): Promise<void> {
  const { cloud } = task;
  checkUpgrade(cloud, cluster, version);
  await task.pause();
  transit(cloud, cluster, "upgrade");
  for (const vm of sshNodes(cluster).filter((node) => !node.manualUpgrade)) {
    await task.sleep(cloud.durations("ready"));
    if (vm.guest === undefined || vm.state !== "Running" || !canReachControlNode(cluster)) {
      const reason = `unable to upgrade Kubernetes node on VM : ${vm.name}`;
      failJob(cloud, cluster, `Failed to upgrade Kubernetes cluster : ${cluster.name}, ${reason}`);
    }
    vm.guest.upgrade(vm.id, version.semantic);
    vm.kubernetesVersion = version.semantic;
  }
  cluster.version = version;
  transit(cloud, cluster, "succeed");
}

function checkUpgrade(cloud: Cloud, cluster: Cluster, version: Version): void {
  const subject = `Kubernetes cluster : ${cluster.name}`;
  if (cluster.state !== "Running") refuse(`${subject} is not in running state`);
  if (!version.enabled) refuse(`Kubernetes version ID: ${version.id} for upgrade is in Disabled state`);
  // Only the cluster-wide offering is looked at, even if no node is on it.
  if (cluster.offering === undefined) refuse(`Invalid service offering associated with ${subject}`);
  const shortfall = versionShortfall(cluster.offering, version);
  if (shortfall !== undefined) {
    refuse(`${subject} cannot be upgraded with Kubernetes version : ${version.name} which ${shortfall}`);
  }

  const [from, to] = [cluster.version?.semantic ?? "", version.semantic];
  const versions = `current version: ${from}, upgrade version: ${to}`;
  if (compareVersions(to, from) < 0) refuse(`Kubernetes clusters can not be downgraded, ${versions}`);
  if (to === from && !cloud.traits.acceptsUpgradeToSameVersion) {
    refuse(`Kubernetes clusters can not be upgraded, ${versions}`);
  }
  const distance = (part: number): number => Number(to.split(".")[part]) - Number(from.split(".")[part]);
  if (distance(0) !== 0 || distance(1) > 1) {
    refuse(`Kubernetes clusters can be upgraded between next minor or patch version releases, ${versions}`);
  }
  if (!version.isoReady) {
    refuse(`ISO associated with version : ${version.name} is not in Ready state for datacenter : ${cluster.zone.name}`);
  }
}
