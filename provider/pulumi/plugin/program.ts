import { type Properties, textAt } from "../../service/arguments/inputs";
import { DEFAULTS } from "../../service/arguments/schema";
import type { TakenPool } from "../../service/resolve/resolution";
import type { Program } from "../check";

/** A generated SDK says nothing of the program, so this is what the resources checked so far have shown of it. */
export class ProgramSoFar implements Program {
  readonly clusters: string[] = [];
  readonly pools: TakenPool[] = [];
  /** The state that each Cluster declares, by cluster id. */
  readonly #powers = new Map<string, unknown>();

  addCluster(resource: string, id: string | undefined, { state = DEFAULTS.state }: Properties): void {
    if (!this.clusters.includes(resource)) this.clusters.push(resource);
    if (id !== undefined) this.#powers.set(id, state);
  }

  addNodePool(args: Properties): void {
    if (args.name !== undefined) this.pools.push({ name: textAt(args, "name"), cluster: textAt(args, "cluster") });
  }

  powerOf(nodePool: Properties): unknown {
    return this.#powers.get(textAt(nodePool, "cluster") ?? "");
  }
}
