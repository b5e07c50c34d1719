/** The way to a node's guest over SSH, and the state of its static CPU and memory managers. */
import type { GuestReport, StaticManager } from "../guest/commands";
import { hostKeysOf } from "../guest/host-keys";
import type { Guest } from "../guest/ssh";
import { until, type Wait } from "../io/wait";
import { MINUTE } from "../model/duration";
import { CksError, NoAnswer } from "../model/errors";
import type { KubeNode, Member, Network, Vm } from "../model/snapshot";
import { observeSshAddresses } from "../observe/network";
import { readRecord, readRoster } from "./cluster/roster";
import { type StepTask, warn } from "./task";
import { checkRuns } from "./vms";

/** The way to one node's guest. It connects when first used, and again after a connection is lost. */
export class GuestLink {
  #guest?: Guest;

  constructor(
    private readonly task: StepTask,
    private readonly vm: Vm,
  ) {}

  async read<T>(ask: (guest: Guest) => Promise<T>): Promise<T> {
    try {
      return await ask((this.#guest ??= await this.#open()));
    } catch (error) {
      if (error instanceof NoAnswer) {
        this.close();
        this.task.run.sshRoutes = undefined;
        await checkRuns(this.task, this.vm);
      }
      throw error;
    }
  }

  change(act: (guest: Guest) => Promise<void>): Promise<void> {
    return this.read(async (guest) => {
      await this.task.run.channel.beforeChange();
      await act(guest);
    });
  }

  inspect(): Promise<GuestReport> {
    const fix = 'Open the way to it, or set rollout.method to "restart", which needs no SSH.';
    return this.insist((guest) => guest.inspect(), fix);
  }

  /** Reads, and tries again for a while if the guest does not answer. */
  insist<T>(ask: (guest: Guest) => Promise<T>, fix = "Open the way to its SSH port."): Promise<T> {
    const late: Wait["late"] = ["CKS_SSH_FAILED", `${this.vm.name} still cannot be reached over SSH`, fix];
    const timeoutMs = Math.min(MINUTE, this.task.timeouts.ready);
    return until(this.task, { what: `SSH on ${this.task.nameOf(this.vm)}`, timeoutMs, late }, () => this.read(ask));
  }

  close(): void {
    this.#guest?.close();
    this.#guest = undefined;
  }

  async #open(): Promise<Guest> {
    const { task, vm } = this;
    const { ssh } = task.run;
    const network = await sshRoutes(task);
    const address = network.ssh[vm.id];
    if (ssh === undefined || address === undefined)
      throw new CksError(
        "CKS_SSH_FAILED",
        ssh ? `No forwarding rule leads to the SSH port of ${vm.name}.` : "No SSH key is set.",
      );
    const { login, pins } = ssh;
    return ssh.open({
      name: vm.name,
      address: { host: address.host, port: address.port },
      login,
      ...hostKeysOf({ id: vm.id, name: vm.name, address, renumbered: network.kind !== "direct" }, login, pins),
    });
  }
}

/** The ports move only when the members change, and every step looks at those before it connects. */
async function sshRoutes(task: StepTask): Promise<Network> {
  const { run } = task;
  const ids = run.members.map(({ id }) => id).join();
  if (run.sshRoutes?.members !== ids) {
    const record = await readRecord(task);
    const { members } = await readRoster(task, record);
    run.sshRoutes = { members: ids, network: await observeSshAddresses(task.cloud, record, members) };
  }
  return run.sshRoutes.network;
}

export async function withGuest<T>(task: StepTask, vm: Vm, work: (link: GuestLink) => Promise<T>): Promise<T> {
  const link = new GuestLink(task, vm);
  try {
    return await work(link);
  } finally {
    link.close();
  }
}

const NAMES: Record<StaticManager, { title: string; holds: string }> = {
  cpu: { title: "CPU", holds: "exclusive CPUs" },
  memory: { title: "memory", holds: "pinned memory" },
};

/** The static managers whose state records another size than the guest has now. The Node shows the recorded one. */
export function outdatedManagers(guest: GuestReport, node: KubeNode | undefined): StaticManager[] {
  return guest.staticManagers.filter((manager) =>
    manager === "cpu" ? node?.capacity.cpus !== guest.cpus : node?.capacity.memoryKb !== guest.memTotalKb,
  );
}

export function warnOfReset(task: StepTask, { name }: Member, reset: readonly StaticManager[]): void {
  for (const { title, holds } of reset.map((manager) => NAMES[manager]))
    warn(
      task,
      "manager-state-reset",
      `${name} runs the static ${title} manager, whose state had to be reset.`,
      `Restart the pods that need their ${holds}.`,
    );
}
