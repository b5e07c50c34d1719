import http from "node:http";
import https from "node:https";
import { getProxyForUrl } from "proxy-from-env";
import { formatDuration, MINUTE } from "../model/duration";
import { CksError, NoAnswer } from "../model/errors";
import { LIMITS } from "../model/limits";

export interface Tls {
  ca?: string;
  cert?: string;
  key?: string;
  servername?: string;
  insecure?: boolean;
}

export interface HttpRequest {
  url: string;
  method: string;
  headers: Record<string, string>;
  body?: string;
  tls?: Tls;
  /** By default, HTTPS_PROXY and its kin decide. */
  proxyUrl?: string;
  timeoutMs?: number;
}

export interface HttpResponse {
  status: number;
  headers: Record<string, string>;
  body: string;
}

/** Sends once. Rejects with NoAnswer when trying again could help. Redirects are not followed. */
export type Send = (request: HttpRequest) => Promise<HttpResponse>;

const UNTRUSTED = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|UNABLE_TO_GET_ISSUER/;
const agents = new Map<string, Promise<http.Agent>>();

export const sendOverNetwork: Send = async (request) => {
  const url = new URL(request.url);
  const { insecure, ...tls } = request.tls ?? {};
  const timeoutMs = request.timeoutMs ?? MINUTE;
  const options: https.RequestOptions = {
    ...tls,
    // Stated either way, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn verification off unseen.
    rejectUnauthorized: insecure !== true,
    method: request.method,
    headers: { ...request.headers, "content-length": Buffer.byteLength(request.body ?? "") },
    agent: await agentFor(url.protocol, request.proxyUrl ?? getProxyForUrl(request.url)),
  };
  return new Promise((resolve, reject) => {
    const fail = (error: NodeJS.ErrnoException): void => {
      clearTimeout(deadline);
      reject(explain(error, url.host));
      outgoing.destroy();
    };
    const outgoing = (url.protocol === "https:" ? https : http).request(url, options, (incoming) => {
      readBody(incoming, url.host).then((body) => {
        clearTimeout(deadline);
        resolve({ status: incoming.statusCode ?? 0, headers: incoming.headers as Record<string, string>, body });
      }, fail);
    });
    const deadline = setTimeout(() => fail(new Error(`silent for ${formatDuration(timeoutMs)}`)), timeoutMs);
    outgoing.on("error", fail).end(request.body);
  });
};

async function readBody(incoming: http.IncomingMessage, host: string): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > LIMITS.replyBytes)
      throw new CksError(
        "CKS_LIMIT",
        `A reply from ${host} is over the limit of ${LIMITS.replyBytes / 1024 / 1024} MiB.`,
      );
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function explain(error: NodeJS.ErrnoException, host: string): CksError {
  if (error instanceof CksError) return error;
  if (UNTRUSTED.test(error.code ?? ""))
    return new CksError("CKS_TLS", `The certificate of ${host} is not trusted: ${error.message}.`);
  return new NoAnswer(`No answer from ${host} (${error.code ?? error.message}).`);
}

function agentFor(protocol: string, proxyUrl: string): Promise<http.Agent> {
  const key = `${protocol} ${proxyUrl}`;
  const agent = agents.get(key) ?? makeAgent(protocol === "https:", proxyUrl);
  agents.set(key, agent);
  return agent;
}

async function makeAgent(secure: boolean, proxyUrl: string): Promise<http.Agent> {
  const options = { keepAlive: true };
  if (proxyUrl === "") return new (secure ? https : http).Agent(options);
  if (proxyUrl.startsWith("socks")) return new (await import("socks-proxy-agent")).SocksProxyAgent(proxyUrl, options);
  if (secure) return new (await import("https-proxy-agent")).HttpsProxyAgent(proxyUrl, options);
  return new (await import("http-proxy-agent")).HttpProxyAgent(proxyUrl, options);
}
