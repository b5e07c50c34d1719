import type { NodeRole } from "../../machines";
import type { Cloud } from "../cloud";
import { difference, sumOf, times } from "../compute/limits";
import { scaleVm } from "../compute/vm-scaling";
import { ApiError } from "../errors";
import type { Cluster, Offering, Vm } from "../records";
import type { Task } from "../task";
import { resizeAndReconcile } from "./live-resize";
import { membersOf, recordedCount, totalNodes } from "./members";
import { failJob, transit } from "./states";

export interface OfferingChange {
  /** Left out on releases that have one offering for all members. */
  role?: NodeRole;
  from: Offering | undefined;
  to: Offering;
  clusterWide: boolean;
  wasRunning: boolean;
}

/** Resizes VMs one by one, with no cordon or drain, and records the offering only after the last. */
export async function changeOffering(task: Task, cluster: Cluster, change: OfferingChange): Promise<void> {
  const { cloud } = task;
  const { role, from, to } = change;
  if (cluster.state !== "Created") {
    checkMembers(cloud, cluster);
    transit(cloud, cluster, "scale");
    for (const vm of role === undefined ? cluster.members : membersOf(cluster, role)) {
      await resize(task, vm, change).catch((error: unknown) => {
        // An error that the job does not expect raises no event, which leaves the cluster in Scaling.
        if (!(error instanceof ApiError)) throw error;
        fail(cloud, cluster, `unable to scale cluster VM : ${vm.name} due to ${error.message}`);
      });
    }
  }
  const count = role === undefined ? totalNodes(cluster) : recordedCount(cluster, role);
  cluster.totals = sumOf([cluster.totals, times(count, difference(to, from ?? to))]);
  if (role !== undefined) cluster.offerings[role] = to;
  if (change.clusterWide) cluster.offering = to;
}

function fail(cloud: Cloud, cluster: Cluster, reason: string): never {
  return failJob(cloud, cluster, `Scaling Kubernetes cluster : ${cluster.name} failed, ${reason}`);
}

function checkMembers(cloud: Cloud, cluster: Cluster): void {
  if (cluster.members.length < totalNodes(cluster)) {
    fail(cloud, cluster, "it is in unstable state as not enough existing VM instances found!");
  }
  // The guard looks at every member, not only at those to be resized.
  const guarded = cloud.hypervisor === "KVM" && !cloud.traits.kvmLiveScaling;
  if (guarded && cluster.members.some((vm) => vm.state === "Running")) {
    fail(cloud, cluster, "scaling Kubernetes cluster with running VMs on hypervisor KVM is not supported!");
  }
}

async function resize(task: Task, vm: Vm, { to, wasRunning }: OfferingChange): Promise<void> {
  const { cloud } = task;
  if (cloud.traits.reconcilesLiveResize) {
    const isLiveNode = wasRunning && cloud.hypervisor === "KVM" && vm.role !== "etcd" && !vm.external;
    const changesSize = vm.size.cpus !== to.cpus || vm.size.memoryMb !== to.memoryMb;
    if (isLiveNode && (changesSize || vm.offering === to)) return resizeAndReconcile(task, vm, to);
    if (vm.offering === to) return;
  }
  await task.wait(scaleVm(cloud, vm, to, "server"));
}
