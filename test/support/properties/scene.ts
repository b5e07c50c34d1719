/** A cluster at one moment, read from the sandbox and never through the provider. */
import type { VmView } from "../../../sandbox/cloudstack/operator/views";
import { isDown, isUp } from "../invariants/machine";
import { Replay } from "../invariants/replay";
import type { World } from "../scenario";
import { DEDICATED } from "../scenario/pools";
import type { Cloud } from "./cases";

export type Scene = Awaited<ReturnType<typeof sceneOf>>;
export type Member = Scene["members"][number];

const markOn = ({ tags }: VmView, name: string) => JSON.parse(tags[`pulumi-cks.io/${name}`] ?? "null");

/** By its tag, or by the mark of a growth whose run was killed before it could tag. */
function isSpare({ controls, workers }: World["cluster"], vm: VmView): boolean {
  const due = markOn(controls[0], "workers-due");
  const newer = workers.filter(({ name, external }) => due && !external && name > due.after.name);
  return (
    "pulumi-cks.io/spare" in vm.tags || newer.slice(due?.count - due?.spares, due?.count).some(({ id }) => id === vm.id)
  );
}

/** Where an unfinished rollout began. Only its mark tells whether a killed run had got that far. */
function originOf(world: World) {
  const mark = markOn(world.cluster.controls[0], "rollout-worker");
  if (!mark) return undefined;
  const nameOf = (id: string) =>
    ["cks-2x4", "cks-4x8", "cks-8x16"].find((name) => world.operator.idOf("offerings", name) === id);
  return { ...mark, fromOffering: nameOf(mark.fromOffering), toOffering: nameOf(mark.toOffering) };
}

export async function sceneOf(world: World, cloud: Cloud) {
  const { cluster } = world;
  const replay = new Replay();
  world.sandbox.history.events.forEach((event, index) => replay.apply(event, index));
  const machines = new Map(replay.machines().map((machine) => [machine.vm.vmId, machine]));
  const nodes = await world.nodes.nodes();
  const listed = await world.nodes.request("GET", "/api/v1/nodes").catch(() => undefined);
  const annotated = new Set(
    listed?.body.items.flatMap(({ metadata }) =>
      JSON.stringify(metadata.annotations ?? {}).includes("/cks-live-resize") ? metadata.name : [],
    ),
  );
  const stopped = cluster.members.every(({ state }) => state === "Stopped");
  // A run has stopped the cluster for a resize, so its nodes get their time to come back.
  const booting = !!markOn(cluster.controls[0], "offline");
  const members = cluster.members.map((vm) => {
    const machine = machines.get(vm.id);
    const node = nodes.find(({ name }) => name === vm.nodeName);
    const down = isDown(machine, world.sandbox.clock.now());
    const ailing = !stopped && !isUp(machine) && (down || !booting);
    return {
      ...vm,
      ailing,
      /** It is not yet down, so no run has a reason to repair it. */
      faltering: ailing && !down,
      cordoned: !!machine.cordon && !machine.cordon.ours,
      spare: isSpare(cluster, vm),
      /** An interrupted run has begun to resize it. */
      halfDone: !!(markOn(vm, "restart") ?? markOn(vm, "live")),
      halfRemoved: "pulumi-cks.io/remove" in vm.tags,
      /** An interrupted run has added it, and has not yet let pods onto it. */
      held: !!machine.held,
      /** A resize by CKS has failed on it, and has left its annotation. */
      serverResizing: annotated.has(vm.nodeName),
      tier: node?.labels.tier,
      tainted: !!node?.taints.some(({ key }) => key === DEDICATED.key),
    };
  });
  return {
    cloud,
    cluster,
    members,
    stopped,
    origin: originOf(world),
    /** Nobody can see its Nodes, pods or budgets. */
    blind: !listed,
  };
}

/** One line for the log of a case that fails. */
export function describeMember(vm: Member): string {
  const traits = Object.keys(vm).filter((key) => vm[key] === true);
  return `    ${[vm.name, vm.state, vm.offering, ...traits].join(" ")}`;
}
