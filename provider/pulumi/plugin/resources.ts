/** The plugin's methods for a Cluster or a NodePool. Properties are as on the wire. */
import { isDeepStrictEqual } from "node:util";
import { digest } from "../../io/digest";
import { CksError } from "../../model/errors";
import { describeFinding } from "../../model/findings";
import { type Properties, textAt, UNKNOWN } from "../../service/arguments/inputs";
import type { Context } from "../../service/context";
import { handedOver } from "../../service/ownership/holdings";
import type { Declaration } from "../../service/resolve/resolution";
import type { Workspace } from "../../service/workspace";
import { batchCountFindings, countedRollouts, withoutBatchCounts } from "../batch-count";
import { CallFailure, serve } from "../call";
import { check, type Checked } from "../check";
import { diff } from "../diff";
import { converge, refresh, remove, type Resource } from "../operations";
import { argsIn, idOf, isArgument, isInternal, without } from "../properties";
import { type Engine, REFUSED } from "../reporter";
import { forEngine, OUTPUTS } from "../state";
import { type Change, changedArguments, PLAN_CHANGE, planInput, REFRESH_CHANGES } from "./changes";
import { nextKubeconfig, refreshedKubeconfig, withKubeconfig } from "./cluster-outputs";
import { type Config, withOwner } from "./config";
import { importResource } from "./import";
import { ProgramSoFar } from "./program";
import { open, seal } from "./wire";

const KINDS: Record<string, Declaration["kind"]> = {
  "cks:index:Cluster": "cluster",
  "cks:index:NodePool": "node-pool",
};

function kindOf(urn: string): Declaration["kind"] {
  const type = urn.split("::")[2]?.split("$").at(-1) ?? "";
  const kind = KINDS[type];
  if (kind) return kind;
  throw new CksError("CKS_REFUSED", `There is no type ${type}. Valid types: ${Object.keys(KINDS).join(", ")}.`);
}

export interface DetailedDiff {
  changes: boolean;
  replaces: string[];
  details: Change[];
}

/** One call's properties in the service's form, and the way back. */
interface Opened {
  kind: Declaration["kind"];
  context: Context;
  saved: Properties;
  news: Properties;
  sealed: (properties: Properties) => Properties;
}

export class Resources {
  readonly #program = new ProgramSoFar();
  /** By URN. The process that checks a resource also updates it, so its plan need not go through state. */
  readonly #checked = new Map<string, Checked>();
  /** The URNs that this run has imported. */
  readonly #imported = new Set<string>();

  constructor(
    private readonly workspace: Workspace,
    private readonly engine: Engine,
    private readonly config: Config,
  ) {}

