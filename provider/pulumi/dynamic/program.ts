/**
 * The properties that only the dynamic provider has. The others are in ../properties.ts.
 *
 * - `__provider`, from the SDK: the stub that loads us. It is in users' state.
 * - `__plan`, from `check`: the approved plan. `planDigest` stands for it in a saved plan.
 * - `__program`, from the SDK, and dropped by `check`: what only the program knows.
 */
import { type Properties, UNKNOWN } from "../../service/arguments/inputs";
import type { Program } from "../check";

interface Told extends Program {
  /** The paths of the arguments that the program marked secret. */
  secrets?: string[];
  /** When it declared the resource. */
  declaredAt?: number;
  /** For a NodePool that was given a Cluster: the URN of that resource. */
  clusterUrn?: string;
}

export function programOf({ __program }: Properties): Told {
  const { secrets = [], ...rest } = (__program ?? {}) as Omit<Told, "secrets"> & { secrets?: unknown[] };
  const paths = secrets.flat(Infinity).filter((path): path is string => typeof path === "string" && path !== UNKNOWN);
  return { preview: false, ...rest, secrets: paths };
}
