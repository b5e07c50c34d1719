import { describePool } from "../model/pools";
import type { Bounds, Named } from "../model/snapshot";
import { isJoining, mostAtOnce, type NodeRef, type RemoveStep, type Step } from "../model/steps";
import { listOf, names, printable } from "../model/text";
import { has } from "../model/traits";
import type { Labelling } from "../model/workloads";
import { mayFallBack } from "./methods/fallbacks";
import type { SummaryText } from "./outlook/text";
import type { Plan } from "./plan";

/** New workers have numbers in a row. */
function describeNodes(nodes: readonly NodeRef[]): string {
  const [first, last] = [nodes[0], nodes.at(-1)];
  return first?.arrival && first !== last
    ? `${first.name.replace(/ (\d+)$/, "s $1")} to ${last?.arrival}`
    : names(nodes);
}

/** A step's verb, and the node or thing that it acts on. */
export function title(step: Step): [verb: string, subject: string] {
  switch (step.action) {
    case "resize-pool":
      return ["resize", step.nodes.map(({ name }) => name).join(", ")];
    case "grow":
      return ["add", describeNodes(step.nodes)];
    case "label":
      return ["label", describeNodes(step.nodes)];
    case "fit-bounds":
      return ["adjust", "the autoscaler's bounds"];
    case "record":
      return ["record", step.roles.map(describePool).join(", ")];
    case "autoscale":
      return ["set", "autoscaling"];
    case "pause-autoscaler":
      return ["pause", "the autoscaler"];
    case "anchor":
      return step.anchor ? ["protect", step.anchor.name] : ["unprotect", "the workers"];
    case "test-autoscaler":
      return ["test", "the autoscaler"];
    case "resume-autoscaler":
      return ["resume", "the autoscaler"];
    default:
      return [step.action, "node" in step ? step.node.name : "the cluster"];
  }
}

/** A step in one line, from the step alone, so that the line stays the same while pods move. */
export function describeStep(step: Step): string {
  const { offering, method, version, bounds, contents, labelling, loses } = step as Partial<
    Record<"offering" | "version", Named> & Record<"method" | "contents", string>
  > & { bounds?: Bounds; labelling?: Labelling; loses?: string[] };
  const labels = Object.entries(labelling?.labels ?? {}).map(([key, value]) => `${key}=${value}`);
  const taints = labelling?.taints.map(({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`) ?? [];
  const words = [
    ...title(step),
    (offering ?? version) && `to ${(offering ?? version)?.name}`,
    method && (METHOD_WORDS[method] ?? `by ${method}`),
    mayFallBack(step) && "or by restart",
    "reboot" in step && step.reboot && "with a reboot if it is down",
    step.action === "autoscale" && (bounds ? `from ${bounds.min} to ${bounds.max}` : "off"),
    contents,
    labels.length + taints.length > 0 && `with ${[...labels, ...taints].join(", ")}`,
    loses && `and lose ${listOf(loses)}`,
  ];
  const fallback = step.action === "remove" ? describeFallback(step) : [];
  return printable([words.filter(Boolean).join(" "), ...fallback].join("; "));
}

const METHOD_WORDS: Record<string, string> = { live: "live", server: "by CKS's own resize", stopped: "while stopped" };

/** The plan as the preview shows it, with its `summary` around the steps. Other warnings are reported apart. */
export function renderPlan(plan: Plan, summary: Partial<SummaryText> = {}): string[] {
  const { bound, heading, notes, remarks, fallbackRemarks = [] } = plan;
  const rows = bound.steps.map((step) => ({ step, words: title(step) }));
  const verbs = rows.reduce((width, { words }) => Math.max(width, words[0].length), 0);
  const subjects = rows.reduce(
    (width, { words }) => (words[1].includes(", ") ? width : Math.max(width, words[1].length)),
    0,
  );
  const digits = String(rows.length).length;
  const lines = rows.flatMap(({ step, words: [verb, subject] }, index) => {
    const { batch } = step;
    const previous = rows[index - 1]?.step.batch;
    const opens = batch && (batch.number !== previous?.number || batch.pool !== previous.pool);
    const lead = `  ${String(index + 1).padStart(digits)}. ${verb.padEnd(verbs)}  `;
    return [
      ...(opens ? [`  Batch ${batch.number} of ${batch.of} (${describePool(batch.pool)})`] : []),
      `${lead}${subject.padEnd(subjects)}  ${notes[index]}${mayFallBack(step) ? "; or by restart" : ""}`.trimEnd(),
      ...(step.action === "remove" ? describeFallback(step).map((line) => " ".repeat(lead.length) + line) : []),
    ];
  });
  const fallback = bound.steps.some(mayFallBack)
    ? [
        'A node marked "or by restart" is drained and restarted only if CloudStack refuses to grow it while it runs.',
        ...fallbackRemarks.map((remark) => `In that case: ${remark}`),
      ]
    : [];
  const { above = [], below = [] } = summary;
  const closing = [...remarks, ...describeWidth(bound.steps), ...fallback, ...below];
  const indent = (line: string): string => `  ${line}`;
  return [heading, ...above.map(indent), ...lines, ...closing.map(indent)].map(printable);
}

function describeWidth(steps: readonly Step[]): string[] {
  const byNode = steps.filter((step) => has("resizes", "drains")(step) && !isJoining(step));
  if (byNode.length === 0 || !byNode.every((step) => "node" in step)) return [];
  const most = mostAtOnce(byNode);
  return [most === 1 ? "At most 1 node is out at a time." : `At most ${most} workers are out at a time.`];
}

function describeFallback({ node, fallback }: RemoveStep): string[] {
  if (fallback === undefined) return [];
  const others = fallback.start.filter(({ vmId }) => vmId !== node.vmId);
  const company =
    others.length > 3 ? ` and the ${others.length} other down nodes` : others.length > 0 ? ` and ${names(others)}` : "";
  const detach = "detach it from the cluster and destroy it";
  const hung = fallback.unseen ? "if its Node is down after the start" : "if the server cannot remove it as it is";
  const reboots = fallback.reboot ?? fallback.unseen;
  const lead = reboots ? hung : "if the server refuses to scale in Alert";
  if (fallback.start.length === 0)
    return [`${lead}: ${fallback.detach ? detach : 'stop there, since repair is "none"'}`];
  return [
    `${lead}: ${reboots ? "reboot" : "start"} it${company}, wait for recovery, then remove it`,
    ...(fallback.putBack ? ["if a half-resized VM will not start: start it on its old offering"] : []),
    ...(fallback.detach ? [`if that fails: ${detach}`] : []),
    ...(fallback.force ? ["if it stays NotReady: stop it, delete its pods, then remove it"] : []),
  ];
}
