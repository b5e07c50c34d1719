import type { MachineInfo } from "../kubernetes/kubelet-reports";
import type { Kubelet } from "../kubernetes/kubelet";
import type { Cancel, Pace } from "../pace";

/** The file /var/lib/kubelet/cpu_manager_state. Only the static policy lists CPUs in it. */
export interface CpuManagerState {
  policy: "none" | "static";
  cpus?: number;
}

interface UnitSetting {
  pace: Pace;
  kubelet: Kubelet;
  machineInfo: () => MachineInfo;
  restarted: (durationMs: number) => void;
  changed: () => void;
}

/** The systemd unit `kubelet`, with the file that can keep it from starting. */
export class KubeletUnit {
  /** As `systemctl is-active` prints it. A unit that keeps crashing is `activating`. */
  state: "active" | "inactive" | "activating" = "inactive";
  serving = false;
  /** It is on the disk, so it outlives a reboot. */
  stateFile: CpuManagerState | undefined;
  #policy: CpuManagerState["policy"] = "none";
  #hang: "untilReboot" | "forGood" | undefined;
  #starting: Cancel | undefined;

  constructor(private readonly setting: UnitSetting) {}

  /** The boot's own duration already covers the start. */
  startWithBoot(): void {
    this.state = "active";
    this.#comeUp();
  }

  stopWithMachine(): void {
    if (this.#hang === "untilReboot") this.#hang = undefined;
    this.stop();
  }

  /** systemd calls it active at once, before it has reported or crashed. */
  start(): void {
    if (this.state === "active") return;
    this.state = "active";
    this.#starting = this.setting.pace.perform("kubeletRestart", (durationMs) => {
      this.setting.restarted(durationMs);
      this.#comeUp();
    });
  }

  stop(): void {
    this.#starting?.();
    this.state = "inactive";
    this.#fallSilent();
  }

  restart(): void {
    this.stop();
    this.start();
  }

  /** systemd keeps retrying a unit that crashes, so this alone revives one. */
  removeStateFile(): void {
    this.stateFile = undefined;
    if (this.state === "activating") this.start();
  }

  hang(how: "untilReboot" | "forGood"): void {
    this.#hang = how;
    this.#fallSilent();
  }

  /** As if it had been set up so before its last start. */
  useStaticCpuManager(): void {
    this.#policy = "static";
    if (this.stateFile) this.stateFile = { policy: "static", cpus: this.setting.machineInfo().cpus };
  }

  #comeUp(): void {
    if (this.#hang) return;
    const info = this.setting.machineInfo();
    if (this.stateFile?.cpus !== undefined && this.stateFile.cpus !== info.cpus) {
      this.state = "activating";
      return;
    }
    this.stateFile = { policy: this.#policy, cpus: this.#policy === "static" ? info.cpus : undefined };
    this.serving = true;
    // First, since on a control node this is what brings the API server up.
    this.setting.changed();
    this.setting.kubelet.start(info);
  }

  #fallSilent(): void {
    this.serving = false;
    this.setting.kubelet.stop();
    this.setting.changed();
  }
}
