import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { pinnedVersion } from "../../scripts/tools/current-pulumi";

const MAIN = ["--require", "tsx/cjs", path.resolve(__dirname, "../../sandbox/main.ts")];

describe("the sandbox with --pulumi current", () => {
  it("puts the current engine and its hosts on PATH, ahead of the user's own", async () => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "cks-sandbox-command-"));
    const file = path.join(folder, "env");
    fs.writeFileSync(path.join(folder, "pulumi"), "#!/bin/sh\necho v3.0.0\n", { mode: 0o755 });
    const child = spawn(process.execPath, [...MAIN, "--pulumi", "current", "--write-env", file], {
      env: { ...process.env, PATH: [folder, process.env.PATH].join(path.delimiter) },
      stdio: ["ignore", "pipe", "inherit"],
    });
    const exited = once(child, "exit");
    const shell = (line) =>
      execFileSync("/bin/sh", ["-c", `set -a; . "$1"; ${line}`, "sh", file], { env: {}, encoding: "utf8" }).trim();
    try {
      await Promise.race([once(child.stdout, "data"), exited]);
      assert.equal(shell("pulumi version"), pinnedVersion("cli"));
      const bin = path.dirname(shell("command -v pulumi"));
      for (const host of ["pulumi-language-nodejs", "pulumi-language-python", "pulumi-language-yaml"]) {
        assert.equal(shell(`command -v ${host}`), path.join(bin, host));
      }
    } finally {
      child.kill();
      await exited;
      fs.rmSync(folder, { recursive: true });
    }
  });
});
