import { isFinished, isReady, isTerminating, type Budget, type Pod } from "../kubernetes/objects";
import type { DeleteOptions, Place } from "../kubernetes/paths";
import type { Pace } from "../pace";
import { budgetsOver } from "./budgets";
import type { Registry } from "./registry";
import { StatusError, badRequest } from "../kubernetes/status";

export interface Eviction {
  metadata?: Place;
  deleteOptions?: DeleteOptions;
}

const NO_ROOM = "Cannot evict pod as it would violate the pod's disruption budget.";
const TWO_BUDGETS = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.";

export function evict(registry: Registry, pace: Pace, place: Place, eviction: Eviction, dryRun: boolean): void {
  if (eviction.metadata?.name !== place.name) throw badRequest("name in URL does not match name in Eviction object");
  const pod = registry.require("pods", place);
  const budget = budgetToCharge(registry, pod);
  if (budget) {
    requireRoom(budget);
    // Charged before the preconditions are checked, so a wrong uid spends the budget too.
    const disruptedPods = { ...budget.status.disruptedPods, [pod.metadata.name]: pace.timestamp() };
    const status = { ...budget.status, disruptedPods, disruptionsAllowed: budget.status.disruptionsAllowed - 1 };
    registry.update("poddisruptionbudgets", { ...budget, status }, dryRun);
  }
  registry.delete("pods", place, eviction.deleteOptions, dryRun);
}

function budgetToCharge(registry: Registry, pod: Pod): Budget | undefined {
  if (pod.status.phase === "Pending" || isFinished(pod) || isTerminating(pod)) return undefined;
  const [budget, another] = budgetsOver(registry.store, pod);
  if (another) throw new StatusError(500, undefined, TWO_BUDGETS);
  if (!budget || isReady(pod)) return budget;
  const { currentHealthy, desiredHealthy } = budget.status;
  const met = desiredHealthy > 0 && currentHealthy >= desiredHealthy;
  return met || budget.spec.unhealthyPodEvictionPolicy === "AlwaysAllow" ? undefined : budget;
}

function requireRoom({ metadata: { name, generation = 0 }, status }: Budget): void {
  const refuse = (cause: string, retryAfterSeconds?: number): never => {
    const causes = [{ reason: "DisruptionBudget", message: `The disruption budget ${name} ${cause}` }];
    throw new StatusError(429, "TooManyRequests", NO_ROOM, { causes, retryAfterSeconds });
  };
  if ((status.observedGeneration ?? 0) < generation) refuse("is still being processed by the server.", 10);
  if (status.disruptionsAllowed > 0) return;
  refuse(`needs ${status.desiredHealthy} healthy pods and has ${status.currentHealthy} currently`);
}
