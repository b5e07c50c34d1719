import type { ClusterReply } from "../../cloudstack/replies";
import { textAt } from "../arguments/inputs";
import type { References } from "./references";
import type { Session } from "../access/session";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

export const isExternallyManaged = ({ clustertype }: ClusterReply): boolean => clustertype === "ExternalManaged";

/** The existing cluster that a property names. */
export async function findCluster(
  { cloud }: Session,
  references: References,
  property: string,
): Promise<ClusterReply | undefined> {
  const text = textAt(references.inputs, property) ?? "";
  const candidates = async (): Promise<ClusterReply[]> => {
    // The server would take a plain number for a row of its database.
    const byId = UUID.test(text) ? await cloud.cluster(text.toLowerCase()) : undefined;
    return byId ? [byId] : cloud.clusters();
  };
  const owner =
    cloud.scope.projectid === undefined
      ? "cluster that these keys can see outside a project, with the id or name"
      : "cluster in this project with the id or name";
  const record = await references.one(property, owner, candidates, { label: ({ id, name }) => `${id} (${name})` });
  if (record === undefined || !isExternallyManaged(record)) return record;
  const message = `${record.name} is managed outside CloudStack, which can neither scale nor resize it.`;
  return references.refuse({ code: "externally-managed", property, message });
}
