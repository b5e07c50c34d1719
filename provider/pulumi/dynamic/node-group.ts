import { parseJson } from "../../io/channel";
import { digest } from "../../io/digest";
import type { BoundPlan } from "../../model/steps";
import { type Properties, UNKNOWN } from "../../service/arguments/inputs";
import type { Declaration } from "../../service/resolve/resolution";
import { withoutBatchCounts } from "../batch-count";
import { check } from "../check";
import { diff } from "../diff";
import { converge, refresh, remove } from "../operations";
import { forEngine } from "../state";
import type { Methods } from "./methods";
import { programOf } from "./program";

const planIn = (inputs: Properties): BoundPlan | undefined => parseJson(String(inputs.__plan)) as BoundPlan | undefined;

/** The methods of a Cluster or of a NodePool. */
export function nodeGroup(kind: Declaration["kind"]): Methods {
  return {
    // The plan goes on in the inputs, where Pulumi's own `--save-plan` binds it.
    async check(context, olds, given) {
      const { workspace, secrets } = context;
      const program = programOf(given);
      // In the preview of an adoption the engine has no id for the Cluster yet, but its check has found one.
      const adopted = given.cluster === UNKNOWN ? workspace.adopted.get(program.clusterUrn ?? "") : undefined;
      const news = adopted === undefined ? given : { ...given, cluster: adopted };
      workspace.startedAt = Math.min(workspace.startedAt, program.declaredAt ?? Infinity);
      const { inputs, refusal, plan, clusterId } = await check(kind, context, withoutBatchCounts(olds), news, program);
      if (news.adopt !== undefined && clusterId !== undefined) workspace.adopted.set(context.urn, clusterId);
      // Given a property, Pulumi would print its value, secret or not, and `<nil>` for a nested one.
      if (refusal) return { inputs, failures: [{ property: "", reason: refusal }] };
      // As text, which the engine copies far faster than a structure of hundreds of steps.
      const __plan = plan ? JSON.stringify(plan) : UNKNOWN;
      // Newer engines leave keys that start with an underscore out of a saved plan.
      const planDigest = plan ? digest(__plan, 16) : UNKNOWN;
      return { inputs: forEngine(inputs, { __plan, planDigest }, secrets), failures: [] };
    },
    diff: (context, id, outputs, news) => diff(kind, context, { id, outputs }, news),
    async create(context, inputs) {
      const { id, outputs } = await converge(kind, context, inputs, planIn(inputs));
      return { id, outs: outputs };
    },
    update: async (context, id, outputs, news) => ({
      outs: (await converge(kind, context, news, planIn(news), { id, outputs })).outputs,
    }),
    async read(context, id, outputs) {
      const props = await refresh(kind, context, { id, outputs });
      return props ? { id, props } : {};
    },
    delete: (context, id, outputs) => remove(kind, context, { id, outputs }),
  };
}
