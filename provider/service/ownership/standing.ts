import type { ClusterReply } from "../../cloudstack/replies";
import { type Finding, refusalsIn, warning } from "../../model/findings";
import type { Declaration, Resolution, Target } from "../resolve/resolution";
import { checkHoldings, hasUnrecordedPool } from "./holdings";
import { adoptionFindings, ownerFindings } from "./identity";

export type Standing = Pick<Resolution, "findings" | "takesOver">;

/** Whether the marks let a resource change its nodes. One that is still to make or adopt its cluster is `arriving`. */
export async function standingOf(
  { imported }: Declaration,
  target: Target,
  record: ClusterReply,
  arriving = false,
): Promise<Standing> {
  const { context } = target.session;
  const identity = arriving ? undefined : target.cluster?.identity;
  const unclaimed = imported && identity?.ownership?.owner?.token !== identity?.token ? identity?.ownership : undefined;
  const findings = unclaimed
    ? adoptionFindings(context, record, unclaimed)
    : identity
      ? ownerFindings(context, identity, record)
      : [];
  // Who has the pools is beside the point where the whole cluster is another stack's.
  if (refusalsIn(findings).length > 0) return { findings };
  const holdings = await checkHoldings(target, record);
  const lacksMark = target.cluster
    ? unclaimed !== undefined
    : imported === true && (await hasUnrecordedPool(target, record));
  const claims = lacksMark && refusalsIn(holdings.findings).length === 0;
  return { findings: [...findings, ...holdings.findings], takesOver: holdings.takesOver === true || claims };
}

/** An imported resource with nothing to do takes nothing from the stack that has its nodes. */
export const asOnlooker = (finding: Finding): Finding =>
  finding.severity === "error"
    ? warning({ ...finding, message: `${finding.message} This stack cannot change these nodes.` })
    : finding;
