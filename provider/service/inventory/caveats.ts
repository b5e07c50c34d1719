/** Where the arguments that were read from a cluster fall short of it. */
import type { ClusterReply } from "../../cloudstack/replies";
import { describeFinding, refusalsIn, warning } from "../../model/findings";
import type { Roster } from "../../model/snapshot";
import { planChange } from "../../plan/planner";
import { renderPlan } from "../../plan/render";
import type { Session } from "../access/session";
import type { Context } from "../context";
import { resolve } from "../resolve";
import { type Declaration, observeFor } from "../resolve/resolution";

export function warnOfUnreadLabels({ reporter }: Context, { cluster, kubernetesError }: Roster): void {
  if (kubernetesError === undefined) return;
  const finding = warning({
    code: "import-unlabelled",
    message: `The Nodes of ${cluster.name} could not be read, so the arguments have no labels or taints. ${kubernetesError}`,
    fix: "If an earlier program declared any, add them. Otherwise a later `pulumi up` removes them from the Nodes.",
  });
  reporter.log("warning", describeFinding(finding));
}

/** Asks the planner itself, so that no second list of what counts as a difference has to be kept. */
export async function warnOfDrift(session: Session, record: ClusterReply, declaration: Declaration): Promise<void> {
  const { context, cloud } = session;
  const ref = { token: "", name: record.name, adoptedId: record.id };
  const { target, findings } = await resolve(context, { ...declaration, ref }, { record, scope: cloud.scope });
  const plan = target && planChange(await observeFor(target, record), target.spec);
  const refusals = refusalsIn([...findings, ...(plan?.findings ?? [])]).map(describeFinding);
  const lines = refusals.length === 0 && plan?.bound.steps.length ? renderPlan(plan) : refusals;
  if (lines.length === 0) return;
  const outcome = refusals.length > 0 ? "will be refused for the reasons below" : "will show the plan below";
  const message = `No arguments describe ${record.name} exactly as it is. With the closest ones, the next preview ${outcome}.`;
  context.reporter.log("warning", describeFinding(warning({ code: "import-drifted", message })), ...lines);
}
