/** The proposed live resize, in which the server itself brings each guest and kubelet up to date. */
import type { NodeView, ServerShell } from "../../machines";
import { scaleVm } from "../compute/vm-scaling";
import { messageOf, refuse } from "../errors";
import type { Offering, Vm } from "../records";
import type { Task } from "../task";
import { kubectl } from "./control-node";
import { nodeName } from "./members";

const PENDING = "cloudstack.apache.org/cks-live-resize-pending";
const CORDON = "cloudstack.apache.org/cks-live-resize";
const MEMORY_BLOCK_MB = 128;
const NODE_TOLERANCE_KB = 16 * 1024;

type Guest = Awaited<ReturnType<ServerShell["inspect"]>>;

export async function resizeAndReconcile(task: Task, vm: Vm, to: Offering): Promise<void> {
  try {
    const node = await task.wait(readNode(vm));
    const marks = [node.annotations[PENDING], node.annotations[CORDON]].filter((mark) => mark !== undefined);
    if (marks.some((mark) => mark !== vm.cluster.id)) refuse(`Node ${node.name} is marked by another cluster`);
    if (vm.offering !== to || marks.length > 0) await resizeNode(task, vm, node, to);
  } catch (error) {
    refuse(messageOf(error));
  }
}

async function resizeNode(task: Task, vm: Vm, node: NodeView, to: Offering): Promise<void> {
  const { cluster } = vm;
  const shell = vm.guest?.shell(vm.id) ?? refuse(`Unable to reach ${vm.name} over SSH`);
  const patch = (cordoned: boolean | undefined, annotations: Record<string, string | null>): Promise<void> =>
    task.wait(
      kubectl(cluster).patchNode(node.name, cordoned === undefined ? { annotations } : { cordoned, annotations }),
    );

  const before = await task.wait(shell.inspect());
  if (before.onlineCpus > to.cpus || before.onlineMemoryMb - to.memoryMb >= MEMORY_BLOCK_MB) {
    refuse(`The guest of ${vm.name} already exceeds service offering ${to.name}`);
  }
  // A cordon that was already there is neither claimed nor lifted.
  const cordonsNow = !node.cordoned;
  if (cordonsNow) await patch(true, { [PENDING]: cluster.id, [CORDON]: cluster.id });
  else await patch(undefined, { [PENDING]: cluster.id });

  try {
    if (vm.offering !== to) await task.wait(scaleVm(task.cloud, vm, to, "server"));
  } catch (error) {
    if (cordonsNow) await patch(false, { [CORDON]: null });
    throw error;
  }
  await reconcile(task, vm, shell, to);
  const ownsCordon = cordonsNow || CORDON in node.annotations;
  await patch(ownsCordon ? false : undefined, { [PENDING]: null, [CORDON]: null });
}

async function reconcile(task: Task, vm: Vm, shell: ServerShell, to: Offering): Promise<void> {
  const every = task.cloud.waits.resizePoll;
  const guestFits = async (): Promise<boolean> => {
    await shell.bringOnline();
    const { onlineCpus, onlineMemoryMb } = await shell.inspect();
    return onlineCpus === to.cpus && Math.abs(onlineMemoryMb - to.memoryMb) < MEMORY_BLOCK_MB;
  };
  if (!(await task.until(guestFits, { every }))) refuse(`The guest of ${vm.name} did not reach the new capacity`);

  const guest = await task.wait(shell.inspect());
  const nodeFits = async (): Promise<boolean> => isCurrent(await readNode(vm), guest);
  if (!guest.kubeletActive || !(await task.wait(nodeFits()))) await task.wait(shell.restartKubelet());
  if (!(await task.until(nodeFits, { every }))) refuse(`Node ${nodeName(vm)} did not report the new capacity`);
}

function isCurrent(node: NodeView, guest: Guest): boolean {
  return (
    node.ready && node.cpus === guest.onlineCpus && Math.abs(node.memoryKb - guest.memTotalKb) <= NODE_TOLERANCE_KB
  );
}

async function readNode(vm: Vm): Promise<NodeView> {
  const nodes = await kubectl(vm.cluster).nodes();
  return nodes.find((node) => node.name === nodeName(vm)) ?? refuse(`nodes "${nodeName(vm)}" not found`);
}
