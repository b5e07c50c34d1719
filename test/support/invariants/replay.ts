import type { CallEvent, HistoryEvent } from "../../../sandbox/history";
import { CORDON_MARK, isInService, isUp, type Machine } from "./machine";

/** A change to a cluster that the client asked CKS for. What the server then does there is the client's doing. */
export interface Job {
  index: number;
  name: string;
}

/** An event that concerns one machine. */
export interface Change {
  index: number;
  event: HistoryEvent;
  before: Machine;
  after: Machine;
  /** The index at which the client did it or asked for it. Missing when it is someone else's doing. */
  cause?: number;
  /** The client did it with no CKS job in between. */
  direct: boolean;
  job?: Job;
}

const HALTS_A_GUEST = /^(stop|reboot|destroy)VirtualMachine$/;

/** The state of every cluster, rebuilt one event at a time. */
export class Replay {
  readonly clusterStates = new Map<string, string>();
  #machines = new Map<string, Machine>();
  #vmIds = new Map<string, string>();
  #jobs = new Map<string, Job>();
  /** Guest events name no actor, so they are put down to the client's last call that could have caused them. */
  #guestCalls = new Map<string, number>();

  machines(clusterId?: string): Machine[] {
    return [...this.#machines.values()].filter(({ vm }) => clusterId === undefined || vm.clusterId === clusterId);
  }

  apply(event: HistoryEvent, index: number): Change | undefined {
    if (event.kind === "call") return void this.#noteCall(event, index);
    if (event.kind === "cluster") return void this.clusterStates.set(event.clusterId, event.state);
    if (event.kind === "operation") return undefined;
    if (event.kind === "vm" && !this.#machines.has(event.vmId)) {
      this.#machines.set(event.vmId, { vm: event, born: index });
      this.#vmIds.set(nodeKey(event.clusterId, event.name), event.vmId);
    }
    const vmId =
      "vmId" in event
        ? event.vmId
        : this.#vmIds.get(nodeKey(event.clusterId, event.kind === "pod" ? event.node : event.name));
    const before = vmId === undefined ? undefined : this.#machines.get(vmId);
    if (!before) return undefined;

    const job = this.#jobs.get(event.clusterId);
    const cause = this.#cause(event, index, before, job);
    const after = advance(before, event, index, cause !== undefined);
    this.#machines.set(after.vm.vmId, after);
    if (!isInService(before) && isInService(after)) this.#guestCalls.delete(after.vm.vmId);
    return { index, event, before, after, cause, direct: "actor" in event && event.actor === "client", job };
  }

  #noteCall({ changing, actor, api, name, clusterId, vmId }: CallEvent, index: number): void {
    if (!changing) return;
    if (api === "cloudstack" && clusterId && name.includes("KubernetesCluster")) {
      if (actor === "client") this.#jobs.set(clusterId, { index, name });
      else this.#jobs.delete(clusterId);
    }
    if (vmId && (api === "ssh" || HALTS_A_GUEST.test(name))) {
      if (actor === "client") this.#guestCalls.set(vmId, index);
      else this.#guestCalls.delete(vmId);
    }
  }

  #cause(event: HistoryEvent, index: number, before: Machine, job?: Job): number | undefined {
    if (event.kind === "guest" || event.kind === "pods-lost") return this.#guestCalls.get(event.vmId);
    // Readiness follows from what happened to the guest, whoever reports it.
    if (event.kind === "node" && event.exists && event.cordoned === !!before.cordon && event.actor !== "client") {
      return undefined;
    }
    // CKS evicts. It is Kubernetes's controllers that delete, as when a Deployment is scaled down.
    if (event.kind === "pod" && event.how === "deleted" && event.actor === "server") return undefined;
    if (!("actor" in event) || event.actor === "operator") return undefined;
    return event.actor === "client" ? index : job?.index;
  }
}

const nodeKey = (clusterId: string, name: string) => `${clusterId}/${name.toLowerCase()}`;

function advance(before: Machine, event: HistoryEvent, index: number, ours: boolean): Machine {
  const after = { ...before };
  if (event.kind === "guest") after.guest = event;
  if (event.kind === "vm") {
    after.vm = event;
    if (event.cpus !== before.vm.cpus || event.memoryMb !== before.vm.memoryMb) after.resize = { index, ours };
    // A test may stop a VM before a real API server has shown its Node.
    if (before.vm.state === "Running" && event.state !== "Running") after.joined = true;
  }
  if (event.kind === "node") {
    after.node = event.exists ? event : undefined;
    after.notReadySince = after.node?.ready ? undefined : (before.notReadySince ?? event.at);
    // A test can stage an interrupted run by setting a cordon with our mark.
    const cordon = { index, ours: ours || CORDON_MARK in event.annotations };
    after.cordon = after.node?.cordoned ? (before.cordon ?? cordon) : undefined;
  }
  if (isUp(after)) return { ...after, joined: true, outage: undefined };
  return after.joined ? { ...after, outage: before.outage ?? { index, ours } } : after;
}
