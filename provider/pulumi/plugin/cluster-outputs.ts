/** What the dynamic provider leaves to a Cluster's child: `kubeconfig`, `endpoint`, and the mark that state has it. */
import { CksError } from "../../model/errors";
import { confirmSaved } from "../../service/apply";
import { type Properties, UNKNOWN, unknownPaths } from "../../service/arguments/inputs";
import { accessSchema } from "../../service/arguments/schema";
import type { Context } from "../../service/context";
import { locate } from "../../service/resolve/locate";
import { PartialFailure } from "../call";
import { changedAccess, reach, readKubeconfig, refreshKubeconfig, renewKubeconfig } from "../kubeconfig";
import type { Resource } from "../operations";
import { reopen, without } from "../properties";
import { forEngine } from "../state";

export const kubeconfigIn = (outputs: Properties): Properties =>
  without(outputs, (key) => key !== "kubeconfig" && key !== "endpoint");

/** The two outputs as the update will leave them. */
export async function nextKubeconfig(
  context: Context,
  { id, outputs }: Resource,
  news: Properties,
): Promise<Properties> {
  const outdated = outputs.kubeconfig === undefined || changedAccess(outputs, news).length > 0;
  const access = without(news, (key) => !(key in accessSchema.shape) || key === "ssh");
  if (unknownPaths(access).length > 0)
    return outdated ? { kubeconfig: UNKNOWN, endpoint: UNKNOWN } : kubeconfigIn(outputs);
  // A cluster that is still being made has none to give.
  if (isBeingMade(outputs)) return { kubeconfig: UNKNOWN, endpoint: UNKNOWN };
  return (await renewKubeconfig(context, id, access, outdated)) ?? kubeconfigIn(outputs);
}

const isBeingMade = ({ __stored }: Properties): boolean => (__stored as Properties | undefined)?.creating === true;

/** Carries out `work`, and adds the two outputs to what it gives, or to what it leaves when it fails. */
export async function withKubeconfig(
  context: Context,
  news: Properties,
  before: Resource | undefined,
  work: () => Promise<Resource>,
): Promise<Resource> {
  const add = (outputs: Properties, read: Properties): Properties => forEngine(outputs, read, context.secrets);
  const known = before?.outputs.kubeconfig === undefined ? undefined : await nextKubeconfig(context, before, news);
  const { id, outputs } = await work().catch((error: unknown) => {
    if (!(error instanceof PartialFailure)) throw error;
    throw new PartialFailure(error.error, error.id, add(error.outputs, known ?? {}));
  });
  if (known) return { id, outputs: add(outputs, known) };
  try {
    const reached = await reach(context, id, news);
    const read = await readKubeconfig(reached);
    // The engine tells a plugin nothing once it has saved a resource, so the moment before is the nearest there is.
    if (!context.workspace.moving.has(context.urn)) await confirmSaved(reached.session, reached.record);
    return { id, outputs: add(outputs, read) };
  } catch (error) {
    throw new PartialFailure(CksError.from(error), id, outputs);
  }
}

/** A Cluster without the outputs gets them from its next update, which has the mark to write as well. */
export async function refreshedKubeconfig(context: Context, { id, outputs }: Resource): Promise<Properties> {
  if (outputs.kubeconfig === undefined) return {};
  const { session, stored } = reopen(context, outputs);
  const record = await locate(session, id, stored);
  return (record && (await refreshKubeconfig({ session, record }))) ?? kubeconfigIn(outputs);
}
