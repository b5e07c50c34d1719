import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Socket } from "node:net";
import { tether } from "../../../sandbox/nodes/tether";

const LISTENER = `const server = require("net").createServer().listen(0, "127.0.0.1", () => console.log(server.address().port))`;

/** A connection to the listener, which ends when that process does. */
async function connectTo(output: NodeJS.ReadableStream) {
  const [port] = await once(output, "data");
  const socket = new Socket().on("error", () => undefined);
  await once(socket.connect(Number(port), "127.0.0.1").resume(), "connect");
  return { dropped: new Promise((resolve) => socket.on("close", resolve)) };
}

describe("a tethered program", () => {
  it("is killed along with what it started", async () => {
    const command = ["/bin/sh", "-c", '"$@" & wait', "sh", process.execPath, "-e", LISTENER];
    const program = tether(command, ["ignore", "pipe", "ignore", "ignore"], {});
    const { dropped } = await connectTo(program.child.stdout);
    await program.kill();
    await dropped;
    assert.equal(await program.ended, null);
  });

  it("does not outlive a sandbox that is killed", async () => {
    const script = `require(${JSON.stringify(require.resolve("../../../sandbox/nodes/tether"))})
      .tether([process.execPath, "-e", ${JSON.stringify(LISTENER)}], ["ignore", "pipe", "ignore", "ignore"], {})
      .child.stdout.pipe(process.stdout)`;
    const sandbox = spawn(process.execPath, ["--require", "tsx/cjs", "-e", script]);
    const { dropped } = await connectTo(sandbox.stdout);
    sandbox.kill("SIGKILL");
    await dropped;
  });
});
