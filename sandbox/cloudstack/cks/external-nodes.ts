/** Adding and removing nodes that CKS did not make. Neither job looks at the cluster's state. */
import { applyRules } from "../compute/networks";
import { rebootVm, recordVm, unlink, wipeGuest } from "../compute/vms";
import { messageOf, refuse } from "../errors";
import type { Cluster, PublicAddress, Vm } from "../records";
import type { Task } from "../task";
import { awaitReadyCount, canReachControlNode, kubectl } from "./control-node";
import { installKubernetes, nodeName, totalNodes } from "./members";
import { closeExternalNode, forwardToExternalNode, sshNodes } from "./ssh-rules";
import { failJob, transit } from "./states";

function publicSide(cluster: Cluster): { address: PublicAddress; firstPort: number } {
  const [address, firstPort] = [cluster.network?.address, cluster.machines?.ssh.firstPort];
  if (address === undefined || firstPort === undefined) {
    refuse(`Failed to retrieve public IP for the network: ${cluster.network?.name}`);
  }
  return { address, firstPort };
}

export async function addNodes(task: Task, cluster: Cluster, asked: Vm[], manualUpgrade: boolean): Promise<void> {
  const { cloud } = task;
  await task.pause();
  const vms = asked.filter((vm) => !vm.removed && vm.template.forCks && vm.network === cluster.network && !vm.member);
  if (vms.length === 0) refuse("No valid nodes found to be added to the Kubernetes cluster");
  const { address, firstPort } = publicSide(cluster);

  transit(cloud, cluster, "addNodes");
  try {
    for (const [index, vm] of vms.entries()) {
      // After a middle node was removed, this port can be in use.
      forwardToExternalNode(cloud, address, firstPort + sshNodes(cluster).length + index, vm);
      await task.wait(rebootVm(cloud, vm));
    }
  } catch (error) {
    failJob(cloud, cluster, `Failed to add nodes to Kubernetes cluster : ${cluster.name} due to: ${messageOf(error)}`);
  }
  for (const vm of vms) {
    Object.assign(vm, { member: true, external: true, manualUpgrade });
    cluster.members.push(vm);
    cluster.size++;
    recordVm(cloud, vm, "server");
  }
  await task.wait(installKubernetes(cloud, cluster, vms));
  // The result is ignored: with a member down, the job waits out its deadline and then succeeds.
  await awaitReadyCount(task, cluster, totalNodes(cluster));
  transit(cloud, cluster, "succeed");
}

/** It checks neither that a VM is external nor that it is a member, and its drain does nothing. */
export async function removeNodes(task: Task, cluster: Cluster, asked: Vm[]): Promise<void> {
  const { cloud } = task;
  await task.pause();
  const vms = asked.filter((vm) => !vm.removed);
  if (vms.length === 0) refuse("No valid nodes found to be removed from the Kubernetes cluster");
  const { address, firstPort } = publicSide(cluster);

  transit(cloud, cluster, "removeNodes");
  await task.pause();
  try {
    for (const vm of vms) {
      if (!canReachControlNode(cluster)) refuse("unable to reach the control node");
      const hasSsh = address.forwards.some((to) => to.vm === vm && to.privatePort === 22 && to.publicPort >= firstPort);
      if (hasSsh) {
        if (vm.state !== "Running") refuse(`unable to reach ${vm.name}`);
        wipeGuest(vm);
        await task.wait(kubectl(cluster).deleteNode(nodeName(vm)));
      }
      closeExternalNode(address, vm);
      if (vm.cluster === cluster && vm.member) unlink(cloud, vm, "server");
      cluster.size--;
      await task.wait(applyRules(cloud, cluster));
    }
  } catch (error) {
    failJob(cloud, cluster, `Failed to remove node(s) from Kubernetes cluster ID: ${cluster.id}: ${messageOf(error)}`);
  }
  transit(cloud, cluster, "succeed");
}
