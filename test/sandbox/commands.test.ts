import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import { inProcessSandbox, type InProcessSandbox, servedSandbox } from "../../sandbox";
import { runCommand } from "../../sandbox/commands/program";
import { serveCommands } from "../../sandbox/commands/server";

describe("sandbox: cks-sandbox", () => {
  let sandbox: InProcessSandbox;
  const run = (line: string) => sandbox.clock.run(runCommand(sandbox, line.split(" ")));
  const legacy = () => sandbox.operator.cluster("legacy");
  const nodes = () => sandbox.nodes.cluster(legacy().id);
  const readiness = async () => (await nodes().nodes()).map(({ ready }) => ready);

  async function succeed(line: string) {
    const { stdout, stderr, exitCode } = await run(line);
    assert.deepEqual([stderr, exitCode], ["", 0]);
    return stdout;
  }

  async function fail(line: string) {
    const { stderr, exitCode } = await run(line);
    assert.equal(exitCode, 1);
    return stderr;
  }

  beforeEach(async () => {
    sandbox = inProcessSandbox({ durations: (operation) => (operation === "request" ? 0 : 1000) });
    await succeed("seed");
  });

  it("seeds a cluster of the given shape, with its workload running", async () => {
    const printed = await succeed("seed shop --workers 3 --control-nodes 3 --offering cks-4x8");
    const { id, state, controls, workers } = sandbox.operator.cluster("shop");
    assert.deepEqual([state, controls.length, workers.length], ["Running", 3, 3]);
    assert.match(printed, new RegExp(`worker-3 +${workers[2].name} +cks-4x8 +Running +Ready`));
    const pods = await sandbox.nodes.cluster(id).pods("default");
    assert.equal(pods.filter(({ ready }) => ready).length, 3);
    assert.match(await succeed("list"), /cluster legacy [^]*cluster shop /);
  });

  it("returns from a stop in Alert, and from the last start in Running", async () => {
    const [first, second] = legacy().workers;
    assert.match(await succeed("stop-vm worker-2"), new RegExp(`${second.name} is Stopped.*NotReady.\n.*Alert`));
    assert.deepEqual([legacy().state, await readiness()], ["Alert", [true, true, false]]);
    await succeed(`stop-vm ${first.id}`);
    assert.match(await succeed(`start-vm ${first.name}`), /its Node is Ready.\n.*Alert/);
    await succeed("start-vm legacy/worker-2");
    assert.deepEqual([legacy().state, await readiness()], ["Running", [true, true, true]]);
  });

  it("stops and starts the only control node", async () => {
    assert.match(await succeed("stop-vm control-1"), /the API server is down.\n.*Alert/);
    assert.match(await succeed("start-vm control-1"), /its Node is Ready.\n.*Running/);
  });

  it("hangs a kubelet until the next boot, or until it is mended", async () => {
    await succeed("hang-kubelet worker-1");
    await succeed("hang-kubelet worker-2 --for-good");
    assert.deepEqual([legacy().state, await readiness()], ["Running", [true, false, false]]);
    for (const line of ["stop-vm worker-1", "stop-vm worker-2", "start-vm worker-1", "start-vm worker-2"])
      await succeed(line);
    assert.deepEqual([legacy().state, await readiness()], ["Alert", [true, true, false]]);
    await succeed("mend worker-2");
    assert.deepEqual([legacy().state, await readiness()], ["Running", [true, true, true]]);
  });

  it("makes starts fail, on any offering or on one, until the VM is mended", async () => {
    await succeed("fail-start worker-1 --on-offering cks-4x8");
    await succeed("fail-start worker-2");
    for (const line of ["stop-vm worker-1", "stop-vm worker-2", "start-vm worker-1"]) await succeed(line);
    assert.match(await fail("start-vm worker-2"), /Unable to start/);
    assert.match(await succeed("mend worker-2"), /is Running, and its Node is Ready.\n.*Running/);
  });

  it("refuses what it cannot do, and says why", async () => {
    assert.match(await fail("seed big --workers 0"), /whole number from 1/);
    assert.match(await fail("seed a/b"), /name starts with a letter/);
    assert.match(await fail("seed big --offering huge"), /no "huge" among its offerings/);
    assert.equal(sandbox.operator.clusters().length, 1);
    assert.match(await fail("stop-vm worker-3"), /No cluster has a VM "worker-3"/);
    await succeed("seed shop");
    assert.match(await fail("stop-vm worker-1"), /fits several VMs.*legacy-node-.*shop-node-/);
    await succeed("stop-vm shop/worker-1");
    assert.match(await fail("hang-kubelet shop/worker-1"), /is Stopped, so its kubelet does not run/);
  });

  it("has a row on its page for each command", async () => {
    const page = fs.readFileSync(path.resolve(__dirname, "../../docs/sandbox-commands.md"), "utf8");
    const help = await succeed("--help");
    assert.deepEqual(
      page.match(/(?<=^\| `cks-sandbox )[a-z-]+/gm),
      help.match(/(?<=^ {2})(?!help|cks-)[a-z][a-z-]+/gm),
    );
  });

  it("is a command for a shell, which says so when the sandbox has ended", async () => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "it's a folder "));
    const served = await servedSandbox();
    const server = await serveCommands(served, folder);
    const shell = (...args: string[]) => promisify(execFile)(path.join(folder, "cks-sandbox"), args);
    try {
      assert.match((await shell("list")).stdout, /^The sandbox has no cluster/);
      await assert.rejects(shell("stop"), { code: 1, stderr: /unknown command 'stop'/ });
      assert.equal((await fetch(server.url, { method: "POST", body: '["seed"]' })).status, 404);
      await server.close();
      await assert.rejects(shell("list"), { code: 1, stderr: /The sandbox does not answer/ });
    } finally {
      await server.close();
      await served.close();
      fs.rmSync(folder, { recursive: true });
    }
  });
});
