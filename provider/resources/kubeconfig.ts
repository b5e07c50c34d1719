import { isDeepStrictEqual } from "node:util";
import type { ClusterReply } from "../cloudstack/replies";
import { markSaved } from "../execute/ownership";
import { CksError } from "../model/errors";
import { splitDescription } from "../model/ownership";
import type { Properties } from "./inputs";
import { locate, reopen } from "./locate";
import type { Methods } from "./methods";
import { References } from "./references";
import { accessSchema } from "./schema";
import { type Context, Session } from "./session";
import { newStored, toOutputs } from "./state";

async function describe(session: Session, inputs: Properties, record: ClusterReply): Promise<Properties> {
  const endpoint = session.access.kubernetes?.server ?? record.endpoint;
  return toOutputs(inputs, newStored(session, record), { kubeconfig: await session.kubeconfig(record.id), endpoint });
}

async function fetch(context: Context, inputs: Properties): Promise<{ id: string; outs: Properties }> {
  const id = String(inputs.clusterId);
  const anyone = Session.forPlanning(context, accessSchema.parse(inputs));
  const session = anyone.within((await new References(inputs).scope(anyone.cloud)) ?? {}).forChanges();
  const record = await session.cloud.cluster(id);
  if (record === undefined)
    throw new CksError("CKS_CLUSTER_GONE", `The cluster ${id} is gone.`, "Run `pulumi refresh`.");
  // Pulumi calls this only after it has saved the Cluster, which is something the Cluster's own create cannot know.
  if (splitDescription(record.description).token !== undefined) await markSaved(session.task(id), id);
  return { id, outs: await describe(session, inputs, record) };
}

/** A Cluster's child. An update makes all of a resource's outputs unknown in preview, so these live apart from it. */
export const kubeconfig: Methods = {
  check: (_context, _olds, news) => Promise.resolve({ inputs: news }),
  diff(_context, _id, outputs, news) {
    const changed = ["clusterId", "kubernetes", "connection", "__urn"].filter(
      (key) => !isDeepStrictEqual(outputs[key], news[key]),
    );
    return Promise.resolve({ changes: changed.length > 0, replaces: changed.filter((key) => key === "clusterId") });
  },
  create: fetch,
  update: (context, _id, _outputs, news) => fetch(context, news),
  async read(context, id, outputs) {
    const { session, stored } = reopen(context, outputs);
    const record = await locate(session, id, stored);
    return record ? { id, props: await describe(session, outputs, record) } : {};
  },
  delete: () => Promise.resolve(),
};
