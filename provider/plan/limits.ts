/** The quota and the size limit, what gives way to them, and when a spare is added or advised. */
import type { Usage } from "../forecast/projection";
import { type Finding, refusal, refusalsIn, remark, warning } from "../model/findings";
import { BASE_POOL, isNamedPool } from "../model/pools";
import type { Bounds, Snapshot } from "../model/snapshot";
import { type Pool, poolOf, workerPools } from "../model/spec";
import { count, listOf } from "../model/text";
import { cksWorkers, poolIdOf } from "../rules/cluster-state";
import { DEFAULT_SIZE_LIMIT } from "../rules/releases";
import { has } from "../steps/kinds";
import { coversGrowth } from "../steps/node-steps";
import { hasNamedWorkers } from "./anchor";
import type { Draft, Variant } from "./draft";
import type { Plan } from "./plan";

const otherNodes = ({ members }: Snapshot): number =>
  members.filter(({ role, external }) => role === "control" || external).length;

/** How many workers the autoscaler may come to, with the named pools' own. */
function mostAutoscaled(draft: Draft, bounds: Bounds | undefined): number {
  return bounds ? bounds.max + [...draft.nodes].filter(({ pool }) => isNamedPool(pool)).length : 0;
}

export function* checkAllowances(draft: Draft): Iterable<Finding> {
  const { snapshot, spec, steps, peak, grownTo } = draft;
  const base = poolOf(spec, BASE_POOL);
  const grown = poolOf(spec, steps.findLast(has("adds"))?.pool);
  const shifts = grown?.name !== undefined && draft.autoscaler !== "off";
  const bound = mostAutoscaled(
    draft,
    draft.goal.autoscaling?.bounds ?? (shifts ? snapshot.cluster.autoscaling : undefined),
  );
  const surging = spec.pools.find(({ id }) => draft.addedTo(id).spares > 0 && draft.goal.aimOf(id).surge > 0);
  const withSpares = (finding: Finding): Finding => ({
    ...finding,
    property: `${surging?.path}rollout.maxSurge`,
    message: `${finding.message} That includes ${count(draft.newSpares, "spare worker")}.`,
    fix: finding.fix && `${finding.fix} A roll without maxSurge needs no spare.`,
  });
  for (const finding of checkQuota(snapshot.quota, peak)) yield surging ? withSpares(finding) : finding;
  if (snapshot.quota?.storageGb !== undefined && snapshot.disks === undefined && draft.has("adds"))
    yield warning({
      code: "quota-short",
      message: "The quota of primary storage was not checked, because these keys may not call listVolumes.",
      fix: "Ask an administrator to allow it.",
    });
  const pool = (bound >= grownTo && base) || grown || base;
  const property = `${pool?.path ?? "initialWorkers."}${pool?.autoscaling ? "autoscaling" : "size"}`;
  if (Math.max(grownTo, bound) === 0) return;
  const nodes = Math.max(grownTo, bound) + otherNodes(snapshot);
  for (const finding of checkSizeLimit(snapshot.sizeLimit, nodes, property, hasNamedWorkers(draft)))
    yield surging && grownTo > bound ? withSpares(finding) : finding;
}

/** The limit that the plan's growth meets, or may meet, if any. */
function limitMet(draft: Draft): { reason: string; certain: boolean } | undefined {
  const { snapshot, steps, peak } = draft;
  const { quota, sizeLimit, cluster, members } = snapshot;
  if ([...checkQuota(quota, peak)].length > 0)
    return { reason: `the quota of ${quota?.owner} has no room for more`, certain: true };
  const { approvedGrowths: approved = [] } = draft.spec;
  if (approved.length > 0 && steps.filter(has("adds")).some((step) => !coversGrowth(approved, step)))
    return { reason: "the approved plan adds fewer workers", certain: true };
  const nodes = draft.grownTo + otherNodes(snapshot);
  if (sizeLimit !== undefined)
    return nodes > sizeLimit ? { reason: `a cluster may have only ${sizeLimit} nodes`, certain: true } : undefined;
  // The server has accepted these sizes, or will have to.
  const pools = new Set([...members.map(poolIdOf), ...draft.spec.pools.map(({ id }) => id)]);
  const declared = [...pools].reduce(
    (sum, id) => sum + (id === BASE_POOL || isNamedPool(id) ? draft.goal.aimOf(id).size : 0),
    0,
  );
  const sizes = [cksWorkers(members).length, declared, cluster.serverBounds?.max ?? 0];
  const allowed = Math.max(...sizes, mostAutoscaled(draft, draft.goal.autoscaling?.bounds)) + otherNodes(snapshot);
  // A limit that was raised is worth a try, unless a refused growth would leave the anchor off its offering.
  const tries = allowed > DEFAULT_SIZE_LIMIT && !growsToRecord(draft);
  const known = Math.max(allowed, DEFAULT_SIZE_LIMIT);
  const reason = `a cluster may be limited to ${known} nodes, and these keys cannot read the limit`;
  return nodes > known && !tries ? { reason, certain: false } : undefined;
}