  check(urn: string, olds: Properties, given: Properties, seed: string): Promise<Checked> {
    // An import, and `ignoreChanges`, hand our own properties back as if the program had given them.
    const isOurs = (key: string): boolean =>
      isInternal(key) || (key === "plan" && isDeepStrictEqual(given.plan, olds.plan));
    const wire = withOwner(without(given, isOurs), this.config);
    return this.#call(urn, olds, { ...wire, __stackId: olds.__stackId }, async (opened) => {
      const { kind, context, saved, news, sealed } = opened;
      const written = open(wire).plain;
      const [clash] = batchCountFindings(written);
      if (clash) return { inputs: sealed(written), refusal: REFUSED + describeFinding(clash) };
      const __power = kind === "node-pool" ? this.#program.powerOf(news) : undefined;
      const { clusters } = this.#program;
      // In a hand-over, a NodePool that we have yet to hear of may take up any pool that the Cluster drops.
      const pools = [handedOver(context) ?? []].flat().map((cluster) => ({ cluster }));
      const program = { clusters, pools, newStackId: seed === "" ? undefined : digest(seed) };
      const checked = await check(kind, context, saved, { ...without(news, isInternal), __power }, program);
      if (kind === "cluster") this.#program.addCluster(context.holder.resource, checked.clusterId, news);
      this.#checked.set(urn, checked);
      const plan = checked.plan ? planInput(checked.plan) : UNKNOWN;
      const inputs = forEngine(
        { ...checked.inputs, ...argsIn(written) },
        checked.refusal ? {} : { plan },
        context.secrets,
      );
      const renamed = [
        ...countedRollouts(written).map((path) => [`${path}.batches`, `${path}.batchCount`]),
        ...Object.keys(wire).flatMap((key) => (key in given ? [] : [[key, `cks:${key}`]])),
      ];
      const refusal = renamed.reduce(
        (text, [ours, theirs]) => text?.replace(`\n${ours}: `, `\n${theirs}: `),
        checked.refusal,
      );
      return { ...checked, inputs: sealed(inputs), refusal };
    });
  }

  diff(urn: string, { id, outputs }: Resource, oldInputs: Properties, inputs: Properties): Promise<DetailedDiff> {
    return this.#call(urn, outputs, inputs, async ({ kind, context, saved, news }) => {
      const before = { id, outputs: saved };
      const { changes, replaces = [] } = await diff(kind, context, before, news);
      // A refresh comes with the last run's plan, and with no check.
      const checked = this.#checked.get(urn);
      const hasSteps = checked !== undefined && checked.plan?.steps.length !== 0;
      // Before 3.174, the `import` option fails on any difference. What takes no step can wait for the next run.
      if (this.#imported.has(urn) && !hasSteps) return { changes: false, replaces: [], details: [] };
      const renews = async (): Promise<boolean> =>
        kind === "cluster" && (await nextKubeconfig(context, before, news)).kubeconfig !== saved.kubeconfig;
      if (!changes && !(await renews())) return { changes: false, replaces, details: [] };
      // With no details, the engine would draw every input, the last run's plan among them.
      if (checked === undefined) return { changes: true, replaces, details: REFRESH_CHANGES };
      const details = changedArguments(oldInputs, inputs);
      return {
        changes: true,
        replaces,
        details: hasSteps || details.length === 0 ? [...details, PLAN_CHANGE] : details,
      };
    });
  }

  /** Creates the resource, or updates it from what it was `before`. */
  converge(urn: string, inputs: Properties, before?: Resource): Promise<Resource> {
    return this.#call(urn, before?.outputs ?? {}, inputs, async ({ kind, context, saved, news, sealed }) => {
      const { plan, unseen } = this.#checked.get(urn) ?? {};
      if (unseen) throw new CksError("CKS_NOT_APPROVED", describeFinding(unseen).replace("CKS_NOT_APPROVED: ", ""));
      const old = before && { id: before.id, outputs: saved };
      const work = (): Promise<Resource> => converge(kind, context, news, plan, old);
      const { id, outputs } = await (kind === "cluster" ? withKubeconfig(context, news, old, work) : work());
      if (kind === "cluster") this.#program.addCluster(context.holder.resource, id, news);
      return { id, outputs: sealed(outputs) };
    });
  }

  /** What is known in a preview of the outputs, and of the id. */
  foresee(urn: string, inputs: Properties, before?: Resource): Promise<Resource> {
    return this.#call(urn, before?.outputs ?? {}, inputs, async ({ kind, context, saved, news, sealed }) => {
      const unknown = Object.fromEntries(OUTPUTS.flatMap((key) => (key === "formatVersion" ? [] : [[key, UNKNOWN]])));
      const access = before
        ? kind === "cluster" && (await nextKubeconfig(context, { id: before.id, outputs: saved }, news))
        : kind === "cluster" && { kubeconfig: UNKNOWN, endpoint: UNKNOWN };
      // With its id, the NodePools of a cluster that is to be adopted get their plans in the same preview.
      const adopted = textAt(news, "__adopted") && this.#checked.get(urn)?.clusterId;
      const outputs = forEngine(argsIn(news), { ...unknown, ...access }, context.secrets);
      return { id: adopted ? idOf(kind, adopted, news) : "", outputs: sealed(outputs) };
    });
  }

  /** A refresh, or an import where there is no state. Undefined when the cluster is gone. */
  read(
    urn: string,
    { id, outputs }: Resource,
    inputs: Properties,
  ): Promise<(Resource & { inputs: Properties }) | undefined> {
    const isImport = outputs.formatVersion === undefined && outputs.__stored === undefined;
    const given = isImport ? withOwner(outputs, this.config) : outputs;
    return this.#call(urn, given, given, async ({ kind, context, saved, sealed }) => {
      if (isImport) {
        const found = await importResource(kind, context, id, argsIn(saved));
        this.#imported.add(urn);
        return { id: found.id, outputs: sealed(found.outputs), inputs: sealed(found.inputs) };
      }
      const before = { id, outputs: saved };
      const now = await refresh(kind, context, before);
      if (now === undefined) return undefined;
      const access = kind === "cluster" ? await refreshedKubeconfig(context, before) : {};
      return { id, outputs: sealed(forEngine(now, access, context.secrets)), inputs };
    });
  }

  delete(urn: string, { id, outputs }: Resource): Promise<void> {
    return this.#call(urn, outputs, outputs, ({ kind, context, saved }) =>
      remove(kind, context, { id, outputs: saved }),
    );
  }

  async #call<T>(
    urn: string,
    state: Properties,
    inputs: Properties,
    method: (opened: Opened) => Promise<T>,
  ): Promise<T> {
    const [before, now] = [open(state), open(inputs)];
    const asked = now.secretPaths.map((path) => path.replace(/\.batchCount$/, ".batches"));
    const marked = asked.filter((path) => isArgument(path.replace(/\..*/, "")));
    const saved = withoutBatchCounts(before.plain);
    const news = { ...withoutBatchCounts(now.plain), __urn: urn, __secrets: marked };
    const sealed = (properties: Properties): Properties =>
      seal(properties, [...now.secretPaths, ...asked, "kubeconfig"]);
    const call = { urn, saved, news, hidden: this.config.secrets };
    try {
      return await serve(this.workspace, this.engine, call, (context) =>
        method({ kind: kindOf(urn), context, saved, news, sealed }),
      );
    } catch (error) {
      if (error instanceof CallFailure && error.partial) error.partial.outputs = sealed(error.partial.outputs);
      throw error;
    }
  }
}
