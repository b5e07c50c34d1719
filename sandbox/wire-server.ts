import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import type { AddressInfo, Server, Socket } from "node:net";
import { text } from "node:stream/consumers";
import type { WireRequest, WireResponse } from "./wire";

export type WireHandler = (request: WireRequest) => Promise<WireResponse>;

export interface WireServer {
  port: number;
  /** Without a trailing slash. */
  url: string;
  /** Also drops open connections. Closing twice is harmless. */
  close(): Promise<void>;
}

const LOOPBACK = "127.0.0.1";

/** Puts a handler behind a free loopback port. When the handler rejects, the client sees its connection reset. */
export async function serve(handler: WireHandler, options: { tls?: https.ServerOptions } = {}): Promise<WireServer> {
  const server = options.tls ? https.createServer(options.tls) : http.createServer();
  const connections = trackConnections(server);
  // An idle connection that the server closes just as a client reuses it would be a fault that no test asked for.
  server.keepAliveTimeout = 0;
  server.on("request", (request: http.IncomingMessage, response: http.ServerResponse) => {
    answer(handler, request, response).catch(() => connections.get(request.socket.remotePort)?.resetAndDestroy());
  });
  await once(server.listen(0, LOOPBACK), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    port,
    url: `${options.tls ? "https" : "http"}://${LOOPBACK}:${port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of connections.values()) socket.destroy();
      }),
  };
}

/** The TCP sockets by the client's port. A request over TLS exposes only its TLS socket, which cannot send a reset. */
function trackConnections(server: Server): Map<number | undefined, Socket> {
  const connections = new Map<number | undefined, Socket>();
  server.on("connection", (socket) => {
    const port = socket.remotePort;
    connections.set(port, socket);
    socket.on("close", () => connections.get(port) === socket && connections.delete(port));
  });
  return connections;
}

async function answer(
  handler: WireHandler,
  request: http.IncomingMessage,
  response: http.ServerResponse,
): Promise<void> {
  const reply = await handler({
    method: request.method ?? "GET",
    path: request.url ?? "/",
    headers: Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)])),
    body: await text(request),
  });
  response.statusCode = reply.status;
  for (const [name, value] of Object.entries(reply.headers)) response.setHeader(name, value);
  response.end(reply.body);
}
