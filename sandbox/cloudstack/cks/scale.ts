import type { NodeRole } from "../../machines";
import type { Cloud } from "../cloud";
import { messageOf, refuse } from "../errors";
import type { Cluster, Offering } from "../records";
import type { Task } from "../task";
import { kubectl } from "./control-node";
import { membersOf, ROLES, storedOffering } from "./members";
import { changeOffering } from "./offering-step";
import { changesAutoscaling, isMapMode, type ScaleRequest, targetSize } from "./scale-checks";
import { changeSize } from "./size-step";
import { transit } from "./states";

type Step = () => Promise<void>;

/** The scale job after its checks. A failure undoes nothing, and having nothing to do is a success. */
export async function scaleCluster(task: Task, request: ScaleRequest): Promise<void> {
  const { cloud } = task;
  const { cluster, offering } = request;
  const wasRunning = cluster.state === "Running";
  // Only the state keeps two jobs apart, and it changes some time after it was checked.
  await task.pause();

  if (cloud.traits.nodeTypes) await scaleTypeByType(task, request, wasRunning);
  else {
    const resize =
      offering === undefined || offering === cluster.offering
        ? undefined
        : () => changeOffering(task, cluster, { to: offering, from: cluster.offering, clusterWide: true, wasRunning });
    for (const step of workerSteps(task, request, resize)) await step();
  }
  transit(cloud, cluster, "succeed");
}

async function scaleTypeByType(task: Task, request: ScaleRequest, wasRunning: boolean): Promise<void> {
  const { cluster } = request;
  const mapMode = isMapMode(request);
  // The trap: a request that names no offering asks for the cluster-wide one, for every type.
  const fallback = mapMode ? undefined : (request.offering ?? cluster.offering);
  for (const role of ROLES) {
    const to = request.offerings[role] ?? fallback;
    const changesSize = role === "worker" && targetSize(request) !== cluster.size;
    if (mapMode && to === undefined && !changesSize) continue;

    const from = currentOffering(task.cloud, cluster, role);
    const clusterWide = role === "worker" && !mapMode;
    const resize =
      to === undefined || to === from
        ? undefined
        : () => changeOffering(task, cluster, { role, to, from, clusterWide, wasRunning });
    const steps = role === "worker" ? workerSteps(task, request, resize) : resize ? [resize] : [];
    if (steps.length === 0 && task.cloud.traits.returnsAtFirstUnchangedType) return;
    for (const step of steps) await step();
  }
}

function currentOffering(cloud: Cloud, cluster: Cluster, role: NodeRole): Offering {
  const offering =
    cloud.traits.comparesOfferingWith === "stored"
      ? storedOffering(cluster, role)
      : (membersOf(cluster, role)[0]?.offering ?? cluster.offering);
  const type = role.toUpperCase();
  return (
    offering ??
    refuse(`The Kubernetes cluster ${cluster.name} does not have a service offering set for node type ${type}`)
  );
}

function workerSteps(task: Task, request: ScaleRequest, resize: Step | undefined): Step[] {
  const resizing = resize === undefined ? [] : [resize];
  if (changesAutoscaling(request)) return [() => changeAutoscaling(task, request), ...resizing];
  const growth = targetSize(request) - request.cluster.size;
  if (growth === 0) return resizing;
  const sizing: Step = () => changeSize(task, request);
  return growth > 0 ? [...resizing, sizing] : [sizing, ...resizing];
}

async function changeAutoscaling(task: Task, { cluster, autoscaling, min, max }: ScaleRequest): Promise<void> {
  const bounds = autoscaling && min !== undefined && max !== undefined ? { min, max } : undefined;
  transit(task.cloud, cluster, "scale");
  await task.pause();
  try {
    await task.wait(kubectl(cluster).setAutoscaler(bounds));
  } catch (error) {
    // No failure event is raised, so the state stays Scaling.
    refuse(`Failed to autoscale Kubernetes cluster: ${cluster.name} : ${messageOf(error)}`);
  }
  cluster.autoscaling = bounds;
}
