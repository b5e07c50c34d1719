import type { ClusterReply } from "../../cloudstack/replies";
import { neverCameUp } from "../../execute/cluster/life-cycle";
import { type Finding, refusalsIn } from "../../model/findings";
import { observeAllowances } from "../../observe/allowances";
import { planAdoption } from "../../plan/adoption";
import { mostNodes, planCreation } from "../../plan/creation";
import type { Plan } from "../../plan/plan";
import { planChange } from "../../plan/planner";
import { approvedChoices } from "../approve/gate";
import type { Context } from "../context";
import { deadlineFindings } from "../deadline";
import { checkUndeclaredPools } from "../ownership/holdings";
import { asOnlooker, standingOf } from "../ownership/standing";
import { resolve } from "../resolve";
import { type Declaration, observeFor, type Resolution, type Target } from "../resolve/resolution";
import { takenIn } from "../resolve/retired";
import { awaitEarlierJobs } from "./earlier-jobs";
import { kubeconfigFindings } from "./kubeconfig";

/** What would bring the cluster to its declaration, and all that is found on the way. Only reads. */
export async function plan(context: Context, declaration: Declaration): Promise<Resolution> {
  const findings = deadlineFindings(context.workspace);
  if (findings.length > 0) return { findings, unknown: [] };
  const first = await resolve(context, declaration);
  if (first.record === undefined || first.target === undefined) return planFor(declaration, first);
  return context.workspace.inTurn(first.record.id, async () => {
    // Another resource may have changed the cluster while this one waited for its turn.
    const resolution = await resolve(context, declaration);
    const waited = await awaitEarlierJobs(resolution);
    return waited
      ? planFor(declaration, await resolve(context, declaration), waited)
      : planFor(declaration, resolution);
  });
}

async function planFor(declaration: Declaration, resolution: Resolution, earlier: Finding[] = []): Promise<Resolution> {
  const { target, record } = resolution;
  if (target === undefined) return resolution;
  const findings = [...resolution.findings, ...earlier];
  const creation = await planIfNew(target, record);
  const identity = target.cluster?.identity;
  const adopting = identity?.fresh === true && identity.adoptedId !== undefined;
  const standing =
    record && refusalsIn(findings).length === 0
      ? await standingOf(declaration, target, record, creation !== undefined || adopting)
      : { findings: [] };
  const kubeconfig = await kubeconfigFindings(target.session, record);
  if (refusalsIn(kubeconfig).length > 0)
    return { ...resolution, findings: [...findings, ...standing.findings, ...kubeconfig] };

  const spec = { ...target.spec, ...approvedChoices(target.session.context) };
  const snapshot = creation || !record ? undefined : await observeFor(target, record);
  const plan = creation ?? (snapshot && (adopting ? planAdoption : planChange)(snapshot, spec));
  const looksOn = declaration.imported && plan?.bound.steps.length === 0;
  findings.push(...(looksOn ? standing.findings.map(asOnlooker) : standing.findings), ...kubeconfig);
  if (record && snapshot) {
    const taken = takenIn(record, spec.holder, declaration.takenPools);
    findings.push(...(await checkUndeclaredPools(target, record, snapshot.members, taken)));
  }
  return { ...resolution, plan, findings: [...findings, ...(plan?.findings ?? [])], takesOver: standing.takesOver };
}

/** A cluster of ours counts as new until a run has seen its creation to the end. */
async function planIfNew(
  { session, spec, cluster }: Target,
  record: ClusterReply | undefined,
): Promise<Plan | undefined> {
  if (cluster === undefined) return undefined;
  const { cloud } = session;
  const { identity, layout, isolated } = cluster;
  if (record && (identity.adoptedId || identity.ownership?.saved || !(await neverCameUp(cloud, record))))
    return undefined;
  const allowances = record ? {} : await observeAllowances(cloud, cloud.scope, mostNodes(spec, layout));
  return planCreation(identity.name, await cloud.server(), spec, layout, {
    ...allowances,
    halfMade: record?.state,
    isolated,
  });
}
