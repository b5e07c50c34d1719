import { createRequire } from "node:module";
import { connect, engineAddress, type Grpc, type Host, type LogRequest } from "../engine";

/** The SDK gives a dynamic provider no way to the engine. Where its internals have moved, messages go to standard output. */
export function connectToEngine(): Host {
  const cancel = new AbortController();
  const { signal } = cancel;
  try {
    const sdk = createRequire(require.resolve("@pulumi/pulumi", { paths: [process.cwd(), __dirname] }));
    const address = engineAddress();
    if (address === undefined) throw new Error("No engine address");
    const messages = sdk("./proto/engine_pb") as { LogRequest: new () => LogRequest };
    watchForCancel(sdk, () => cancel.abort());
    return connect(address, sdk("@grpc/grpc-js") as Grpc, messages.LogRequest, signal);
  } catch {
    console.log("pulumi-cks cannot reach the Pulumi engine through this SDK, so it will not notice a killed CLI.");
    const engine: Host["engine"] = {
      log: (_urn, _kind, message) => Promise.resolve(console.log(message)),
      isAlive: () => Promise.resolve(true),
      signal,
    };
    return { engine };
  }
}

/**
 * The SDK swallows the engine's Cancel call. Decoding its empty request is the only trace that it leaves.
 * From 3.231 the call also comes at every normal shutdown, so by itself it is nothing to report.
 */
function watchForCancel(sdk: NodeJS.Require, onCancel: () => void): void {
  const { Empty } = sdk("google-protobuf/google/protobuf/empty_pb") as {
    Empty: { deserializeBinary: (bytes: Uint8Array) => unknown };
  };
  const decode = Empty.deserializeBinary;
  Empty.deserializeBinary = (bytes) => {
    // An empty reply to someone's own call to the engine is decoded elsewhere.
    if (new Error().stack?.includes("provider_grpc_pb")) onCancel();
    return decode(bytes);
  };
}
