import type { ChangeCommand } from "../../cloudstack/commands";
import { CksError } from "../../model/errors";
import type { Named, Vm } from "../../model/snapshot";
import { JobFailed, perform } from "../jobs";
import { settledVm } from "../cluster/roster";
import type { StepTask } from "../task";

async function changeVm(
  task: StepTask,
  vm: Named,
  what: string,
  command: ChangeCommand,
  done: (vm: Vm) => boolean,
  serviceofferingid?: string,
): Promise<void> {
  await perform(task, {
    what,
    command,
    parameters: { id: vm.id, serviceofferingid },
    tookEffect: async () => done(await settledVm(task, vm)),
  });
}

export function stopVm(task: StepTask, vm: Named): Promise<void> {
  return changeVm(task, vm, `stop ${vm.name}`, "stopVirtualMachine", ({ state }) => state === "Stopped");
}

export async function startVm(task: StepTask, vm: Named): Promise<void> {
  try {
    await changeVm(task, vm, `start ${vm.name}`, "startVirtualMachine", ({ state }) => state === "Running");
  } catch (error) {
    if (!(error instanceof JobFailed)) throw error;
    task.run.wontStart.add(vm.id);
    throw new CksError("CKS_VM_WONT_START", `${vm.name} will not start: ${error.reason}`);
  }
}

/** The server refuses this for a VM that has the offering already, so the caller compares first. */
export function scaleVm(task: StepTask, vm: Named, to: Named): Promise<void> {
  return changeVm(
    task,
    vm,
    `scale ${vm.name} to ${to.name}`,
    "scaleVirtualMachine",
    ({ offering }) => offering.id === to.id,
    to.id,
  );
}

export function rebootVm(task: StepTask, vm: Named): Promise<void> {
  return perform(task, { what: `reboot ${vm.name}`, command: "rebootVirtualMachine", parameters: { id: vm.id } });
}

/** Ends a wait for a guest whose VM is off. */
export async function checkRuns({ cloud }: StepTask, { id, name }: Named): Promise<void> {
  if ((await cloud.vms([id]))[0]?.state === "Stopped")
    throw new CksError(
      "CKS_NODE_NOT_READY",
      `${name} is Stopped, and this run did not stop it. The next run starts it.`,
    );
}

export function offeringById({ run }: StepTask, id: string): Named {
  return run.offerings.find((offering) => offering.id === id) ?? { id, name: id };
}
