import type { Cloud } from "../cloud";
import { estimateFindsRoom, sumOf, times } from "../compute/limits";
import { applyRules } from "../compute/networks";
import { expungeVm } from "../compute/vms";
import type { Cluster, Vm } from "../records";
import type { Task } from "../task";
import { awaitReadyCount, canReachControlNode, kubectl } from "./control-node";
import { installKubernetes, isDown, membersOf, nodeName, provisionNodes, totalNodes } from "./members";
import { type ScaleRequest, targetSize } from "./scale-checks";
import { rebuildSshRules } from "./ssh-rules";
import { failJob, transit } from "./states";

/** `size` is written last, so a failure on the way leaves it at odds with the members. */
export async function changeSize(task: Task, request: ScaleRequest): Promise<void> {
  const { cloud } = task;
  const { cluster } = request;
  const size = targetSize(request);
  const growth = size - cluster.size;
  const offering = cluster.offering ?? fail(cloud, cluster, ", cluster service offering not found");
  if (growth > 0 && !estimateFindsRoom(cloud, times(growth, offering))) {
    fail(cloud, cluster, ` in zone : ${cluster.zone.name}, insufficient capacity`);
  }
  if (cluster.state !== "Created") {
    if (cluster.members.length < totalNodes(cluster)) {
      fail(cloud, cluster, ", it is in unstable state as not enough existing VM instances found");
    }
    transit(cloud, cluster, "scale");
    if (growth > 0) await grow(task, cluster, growth);
    else await shrink(task, cluster, request.nodes ?? victims(cloud, cluster, size));
  }
  cluster.size = size;
  cluster.totals = sumOf([cluster.totals, times(growth, cluster.offerings.worker ?? offering)]);
  if (request.offerings.worker !== undefined) cluster.offerings.worker = request.offerings.worker;
}

function fail(cloud: Cloud, cluster: Cluster, reason: string): never {
  return failJob(cloud, cluster, `Scaling failed for Kubernetes cluster : ${cluster.name}${reason}`);
}

async function rebuildRules(task: Task, cluster: Cluster, grew: boolean): Promise<boolean> {
  try {
    rebuildSshRules(task.cloud, cluster, grew);
    return true;
  } catch {
    return false;
  } finally {
    await task.wait(applyRules(task.cloud, cluster));
  }
}

async function grow(task: Task, cluster: Cluster, count: number): Promise<void> {
  const { cloud } = task;
  const before = new Set(cluster.members);
  const added = (): Vm[] => cluster.members.filter((vm) => !before.has(vm));
  const giveUp = async (text: string): Promise<never> => {
    if (cloud.traits.cleansUpFailedGrowth) for (const vm of added()) await task.wait(expungeVm(cloud, vm, "server"));
    return failJob(cloud, cluster, text);
  };
  const subject = `for Kubernetes cluster : ${cluster.name}`;

  await provisionNodes(task, cluster, "worker", count).catch(() =>
    giveUp(`Scaling failed ${subject}, unable to provision node VM in the cluster`),
  );
  if (!(await rebuildRules(task, cluster, true)))
    await giveUp(`Scaling failed ${subject}, unable to update network rules`);
  await task.wait(installKubernetes(cloud, cluster, added()));
  const excused = cloud.traits.scalesInAlert ? membersOf(cluster, "worker").filter(isDown).length : 0;
  if (!(await awaitReadyCount(task, cluster, totalNodes(cluster) + count - excused))) {
    await giveUp(`Scaling unsuccessful ${subject} as it does not have desired number of nodes in ready state`);
  }
}

/** In the order of their removal. No release looks at their health. */
function victims(cloud: Cloud, cluster: Cluster, size: number): Vm[] {
  const workers = membersOf(cluster, "worker").filter((vm) => !vm.external);
  switch (cloud.traits.shrinkVictims) {
    case "by-position":
      return cluster.members.slice(cluster.controlNodes + size).reverse();
    case "miscounted": {
      const from = cluster.controlNodes + size - 1;
      // Nothing catches this, so the cluster stays in Scaling.
      if (from > workers.length) throw new Error(`fromIndex(${from}) > toIndex(${workers.length})`);
      return workers.slice(from).reverse();
    }
    case "newest-workers":
      if (cloud.traits.scalesInAlert) workers.sort((a, b) => Number(isDown(a)) - Number(isDown(b)));
      return workers.slice(size).reverse();
  }
}

async function shrink(task: Task, cluster: Cluster, vms: Vm[]): Promise<void> {
  const { cloud } = task;
  for (const vm of vms.filter((other) => !other.external)) {
    if (!(await removeNode(task, vm))) {
      fail(cloud, cluster, `, failed to remove Kubernetes node: ${nodeName(vm)} running on VM : ${vm.name}`);
    }
    await task.wait(expungeVm(cloud, vm, "server"));
  }
  if (!(await rebuildRules(task, cluster, false))) fail(cloud, cluster, ", unable to update network rules");
}

/** A command that exits non-zero fails at once. One that times out, or cannot connect, is tried once more. */
async function removeNode(task: Task, vm: Vm, triesLeft = 1): Promise<boolean> {
  const { clock, traits, waits } = task.cloud;
  const { cluster } = vm;
  const drains = !(traits.scalesInAlert && isDown(vm));
  if (drains && traits.drainsWithDroppedFlag) return false;
  const started = clock.now();
  try {
    if (drains) await task.wait(kubectl(cluster).drain(nodeName(vm), waits.drain));
    await task.wait(kubectl(cluster).deleteNode(nodeName(vm)));
    return true;
  } catch {
    const exited = canReachControlNode(cluster) && clock.now() - started < waits.drain;
    if (exited || triesLeft === 0) return false;
    await task.sleep(waits.drainRetry);
    return removeNode(task, vm, triesLeft - 1);
  }
}
