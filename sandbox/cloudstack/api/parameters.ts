import type { Cloud, Table } from "../cloud";
import { ApiError, invalid } from "../errors";
import type { Rows } from "../records";
import type { Feature } from "../releases";

export interface Parameter {
  type: "string" | "boolean" | "long" | "uuid" | "list" | "map";
  required?: boolean;
  length?: number;
  /** The table that its ids must be in. */
  refers?: Table;
  /** Anything but a UUID is dropped in silence, as newer id parameters do. */
  lenient?: boolean;
  /** Releases without this trait do not know the parameter, and ignore it. */
  needs?: Feature;
}

export type Parameters = Record<string, Parameter>;

export const text: Parameter = { type: "string" };
export const flag: Parameter = { type: "boolean" };
export const long: Parameter = { type: "long" };
export const list: Parameter = { type: "list" };
export const map: Parameter = { type: "map" };
export const idOf = (refers: Table): Parameter => ({ type: "uuid", refers });
export const idsOf = (refers: Table): Parameter => ({ type: "list", refers });
export const required = (parameter: Parameter): Parameter => ({ ...parameter, required: true });
export const since = (needs: Feature, parameter: Parameter): Parameter => ({ ...parameter, needs });

export const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export function knownParameters(cloud: Cloud, parameters: Parameters): [string, Parameter][] {
  return Object.entries(parameters).filter(([, { needs }]) => needs === undefined || cloud.traits[needs]);
}

/** A command's parameters, checked against its declaration. Whatever it does not declare is ignored. */
export class Arguments {
  readonly #values = new Map<string, string>();
  readonly #maps = new Map<string, Map<string, Record<string, string>>>();

  constructor(
    private readonly cloud: Cloud,
    private readonly command: string,
    declared: Parameters,
    given: Map<string, string>,
  ) {
    const known = new Map(knownParameters(cloud, declared));
    for (const [name, value] of given) {
      if (hasControlCharacter(value)) {
        invalid(`Received value containing illegal ASCII non-printable characters for parameter ${name}`);
      }
      if (name.includes("[")) this.#addMapField(name, value, known);
    }
    for (const [name, parameter] of known) {
      const value = given.get(name);
      if (value !== undefined && value !== "") this.#values.set(name, this.#check(name, parameter, value));
      else if (parameter.required && !this.#maps.has(name)) this.#refuse(`missing parameter ${name}`);
    }
  }

  text(name: string): string | undefined {
    return this.#values.get(name);
  }

  flag(name: string): boolean | undefined {
    const value = this.text(name);
    return value === undefined ? undefined : value.toLowerCase() === "true";
  }

  number(name: string): number | undefined {
    const value = this.text(name);
    return value === undefined ? undefined : Number(value);
  }

  list(name: string): string[] | undefined {
    return this.text(name)
      ?.split(",")
      .filter((item) => item !== "");
  }

  entries(name: string): Record<string, string>[] {
    return [...(this.#maps.get(name)?.values() ?? [])];
  }

  row<T extends Table>(table: T, name: string): Rows[T] | undefined {
    return this.cloud.table(table).get(this.text(name) ?? "");
  }

  rows<T extends Table>(table: T, name: string): Rows[T][] | undefined {
    return this.list(name)?.flatMap((id) => this.cloud.table(table).get(id) ?? []);
  }

  /** The row behind a required parameter. */
  subject<T extends Table>(table: T, name = "id"): Rows[T] {
    return this.row(table, name) ?? this.#refuse(`missing parameter ${name}`);
  }

  #addMapField(name: string, value: string, known: Map<string, Parameter>): void {
    const [, base, index, field] = /^([^[]+)\[(\d+)\]\.(.+)$/.exec(name) ?? [];
    if (base === undefined || index === undefined || field === undefined) {
      const hint = "if specifying an object array, please use parameter[index].field=XXX";
      throw new ApiError(430, `Unable to decode parameter ${name}; ${hint}`);
    }
    if (known.get(base)?.type !== "map") return;
    const entries = this.#maps.get(base) ?? new Map<string, Record<string, string>>();
    this.#maps.set(base, entries.set(index, { ...entries.get(index), [field]: value }));
  }

  #check(name: string, parameter: Parameter, value: string): string {
    const { type, refers, lenient = false, length = 255 } = parameter;
    if (type === "string" && value.length > length) {
      invalid(`Value greater than max allowed length ${length} for param: ${name}`);
    }
    if (type === "long" && !/^[+-]?\d+$/.test(value)) this.#refuse(`invalid value ${value} for parameter ${name}`);
    if (refers === undefined || (name === "projectid" && value === "-1")) return value;
    const ids = type === "list" ? value.split(",") : [value];
    return ids
      .filter((id) => !lenient || UUID.test(id))
      .map((id) => this.#resolve(refers, name, id))
      .join(",");
  }

  #resolve(refers: Table, name: string, id: string): string {
    const table = this.cloud.table(refers);
    // A plain integer is taken for an internal row number.
    const row = /^\d+$/.test(id) ? [...table.values()][Number(id) - 1] : table.get(id);
    if (row !== undefined) return row.id;
    return this.#refuse(
      `invalid value. Invalid parameter ${name} value=${id} due to incorrect long value format, or entity does not ` +
        "exist or due to incorrect parameter annotation for the field in api cmd class.",
    );
  }

  #refuse(reason: string): never {
    return invalid(`Unable to execute API command ${this.command.toLowerCase()} due to ${reason}`);
  }
}

function hasControlCharacter(value: string): boolean {
  return [...value].some((character) => character < " " && character !== "\n" && character !== "\r");
}
