import type { Cloud } from "../cloud";
import type { Cluster } from "../records";
import { Task } from "../task";
import { awaitApi, awaitDashboard, fetchKubeconfig, readyCount } from "./control-node";
import { totalNodes } from "./members";
import { transit } from "./states";

/** Scans until the management server stops. */
export function startScanner(cloud: Cloud, firstPassInMs: number): void {
  const task = new Task(cloud);
  void (async () => {
    await task.sleep(firstPassInMs);
    for (;;) {
      for (const cluster of cloud.all("clusters")) if (cluster.managed) await scan(task, cluster);
      await task.sleep(cloud.durations("scan"));
    }
  })();
}

/** Busy states are never scanned, so a job that dies leaves its state for good. */
async function scan(task: Task, cluster: Cluster): Promise<void> {
  const { cloud } = task;
  const allAre = (state: string): boolean =>
    cluster.members.length >= totalNodes(cluster) && cluster.members.every((vm) => vm.state === state);

  if (cluster.state === "Running" && !allAre("Running")) return transit(cloud, cluster, "fault");
  if (cluster.state !== "Alert") return;
  if (allAre("Stopped")) {
    transit(cloud, cluster, "stop");
    transit(cloud, cluster, "succeed");
  } else if (allAre("Running") && (await hasRecovered(task, cluster)) && cluster.state === "Alert") {
    transit(cloud, cluster, "recover");
    transit(cloud, cluster, "succeed");
  }
}

async function hasRecovered(task: Task, cluster: Cluster): Promise<boolean> {
  const { cloud } = task;
  const total = totalNodes(cluster);
  if (cluster.members.length !== total) return false;
  if ((await task.wait(readyCount(cloud, cluster).catch(() => undefined))) !== total) return false;
  const deadline = cloud.clock.now() + cloud.waits.recovery;
  return (
    (await awaitApi(task, cluster, deadline)) && fetchKubeconfig(cluster) && awaitDashboard(task, cluster, deadline)
  );
}
