import type { WireRequest } from "../../wire";

/** Decoded parameters, under their names as sent. */
export type RawParameters = Map<string, string>;

export function decodeRequest(request: WireRequest): RawParameters {
  const isForm = request.headers["content-type"]?.startsWith("application/x-www-form-urlencoded") ?? false;
  const body = request.method === "POST" && isForm ? request.body : "";
  const query = request.path.includes("?") ? request.path.slice(request.path.indexOf("?") + 1) : "";
  // Of a repeated name one value survives, and the query's beats the body's.
  return new Map([...new URLSearchParams(body), ...new URLSearchParams(query)]);
}

/** Names ignore case, except for the field after a map's dot. */
export function foldNames(raw: RawParameters): Map<string, string> {
  return new Map([...raw].map(([name, value]) => [name.replace(/^[^.]*/, (head) => head.toLowerCase()), value]));
}

const LEFT_OUT = [
  "command",
  "response",
  "apikey",
  "signature",
  "signatureversion",
  "expires",
  "dockerregistrypassword",
];

/** What may go into the history: neither credentials nor the envelope. */
export function withoutCredentials(parameters: Map<string, string>): Record<string, string> {
  return Object.fromEntries([...parameters].filter(([name]) => !LEFT_OUT.includes(name)));
}

export function isChanging(command: string): boolean {
  return !/^(get|list|query|find)/.test(command);
}
