import type { WireRequest } from "../../wire";
import { parseJson } from "../kubernetes/paths";
import { StatusError, badRequest } from "../kubernetes/status";

type Json = Record<string, unknown>;

function isRecord(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function objectIn(request: WireRequest): Json {
  const body = parseJson(request.body);
  if (!isRecord(body)) throw badRequest("the request's body is not a JSON object");
  return body;
}

/** Applies a merge patch. A strategic one means the same as long as it holds no list. */
export function patched<T>(object: T, request: WireRequest): T {
  const type = request.headers["content-type"]?.split(";")[0];
  if (type === "application/json-patch+json" && !Array.isArray(parseJson(request.body))) {
    throw badRequest("error decoding patch: json: cannot unmarshal object into Go value of type []jsonPatchOp");
  }
  const strategic = type === "application/strategic-merge-patch+json" && !hasList(parseJson(request.body));
  if (type !== "application/merge-patch+json" && !strategic) {
    throw new StatusError(415, "UnsupportedMediaType", "the in-memory API server accepts application/merge-patch+json");
  }
  return merge(object, objectIn(request)) as T;
}

function hasList(value: unknown): boolean {
  return Array.isArray(value) || (isRecord(value) && Object.values(value).some(hasList));
}

function merge(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const result = isRecord(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merge(result[key], value);
  }
  return result;
}
