import { z } from "zod";
import { type Channel, parseJson } from "../io/channel";
import { type HttpResponse, retryAfterMs } from "../io/http";
import { SECOND } from "../model/duration";
import { CksError, hasCode, NoAnswer } from "../model/errors";
import type { Endpoint } from "./kubeconfig";
import { type k8s, loadLibrary } from "./library";

/** The API server understood the request and said no. */
class Refusal extends CksError {
  constructor(
    readonly status: number,
    readonly text: string,
  ) {
    super("CKS_API_ERROR", `Kubernetes refused a request (${status}): ${text}`);
  }
}

export function isRefusal(error: unknown, ...statuses: number[]): error is Refusal {
  return error instanceof Refusal && statuses.includes(error.status);
}

export interface Apis {
  core: k8s.CoreV1Api;
  policy: k8s.PolicyV1Api;
  apps: k8s.AppsV1Api;
}

const failure = z.object({
  kind: z.literal("Status"),
  message: z.string().default("no reason given"),
  details: z.object({ causes: z.array(z.object({ message: z.string().optional() })).optional() }).optional(),
});

/** The library's clients on our transport: its own has no deadline and opens a connection for each call. */
export async function connect({ server, tls, proxyUrl }: Endpoint, channel: Channel): Promise<Apis> {
  const library = await loadLibrary();
  const send = async (request: k8s.RequestContext): Promise<k8s.ResponseContext> => {
    const method: string = request.getHttpMethod();
    if (method !== "GET") await channel.beforeChange();
    const headers = {
      ...request.getHeaders(),
      ...(method === "PATCH" && { "Content-Type": "application/merge-patch+json" }),
    };
    const body = request.getBody() as string | undefined;
    const response = await channel
      .send({ url: request.getUrl(), method, headers, body, tls, proxyUrl, timeoutMs: 30 * SECOND })
      .catch(addTlsHint);
    checkStatus(response, server, request.getUrl().endsWith("/eviction"));
    return new library.ResponseContext(
      response.status,
      { "content-type": "application/json" },
      {
        text: () => Promise.resolve(response.body),
        binary: () => Promise.resolve(Buffer.from(response.body)),
      },
    );
  };
  const configuration = library.createConfiguration({
    baseServer: new library.ServerConfiguration(server, {}),
    httpApi: library.wrapHttpLibrary({ send }),
  });
  return {
    core: new library.CoreV1Api(configuration),
    policy: new library.PolicyV1Api(configuration),
    apps: new library.AppsV1Api(configuration),
  };
}

function addTlsHint(error: unknown): never {
  if (hasCode(error, "CKS_TLS")) error.add('If only the name differs, set kubernetes.tlsServerName to "kubernetes".');
  throw error;
}

function checkStatus(response: HttpResponse, server: string, isEviction: boolean): void {
  const { status, body } = response;
  if (status < 300 && /^\s*\{/.test(body)) return;
  const said = failure.safeParse(parseJson(body)).data;
  // A gateway's 404 must not pass for "the Node is gone".
  if (said === undefined)
    throw new NoAnswer(`${server} answered with HTTP ${status}, and not as Kubernetes does.`, retryAfterMs(response));
  const text = [said.message, ...(said.details?.causes ?? []).map((cause) => cause.message)].filter(Boolean).join(" ");
  // An eviction's 429 and 500 are verdicts on the pod, not signs of load.
  const verdict = isEviction && [429, 500].includes(status) && /disruption ?budget/i.test(text);
  if (verdict || (status >= 400 && status < 500 && status !== 429)) throw new Refusal(status, text);
  throw new NoAnswer(`${server} answered with HTTP ${status}: ${text}.`, retryAfterMs(response));
}
