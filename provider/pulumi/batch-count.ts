/** No generated SDK can take a number or a list, so the plugin calls `batches` as a number `batchCount`. */
import { type Finding, refusal } from "../model/findings";
import { type Properties, valueAt } from "../service/arguments/inputs";
import { POOL_PROPERTIES } from "../service/arguments/pools";

/** The paths of the rollouts that have a `batchCount`. */
export function countedRollouts(properties: Properties): string[] {
  const named = Object.keys(properties.pools ?? {}).map((name) => `pools.${name}`);
  return ["rollout", ...[...Object.values(POOL_PROPERTIES), ...named].map((pool) => `${pool}.rollout`)].filter(
    (path) => valueAt(properties, `${path}.batchCount`) !== undefined,
  );
}

/** The properties in the service's form. */
export function withoutBatchCounts(properties: Properties): Properties {
  const copy = structuredClone(properties);
  for (const path of countedRollouts(copy)) {
    const rollout = valueAt(copy, path) as Properties;
    rollout.batches = rollout.batchCount;
    delete rollout.batchCount;
  }
  return copy;
}

export function batchCountFindings(properties: Properties): Finding[] {
  return countedRollouts(properties)
    .filter((path) => valueAt(properties, `${path}.batches`) !== undefined)
    .map((path) =>
      refusal({
        code: "invalid-argument",
        property: `${path}.batchCount`,
        message: "This argument cannot be given with batches.",
      }),
    );
}
