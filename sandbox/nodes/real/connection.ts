import type { IncomingMessage } from "node:http";
import { Agent, request as send } from "node:https";
import { text } from "node:stream/consumers";
import type { WireRequest, WireResponse } from "../../wire";
import type { AdminCredentials } from "../kubernetes/kubeconfig";
import { SERVICE_NAME } from "../served/certificates";
import { LOOPBACK } from "../served/ports";

const MAX_REQUESTS_AT_ONCE = 32;
const HOP_HEADERS = ["host", "connection", "keep-alive", "transfer-encoding", "content-length"];

export function endToEndHeaders(headers: IncomingMessage["headers"]): Record<string, string> {
  const kept = Object.entries(headers).filter(([name]) => !HOP_HEADERS.includes(name));
  return Object.fromEntries(kept.map(([name, value]) => [name, String(value)]));
}

export function get(path: string): WireRequest {
  return { method: "GET", path, headers: {}, body: "" };
}

/** The sandbox's own way to the real API server. */
export class Connection {
  readonly #pool: Agent;
  /** Apart from the pool, which watches would use up. */
  readonly #streams: Agent;

  constructor(
    private readonly port: number,
    admin: AdminCredentials,
  ) {
    const options = { ...admin, servername: SERVICE_NAME, keepAlive: true };
    this.#pool = new Agent({ ...options, maxSockets: MAX_REQUESTS_AT_ONCE });
    this.#streams = new Agent(options);
  }

  /** The answer is always plain JSON, whatever the client preferred, so that the history can read it. */
  async request(request: WireRequest, bytes?: Buffer): Promise<WireResponse> {
    const headers = { ...request.headers, accept: "application/json, */*", "accept-encoding": "identity" };
    const response = await this.#open(this.#pool, { ...request, headers }, bytes);
    return { status: response.statusCode ?? 0, headers: endToEndHeaders(response.headers), body: await text(response) };
  }

  stream(request: WireRequest): Promise<IncomingMessage> {
    return this.#open(this.#streams, request);
  }

  close(): void {
    this.#pool.destroy();
    this.#streams.destroy();
  }

  #open(agent: Agent, request: WireRequest, bytes: Buffer = Buffer.from(request.body)): Promise<IncomingMessage> {
    const headers = { ...endToEndHeaders(request.headers), "content-length": bytes.length };
    const options = { agent, host: LOOPBACK, port: this.port, method: request.method, path: request.path, headers };
    return new Promise((resolve, reject) => send(options, resolve).on("error", reject).end(bytes));
  }
}
