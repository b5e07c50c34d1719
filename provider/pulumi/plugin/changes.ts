/** What `pulumi preview --diff` and `--json` show of a resource. */
import { isDeepStrictEqual } from "node:util";
import type { BoundPlan } from "../../model/steps";
import { describeStep } from "../../plan/render";
import type { Properties } from "../../service/arguments/inputs";
import { argsIn } from "../properties";
import { isMap } from "./wire";

export interface Change {
  /** In Pulumi's notation. */
  path: string;
  /** The top-level property that it is in. */
  property: string;
  kind: "add" | "delete" | "update";
  /** It is drawn against the old inputs, and not against the old outputs. */
  ofInputs: boolean;
}

/** The input `plan`. Pulumi sorts its keys as text, and `--save-plan` binds it. */
export function planInput({ steps }: BoundPlan): Properties {
  const digits = String(steps.length).length;
  return Object.fromEntries(
    steps.map((step, at) => [`step ${String(at + 1).padStart(digits, "0")}`, describeStep(step)]),
  );
}

/** The outputs hold no plan, so against them the last run's plan is never drawn. */
export const PLAN_CHANGE: Change = { path: "plan", property: "plan", kind: "add", ofInputs: false };

/** What a refresh shows of a resource that has drifted. */
export const REFRESH_CHANGES = ["nodes", "status"].map((path): Change => ({
  path,
  property: path,
  kind: "update",
  ofInputs: false,
}));

const pathTo = (path: string, key: string): string =>
  /^[A-Za-z_]\w*$/.test(key) ? `${path}.${key}` : `${path}[${JSON.stringify(key)}]`;

const keysOf = (...maps: Properties[]): string[] => [...new Set(maps.flatMap((map) => Object.keys(map)))].sort();

/** Both are as the engine sent them. A secret is compared whole, so that not even its keys show. */
export function changedArguments(oldInputs: Properties, newInputs: Properties): Change[] {
  const compare = (property: string, path: string, before: unknown, after: unknown): Change[] => {
    if (isMap(before) && isMap(after))
      return keysOf(before, after).flatMap((key) => compare(property, pathTo(path, key), before[key], after[key]));
    if (isDeepStrictEqual(before, after)) return [];
    const kind = before === undefined ? "add" : after === undefined ? "delete" : "update";
    return [{ path, property, kind, ofInputs: true }];
  };
  const [olds, news] = [argsIn(oldInputs), argsIn(newInputs)];
  return keysOf(olds, news).flatMap((key) => compare(key, key, olds[key], news[key]));
}
