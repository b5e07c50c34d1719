import type { Cloud } from "../cloud";
import { refuse } from "../errors";
import type { Cluster, ClusterState } from "../records";
import type { Traits } from "../releases";

export type StateEvent =
  | "start"
  | "stop"
  | "scale"
  | "upgrade"
  | "addNodes"
  | "removeNodes"
  | "destroy"
  | "fault"
  | "recover"
  | "succeed"
  | "fail"
  | "failCreate";

type Exits = Partial<Record<StateEvent, ClusterState>>;

function exits(traits: Traits, state: ClusterState): Exits {
  const settled: Exits = {
    stop: "Stopping",
    destroy: "Destroying",
    addNodes: "Importing",
    removeNodes: "RemovingNodes",
  };
  switch (state) {
    case "Created":
      return { start: "Starting" };
    case "Starting":
      return { succeed: "Running", fail: "Alert", failCreate: "Error", stop: "Stopping" };
    case "Running":
      return { ...settled, fault: "Alert", scale: "Scaling", upgrade: "Upgrading" };
    case "Alert":
      return {
        ...settled,
        recover: "Recovering",
        succeed: traits.successClearsAlert ? "Running" : undefined,
        scale: traits.scalesInAlert ? "Scaling" : undefined,
      };
    case "Stopped":
      return {
        start: "Starting",
        destroy: "Destroying",
        scale: traits.scalingStoppedState ? "ScalingStoppedCluster" : undefined,
      };
    case "Stopping":
    case "ScalingStoppedCluster":
      return { succeed: "Stopped", fail: "Alert" };
    case "Scaling":
    case "Upgrading":
    case "Recovering":
      return { succeed: "Running", fail: "Alert" };
    case "Importing":
    case "RemovingNodes":
      return { succeed: "Running", fail: "Running" };
    case "Error":
      return { destroy: "Destroying" };
    case "Destroying":
      return { succeed: "Destroyed" };
    case "Destroyed":
      return {};
  }
}

export function setState(cloud: Cloud, cluster: Cluster, state: ClusterState): void {
  cluster.state = state;
  cloud.history.record({ kind: "cluster", clusterId: cluster.id, state });
}

/** An event with no transition is ignored, and the operation that raised it carries on. */
export function transit(cloud: Cloud, cluster: Cluster, event: StateEvent): void {
  const next = exits(cloud.traits, cluster.state)[event];
  if (next !== undefined) setState(cloud, cluster, next);
}

/** Ends a job. A state that no job has entered yet, such as Running, is left alone. */
export function failJob(cloud: Cloud, cluster: Cluster, text: string): never {
  transit(cloud, cluster, "fail");
  return refuse(text);
}
