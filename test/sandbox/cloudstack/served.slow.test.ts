import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import { tmpdir } from "node:os";
import path from "node:path";
import { servedSandbox } from "../../../sandbox";
import { signed } from "./client";

const MAIN = ["--require", "tsx/cjs", path.resolve(__dirname, "../../../sandbox/main.ts")];

function urlFor(env, command) {
  const parameters = signed({ command, response: "json", apiKey: env.CLOUDSTACK_API_KEY }, env.CLOUDSTACK_SECRET_KEY);
  return `${env.CLOUDSTACK_API_URL}?${new URLSearchParams(parameters)}`;
}

describe("sandbox: served on loopback", () => {
  it("speaks TLS under an authority of its own", async () => {
    const sandbox = await servedSandbox({ tls: true });
    try {
      const get = (options) => once(https.get(urlFor(sandbox.env, "listZones"), options), "response");
      await assert.rejects(get({}), /certificate/);
      assert.equal((await get({ ca: sandbox.ca }))[0].resume().statusCode, 200);
      assert.throws(() => sandbox.operator.stock.addNetwork("lan", "shared"), /needs the in-process sandbox/);
    } finally {
      await sandbox.close();
    }
  });

  it("writes an environment that a shell can load, and leaves nothing after SIGINT", async () => {
    const folder = fs.mkdtempSync(path.join(tmpdir(), "it's a sandbox "));
    const file = path.join(folder, "env");
    const args = [...MAIN, "--release", "4.20", "--write-env", file];
    const child = spawn(process.execPath, args, {
      env: { ...process.env, TMPDIR: folder, TSX_DISABLE_CACHE: "1" },
      stdio: ["ignore", "pipe", "inherit"],
    });
    const exited = once(child, "exit");
    try {
      await Promise.race([once(child.stdout, "data"), exited]);
      const load = ["-c", 'set -a; . "$1"; "$2" -p "JSON.stringify(process.env)"', "sh", file, process.execPath];
      const env = JSON.parse(execFileSync("/bin/sh", load, { env: {}, encoding: "utf8" }));
      assert.match(fs.readFileSync(env.CKS_SSH_PRIVATE_KEY_FILE, "utf8"), /OPENSSH PRIVATE KEY/);
      assert.match(env.PULUMI_BACKEND_URL, /^file:/);
      assert.match(await (await fetch(urlFor(env, "listCapabilities"))).text(), /"cloudstackversion":"4\.20\./);

      child.kill("SIGINT");
      assert.deepEqual(await exited, [0, null]);
      assert.deepEqual(fs.readdirSync(folder), []);
    } finally {
      child.kill();
      fs.rmSync(folder, { recursive: true, force: true });
    }
  });

  it("names the releases when it is given another", () => {
    const { status, stderr } = spawnSync(process.execPath, [...MAIN, "--release", "5"], { encoding: "utf8" });
    assert.equal(status, 1);
    assert.match(stderr, /--release must be one of 4.19, 4.20, 4.21, 4.22, 4.23, next, not "5"/);
  });
});
