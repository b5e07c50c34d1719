import type { NodeRole } from "../../machines";
import type { Call } from "../api/command";
import { refuse } from "../errors";
import type { ByRole, Offering, Owned, Template } from "../records";
import { ROLES } from "./members";

/** Reads a parameter such as `nodeofferings[i].node` with `nodeofferings[i].offering`. */
function byRole<T>(
  { args }: Call,
  parameter: string,
  field: string,
  title: string,
  look: (id: string) => T,
): ByRole<T> {
  const values: ByRole<T> = {};
  for (const { node, [field]: id } of args.entries(parameter)) {
    if (!node || !id) refuse(`Incomplete Node Type to ${title} ID mapping: '${node ?? null}' -> '${id ?? null}'`);
    const role: NodeRole | undefined = ROLES.find((other) => other === node.toLowerCase());
    if (role === undefined) refuse(`The provided value '${node}' for Node Type is invalid`);
    values[role] = look(id);
  }
  return values;
}

export function nodeOfferings(call: Call): ByRole<Offering> {
  return byRole(call, "nodeofferings", "offering", "Service Offering", (id) => {
    return call.cloud.table("offerings").get(id) ?? refuse(`Cannot find a service offering with ID ${id}`);
  });
}

export function nodeTemplates(call: Call): ByRole<Template> {
  return byRole(call, "nodetemplates", "template", "Template", (id) => {
    return call.cloud.table("templates").get(id) ?? refuse(`Cannot find a template with ID ${id}`);
  });
}

export function nodeAffinityGroups(call: Call): ByRole<Owned[]> {
  const groups = call.cloud.table("affinityGroups");
  return byRole(call, "nodeaffinitygroups", "affinitygroup", "Affinity Group", (ids) => {
    return ids.split(",").map((id) => groups.get(id) ?? refuse(`Cannot find an affinity group with ID ${id}`));
  });
}
