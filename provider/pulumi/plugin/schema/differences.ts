/** Where the plugin's arguments are not those of the TypeScript classes. */
import type { z } from "zod";
import { optional, required } from "../../../service/arguments/annotations";
import { amount, list, name, whole } from "../../../service/arguments/types";

/** By the name of the resource or type. Each property is added, or takes the place of the one with its name. */
export const DIFFERENCES = {
  // A generated Python SDK fails on a union of a number and a list.
  Rollout: {
    batches: optional(list(amount(0)), {
      unset: "one batch",
      text: 'The sizes of the batches, such as `[1, "50%", "100%"]`. The last entry always takes all that is left. Cannot be given with `batchCount`',
    }),
    batchCount: optional(whole(1), { unset: "one batch", text: "A number of even batches, in place of `batches`" }),
  },
  NodePool: {
    cluster: required(name, {
      text: "The `id` of a `Cluster` that does not declare this pool, or the id or name of a cluster made elsewhere",
    }),
  },
} satisfies Record<string, z.ZodRawShape>;