/** Older servers check no quota before they start, and leave the cluster half grown. */
function* checkQuota(quota: Snapshot["quota"], need: Usage): Iterable<Finding> {
  const units = {
    vms: "VM",
    cpus: "vCPU",
    memoryMb: "MB of memory",
    volumes: "volume",
    storageGb: "GB of primary storage",
  };
  for (const [key, unit] of Object.entries(units) as [keyof Usage, string][]) {
    const free = Math.max(0, quota?.[key] ?? Infinity);
    if (need[key] > free)
      yield refusal({
        code: "quota-short",
        message: `The quota of ${quota?.owner} is short by ${unit.includes(" ") ? `${need[key] - free} ${unit}` : count(need[key] - free, unit)}: the plan needs ${need[key]} more, and ${free} are free.`,
        fix: "Ask an administrator to raise the limit, or lower the pool's size or offering.",
      });
  }
}

function* checkSizeLimit(
  limit: number | undefined,
  nodes: number,
  property: string,
  severalPools: boolean,
): Iterable<Finding> {
  const shared = severalPools ? " All pools share that limit." : "";
  const setting = "cloud.kubernetes.cluster.max.size";
  if (limit !== undefined && nodes > limit)
    yield refusal({
      code: "quota-short",
      property,
      message: `${nodes} control nodes and workers are over the limit of ${limit}.${shared}`,
      fix: `Ask an administrator to raise ${setting}.`,
    });
  if (limit === undefined && nodes > DEFAULT_SIZE_LIMIT)
    yield warning({
      code: "quota-short",
      property,
      message: `${nodes} control nodes and workers are over the default limit of ${DEFAULT_SIZE_LIMIT}.${shared} CloudStack will refuse unless ${setting} was raised, which these keys cannot read.`,
      fix: "Ask an administrator for its value.",
    });
}

export interface Attempt {
  variant: Variant;
  draft: Draft;

  /** The checks and the forecast take long, so they wait until this is called. */
  plan: () => Plan;
}

type Write = (variant: Variant) => Attempt;

const isRefused = ({ plan }: Attempt): boolean => refusalsIn(plan().findings).length > 0;
const growsToRecord = ({ steps }: Draft): boolean => steps.filter(has("adds")).some(({ records }) => records);

function removesUnapproved({ draft: { steps, spec } }: Attempt): boolean {
  const isApproved = (vmId?: string): boolean => vmId === undefined || (spec.approvedLeavers?.includes(vmId) ?? true);
  return steps.filter(has("destroys")).some(({ spare, node }) => !spare && !isApproved(node.vmId));
}

function remarking(attempt: Attempt, subject: string, message: string): Attempt {
  const plan = attempt.plan();
  return { ...attempt, plan: () => ({ ...plan, findings: [remark(subject, message), ...plan.findings] }) };
}

export function chooseVariant(write: Write): Attempt {
  const first = withinLimits(write, {});
  const best = workerPools(first.draft.spec).reduce((attempt, pool) => withSpareIfItHelps(write, attempt, pool), first);
  if (!growsToRecord(best.draft) || !isRefused(best)) return best;
  // The record is not worth a refusal, so nobody is asked to remove what only stands in its way.
  const without = write({ ...best.variant, records: "never" });
  const why = refusalsIn(best.plan().findings)[0]?.message;
  return isRefused(without) ? without : remarking(without, "record", `The new offering is not recorded. ${why}`);
}

