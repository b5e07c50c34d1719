import { z } from "zod";

/** The first release with each capability that an argument may need. An older server would ignore the argument. */
export const SINCE = { roleOfferings: "4.21", csi: "4.22", affinityGroups: "4.23" } as const;

/** What a schema cannot say of an argument. `fixed` and `needs` cover all that is inside it. */
export interface Annotation {
  /** In Markdown. An object that only groups arguments has none. */
  text?: string;
  default?: string | number | boolean;
  /** What holds when the argument is left out, where no one value says it. */
  unset?: string;
  /** Encrypted in state and hidden in messages, whether or not the program marks it. */
  secret?: true;
  /** Cannot be changed after the cluster is created. */
  fixed?: true;
  needs?: keyof typeof SINCE;
}

export interface Argument extends Annotation {
  /** Dotted, with `*` for any entry of a list or a map. */
  path: string;
  type: string;
  required: boolean;
}

const annotations = new WeakMap<z.core.$ZodType, Annotation>();
const typeNames = new WeakMap<z.core.$ZodType, string>();

function annotate<Schema extends z.ZodType>(schema: Schema, annotation: Annotation): Schema {
  annotations.set(schema, annotation);
  return schema;
}

export const required = <Schema extends z.ZodType>(schema: Schema, annotation: Annotation): Schema =>
  annotate(named(typeOf(schema), schema.clone()), annotation);

export const optional = <Schema extends z.ZodType>(schema: Schema, annotation: Annotation): z.ZodOptional<Schema> =>
  annotate(schema.optional(), annotation);

/** Names a type that the schema's own kind would not tell. */
export function named<Schema extends z.ZodType>(type: string, schema: Schema): Schema {
  typeNames.set(schema, type);
  return schema;
}

export const annotationOf = (schema: z.core.$ZodType): Annotation => annotations.get(schema) ?? {};

export function typeOf(schema: z.core.$ZodType): string {
  const name = typeNames.get(schema);
  if (name !== undefined) return name;
  if (schema instanceof z.ZodOptional) return typeOf(schema.unwrap());
  if (schema instanceof z.ZodPipe) return typeOf(schema.in);
  if (schema instanceof z.ZodArray) return `list of ${typeOf(schema.element)}s`;
  if (schema instanceof z.ZodEnum) return schema.options.map((option) => `\`"${option}"\``).join(", ");
  return schema._zod.def.type;
}

/** Every argument of a schema, at any depth, each before those inside it. */
export function argumentsOf(schema: z.core.$ZodType, prefix = ""): Argument[] {
  if (schema instanceof z.ZodOptional) return argumentsOf(schema.unwrap(), prefix);
  if (schema instanceof z.ZodPipe) return argumentsOf(schema.in, prefix);
  if (schema instanceof z.ZodArray) return argumentsOf(schema.element, `${prefix}*.`);
  if (schema instanceof z.ZodRecord) return argumentsOf(schema.valueType, `${prefix}*.`);
  if (!(schema instanceof z.ZodObject)) return [];
  return Object.entries<z.core.$ZodType>(schema.shape).flatMap(([key, inner]) => [
    { ...annotationOf(inner), path: prefix + key, type: typeOf(inner), required: !(inner instanceof z.ZodOptional) },
    ...argumentsOf(inner, `${prefix}${key}.`),
  ]);
}
