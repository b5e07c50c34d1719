/** The connection to the engine that started this process. */
import { siblingsIn, type Siblings } from "../io/siblings";
import { SECOND } from "../model/duration";
import type { Engine } from "./reporter";

// The parts of gRPC and of Pulumi's protocol that we use. The dynamic provider has them only from inside the SDK.
export interface LogRequest {
  setSeverity(severity: number): LogRequest;
  setUrn(urn: string): LogRequest;
  setMessage(message: string): LogRequest;
  setEphemeral(ephemeral: boolean): LogRequest;
  serializeBinary(): Uint8Array;
}
type Same = (bytes: Buffer) => Buffer;
export interface Grpc {
  Client: new (
    address: string,
    credentials: unknown,
    options: object,
  ) => {
    makeUnaryRequest(
      method: string,
      encode: Same,
      decode: Same,
      request: Buffer,
      done: (error: { code: number } | null) => void,
    ): void;
  };
  credentials: { createInsecure(): unknown };
}

const UNAVAILABLE = 14;
const SEVERITY = { progress: 1, info: 1, warning: 2 };

export interface Host {
  engine: Engine;
  siblings?: Siblings;
}

export const engineAddress = (): string | undefined =>
  process.argv.findLast((argument) => /^[\w.[\]:-]+:\d+$/.test(argument));

/** From here on, the process ends when the engine has finished with it or is dead. */
export function connect(address: string, grpc: Grpc, Request: new () => LogRequest, signal: AbortSignal): Host {
  const client = new grpc.Client(address, grpc.credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  const same: Same = (bytes) => bytes;
  const call = (method: string, request: Uint8Array): Promise<boolean> =>
    new Promise((resolve) =>
      client.makeUnaryRequest(`/pulumirpc.Engine/${method}`, same, same, Buffer.from(request), (error) =>
        resolve(error?.code !== UNAVAILABLE),
      ),
    );
  const engine: Engine = {
    async log(urn, kind, message) {
      // A malformed URN makes the CLI panic.
      const request = new Request().setUrn(/^urn:pulumi:.+::.+::.+::/.test(urn) ? urn : "");
      await call(
        "Log",
        request
          .setSeverity(SEVERITY[kind])
          .setMessage(message)
          .setEphemeral(kind === "progress")
          .serializeBinary(),
      );
    },
    isAlive: () => call("GetRootResource", new Uint8Array()),
    signal,
  };
  // Ctrl-C arrives as Cancel. SIGINT means that the engine has finished with us, and it waits 5 s for us to go.
  process.on("SIGINT", () => process.exit(0));
  // A killed CLI leaves its provider running, and the parent process may be a shell that outlives it too.
  setInterval(() => void engine.isAlive().then((alive) => alive || process.exit(1)), SECOND / 2).unref();
  // Every provider of one run is given the same address.
  return { engine, siblings: siblingsIn(address) };
}