/** The first plan that the quota and the size limit allow, or else the one that asks for least. */
function withinLimits(write: Write, given: Variant): Attempt {
  const first = write(given);
  const limit = limitMet(first.draft);
  if (limit === undefined || !first.draft.has("adds")) return first;
  // A worker that has a spare is never taken away first.
  const surges = workerPools(first.draft.spec).every(({ id }) => first.draft.goal.aimOf(id).surge > 0);
  const orders = surges ? ([undefined, "by turns"] as const) : ([undefined, "by turns", "last"] as const);
  const recordings = growsToRecord(first.draft) ? ([undefined, "after a removal", "never"] as const) : [undefined];
  const judged = recordings
    .flatMap((records) => orders.map((adds) => write({ ...given, adds, records })))
    .filter((one) => one.draft.goal.records !== "after a removal" || !(isRefused(one) || removesUnapproved(one)))
    .map((one) => ({ one, met: limitMet(one.draft) }));
  const found = judged.find(({ met }) => met === undefined) ?? judged.find(({ met }) => !met?.certain);
  if (found === undefined) return judged.at(-1)?.one ?? first;
  const { adds, records } = found.one.variant;
  const concessions = [
    adds === "by turns" && "Workers are replaced by turns",
    adds === "last" && "Workers are drained before the new ones are added",
    records === "after a removal" && "A worker is removed before the growth that records the new offering",
    records === "never" && "The new offering is not recorded",
  ];
  return concessions.reduceRight(
    (attempt, what) => (what ? remarking(attempt, what, `${what}, because ${limit.reason}.`) : attempt),
    found.one,
  );
}

const isAboutBudget = ({ code }: Finding): boolean => code === "budget-blocks";
const crowdedIn = ({ findings }: Plan): string[] =>
  findings.flatMap(({ crowded, subject }) => (crowded && subject) || []);

/** Where pods would lack room during the roll, tries it with spares. The paused autoscaler cannot make that room. */
function withSpareIfItHelps(write: Write, attempt: Attempt, pool: Pool): Attempt {
  const { draft } = attempt;
  const plan = attempt.plan();
  const { unavailable, width } = draft.goal.aimOf(pool.id);
  const restarts =
    draft.has("serverDrains") || draft.steps.some((step) => step.pool === pool.id && has("restarts")(step));
  const lacksRoom = crowdedIn(plan).length > 0 || plan.findings.some(isAboutBudget);
  if (!restarts || !lacksRoom || unavailable === 0) return attempt;

  const surged = withinLimits(write, { fullSurge: [...(attempt.variant.fullSurge ?? []), pool.id] });
  const { findings } = surged.plan();
  if (isRefused(surged)) return attempt;
  const seriousIn = (some: readonly Finding[]): string[] =>
    some.flatMap(({ serious, crowded, subject }) => (serious && crowded && subject) || []);
  const saved = seriousIn(plan.findings).filter((workload) => !seriousIn(findings).includes(workload));
  const stillCrowded = new Set(crowdedIn(surged.plan()));
  const housed = crowdedIn(plan).filter((workload) => !stillCrowded.has(workload));
  const freed = (finding: Finding): boolean =>
    isAboutBudget(finding) && (finding.severity === "error" || !findings.some(isAboutBudget));
  if (saved.length + housed.length === 0 && !plan.findings.some(freed)) return attempt;
  const why =
    saved.length > 0
      ? `${listOf(saved)} would be down without one`
      : draft.anchorOffering && pool.id === BASE_POOL && "pods would lack room while the autoscaler is paused";
  // A spare that nobody asked for must not be what the run fails on.
  if (why && !pool.declinesSpares && !limitMet(surged.draft))
    return remarking(surged, "spare", `The roll has a spare, because ${why}.`);

  const { path } = pool;
  const fix = `set ${path}rollout.maxSurge to ${width} and ${path}rollout.maxUnavailable to 0.`;
  const advised = plan.findings.map((finding) =>
    freed(finding) ? { ...finding, fix: `A spare worker would make room: ${fix} Otherwise: ${finding.fix}` } : finding,
  );
  if (housed.length > 0 && !plan.findings.some(freed))
    advised.push(
      warning({
        code: "pods-may-not-fit",
        message: `Pods of ${listOf(housed)} will have no room while a worker is out.`,
        fix: `A spare worker would make room: ${fix}`,
      }),
    );
  return { ...attempt, plan: () => ({ ...plan, findings: advised }) };
}
