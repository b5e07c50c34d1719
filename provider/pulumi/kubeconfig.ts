/** The outputs `kubeconfig` and `endpoint`, which must stay known while a Cluster's nodes change. */
import { isDeepStrictEqual } from "node:util";
import type { ClusterReply } from "../cloudstack/replies";
import { CLOUDSTACKS_COPY } from "../model/certificates";
import { CksError } from "../model/errors";
import { describeFinding, warning } from "../model/findings";
import { givenKubeconfig, kubeconfigInUse, UnusableKubeconfig } from "../service/access/kubeconfig-in-use";
import { Session } from "../service/access/session";
import type { Properties } from "../service/arguments/inputs";
import { accessSchema } from "../service/arguments/schema";
import type { Context } from "../service/context";
import { References } from "../service/resolve/references";

export interface Reached {
  session: Session;
  record: ClusterReply;
}

export async function reach(context: Context, id: string, inputs: Properties): Promise<Reached> {
  const anyone = Session.forPlanning(context, accessSchema.parse(inputs));
  const session = anyone.within((await new References(inputs).scope(anyone.cloud)) ?? {}).forChanges();
  const record = await session.cloud.cluster(id);
  if (record === undefined)
    throw new CksError("CKS_CLUSTER_GONE", `The cluster ${id} is gone.`, "Run `pulumi refresh`.");
  return { session, record };
}

export async function readKubeconfig({ session, record }: Reached): Promise<Properties> {
  return {
    kubeconfig: (await kubeconfigInUse(session, record.id)).text,
    endpoint: session.access.kubernetes?.server ?? record.endpoint,
  };
}

export const changedAccess = (olds: Properties, news: Properties): string[] =>
  ["kubernetes", "connection"].filter((key) => !isDeepStrictEqual(olds[key], news[key]));

/** Undefined where the outputs stay as they are. With `outdated`, they are read in any case. */
export async function renewKubeconfig(
  context: Context,
  id: string,
  inputs: Properties,
  outdated: boolean,
): Promise<Properties | undefined> {
  if (!outdated && !givenKubeconfig(Session.forPlanning(context, accessSchema.parse(inputs)))) return undefined;
  const reached = await reach(context, id, inputs);
  // A file changes with no change to the inputs. A run without one leaves the output alone, so that it does not flap.
  if (!outdated && (await kubeconfigInUse(reached.session, id)).origin === CLOUDSTACKS_COPY) return undefined;
  return readKubeconfig(reached);
}

/** Undefined, with a warning, where the user's own kubeconfig is at fault. */
export async function refreshKubeconfig(reached: Reached): Promise<Properties | undefined> {
  try {
    return await readKubeconfig(reached);
  } catch (error) {
    if (!(error instanceof UnusableKubeconfig)) throw error;
    const message = `${error.lines.join(" ")} The kubeconfig output was left as it is.`;
    reached.session.context.reporter.log("warning", describeFinding(warning({ code: "unusable-kubeconfig", message })));
    return undefined;
  }
}
