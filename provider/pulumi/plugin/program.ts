import { type Properties, textAt } from "../../service/arguments/inputs";
import { DEFAULTS } from "../../service/arguments/schema";
import type { Program } from "../check";

/**
 * A generated SDK says nothing of the program, so this is what the resources checked so far have shown of it. Their
 * order can differ between the preview and the update, so nothing here may decide whether a node goes.
 */
export class ProgramSoFar implements Program {
  readonly clusters: string[] = [];
  /** The state that each Cluster declares, by cluster id. */
  readonly #powers = new Map<string, unknown>();

  addCluster(resource: string, id: string | undefined, { state = DEFAULTS.state }: Properties): void {
    if (!this.clusters.includes(resource)) this.clusters.push(resource);
    if (id !== undefined) this.#powers.set(id, state);
  }

  powerOf(nodePool: Properties): unknown {
    return this.#powers.get(textAt(nodePool, "cluster") ?? "");
  }
}
