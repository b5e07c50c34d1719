/** Which roles CKS must resize as a whole, by the rules of the compatibility page. The others go node by node. */
import { type Goal, type Role, stayersOf } from "./goal";

export interface Route {
  /** The roles that CKS resizes in one call. */
  whole: Role[];
  /** CKS does that while the cluster is stopped. */
  offline: boolean;
  /** The new cluster-wide offering. */
  clusterWide?: string;
  /** Why there is no route. */
  impasse?: "several offerings" | "no worker stays";
}

/** `whileStopped` holds if the cluster is stopped, and no pause keeps its VMs from being scaled at once. */
export function routeOf(goal: Goal, whileStopped: boolean): Route {
  const { cluster, declared, recorded, roles, method, uniform, traits, external } = goal;
  const offline = whileStopped || method === "offline";
  const byNode: Route = { whole: [], offline };
  const impasse: Route = { ...byNode, impasse: "several offerings" };
  const everything: Route = { whole: roles, offline, clusterWide: declared.control };

  const isOffWide = (role: Role) => declared[role] !== cluster.offering;
  const recordIsStale = recorded.worker !== declared.worker;
  // `offline` also runs when only CKS's record is out of date.
  const mayRecord = traits.nodeTypes && recordIsStale && !external;
  const onlyRecords = method === "offline" && (mayRecord || (uniform && isOffWide("worker")));
  const changing = roles.filter(
    (role) =>
      stayersOf(goal, role).some((vm) => vm !== goal.anchor && vm.offering !== declared[role]) ||
      (role === "worker" && onlyRecords),
  );
  if (method === "server" && recordIsStale && goal.stayers.length === 0 && !external)
    return { ...byNode, impasse: "no worker stays" };

  const movesPlane = changing.some((role) => role !== "worker" && isOffWide(role));
  if ((goal.anchored && isOffWide("control")) || (goal.bindsAutoscaler && movesPlane && !uniform))
    return goal.anchored && offline && !external ? everything : impasse;

  const rolls = changing.includes("worker") && !whileStopped;
  const asks = changing.includes("worker") && (method === "offline" || method === "server");
  const onlyCks = traits.nodeTypes ? goal.bindsAutoscaler && uniform : asks;
  if (onlyCks && changing.some(isOffWide))
    return !uniform || (rolls && (method === "live" || method === "restart"))
      ? impasse
      : { ...everything, offline: whileStopped || (asks && offline) };

  if (offline) {
    const whole = whileStopped ? changing : changing.filter((role) => role === "worker");
    return whole.length > 0 && uniform && isOffWide("worker") ? everything : { whole, offline };
  }
  // The server does nothing for an offering that is already on its record.
  return asks && recordIsStale ? { whole: ["worker"], offline } : byNode;
}
