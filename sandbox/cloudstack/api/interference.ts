import type { WireResponse } from "../../wire";

/** A client's request, as a hook sees it. */
export interface SeenRequest {
  command: string;
  changing: boolean;
  /** Under lower-case names, and without credentials. */
  parameters: Record<string, string>;
}

/** What the client gets in place of the server's reply. `silence` never answers. */
export type NetworkFault = 502 | 503 | 504 | "html" | "empty" | "reset" | "silence" | WireResponse;

export interface Interference {
  /** `before`: the request never reaches the server. `after`: it takes effect, and its reply is lost. */
  when: "before" | "after";
  fault: NetworkFault;
}

/** Sees each request before the server does, and holds it up for as long as it takes to answer. */
export type RequestHook = (request: SeenRequest) => Interference | void | Promise<Interference | void>;

export function faultyReply(fault: NetworkFault): Promise<WireResponse> {
  if (typeof fault === "object") return Promise.resolve(fault);
  if (fault === "silence") return new Promise(() => undefined);
  if (fault === "reset") return Promise.reject(Object.assign(new Error("socket hang up"), { code: "ECONNRESET" }));
  if (fault === "empty") return Promise.resolve({ status: 200, headers: {}, body: "" });
  const [status, title] = fault === "html" ? [200, "Down for maintenance"] : [fault, `${fault} Gateway Error`];
  const body = `<html><head><title>${title}</title></head><body><h1>${title}</h1></body></html>`;
  return Promise.resolve({ status, headers: { "content-type": "text/html" }, body });
}
