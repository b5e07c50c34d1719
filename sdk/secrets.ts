import * as pulumi from "@pulumi/pulumi";
import { SECRET_INPUTS } from "../provider/model/secrets";

/** The arguments, with the secret ones marked. Only those are, so the rest stay readable in a diff. */
export function markSecrets(args: object): pulumi.Inputs {
  return SECRET_INPUTS.reduce<unknown>(markAt, args) as pulumi.Inputs;
}

function markAt(value: unknown, path: readonly string[]): unknown {
  const [key, ...rest] = path;
  if (value === undefined || value === null) return value;
  if (key === undefined) return pulumi.secret(value);
  if (pulumi.Output.isInstance(value) || value instanceof Promise)
    return pulumi.output(value).apply((inner) => markAt(inner, path));
  if (Array.isArray(value)) return key === "*" ? value.map((item) => markAt(item, rest)) : value;
  if (typeof value !== "object" || !(key in value)) return value;
  return { ...value, [key]: markAt((value as Record<string, unknown>)[key], rest) };
}
