import assert from "node:assert/strict";
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import { pinnedVersion } from "../../scripts/tools/current-pulumi";
import { E2E_TIMEOUT } from "../support/end-to-end";
import { applyDiff, assertExcerpt, blocksOf } from "../support/page-blocks";
import { NOT_INHERITED } from "../support/pulumi";
import { userEnvironment } from "../support/run-command";

const CHECKOUT = path.resolve(__dirname, "../..");

describe("the tutorial", function () {
  this.timeout(E2E_TIMEOUT);
  const [start, banner, ...steps] = blocksOf(fs.readFileSync(path.join(CHECKOUT, "docs/tutorial.md"), "utf8"));
  let scratch: string, sandbox: ChildProcess, exited: Promise<unknown>;
  let printed = "";
  const inScratch = (commands: string) => commands.replaceAll("/tmp/", `${scratch}/`);

  /** The reader's second terminal, which keeps its variables and its folder from one call to the next. */
  async function shell(commands: string) {
    const script = `. "$1"; exec 2>&1\n${inScratch(commands)}\n{ export -p; printf 'cd %q' "$PWD"; } > "$1"`;
    const inherited = Object.entries(userEnvironment()).filter(([name]) => !NOT_INHERITED.test(name));
    const env = {
      ...Object.fromEntries(inherited),
      // The CloudStack tools keep credentials under the home folder. `npm run` has told npm where its own files are.
      HOME: scratch,
      npm_config_audit: "false",
      // These would only compile ssh2's optional add-ons, and the package test runs them.
      npm_config_ignore_scripts: "true",
      PULUMI_SKIP_CONFIRMATIONS: "true",
    };
    const args = ["-ec", script, "bash", path.join(scratch, "terminal")];
    const { stdout } = await promisify(execFile)("bash", args, { cwd: CHECKOUT, env }).catch((error) =>
      assert.fail(`This failed:\n${commands}\n${error.stdout}`),
    );
    return stdout.trim();
  }

  before(async () => {
    scratch = fs.mkdtempSync(path.join(os.tmpdir(), "cks-tutorial-"));
    fs.writeFileSync(path.join(scratch, "terminal"), "");
    fs.writeFileSync(path.join(scratch, "pulumi"), "#!/bin/sh\necho v3.0.0\n", { mode: 0o755 });
    sandbox = spawn("bash", ["-c", `exec ${inScratch(start.text).trim()} --pulumi current`], {
      cwd: CHECKOUT,
      env: { ...process.env, PATH: [scratch, process.env.PATH].join(path.delimiter) },
      stdio: ["ignore", "pipe", "inherit"],
    });
    exited = once(sandbox, "close");
    const ready = new Promise<void>((resolve) =>
      sandbox.stdout.on("data", (text) => (printed += text).includes("Ctrl-C") && resolve()),
    );
    await Promise.race([ready, exited]);
  });

  after(async () => {
    sandbox?.kill();
    await exited;
    fs.rmSync(scratch, { recursive: true });
  });

  it("starts a sandbox, whose --pulumi current puts that engine and its hosts on PATH, ahead of the user's own", async () => {
    assertExcerpt(printed, banner.text);
    const loaded = (command: string) => shell(`(set -a; . /tmp/cks.env; ${command})`);
    assert.equal(await loaded("pulumi version"), pinnedVersion("cli"));
    const bin = path.dirname(await loaded("command -v pulumi"));
    for (const host of ["pulumi-language-nodejs", "pulumi-language-python", "pulumi-language-yaml"]) {
      assert.equal(await loaded(`command -v ${host}`), path.join(bin, host));
    }
  });

  it("can be followed to its end, and prints what the page shows", async () => {
    const program = inScratch("/tmp/cks-tutorial/index.ts");
    let output = "";
    for (const { section, language, text } of steps) {
      if (language === "sh") output = await shell(text);
      else if (language === "text") assertExcerpt(output, text);
      else if (language === "diff") fs.writeFileSync(program, applyDiff(fs.readFileSync(program, "utf8"), text));
      else assert.fail(`"${section}" has a block in ${language}, which this test cannot follow.`);
      // The type check and the preview take seconds each, and an update prints the same plan. The first `up` has both.
      if (text === "pulumi up\n")
        await shell("export PULUMI_NODEJS_TRANSPILE_ONLY=true PULUMI_OPTION_SKIP_PREVIEW=true");
    }
    sandbox.kill("SIGINT");
    await exited;
    assert.deepEqual(
      fs.readdirSync(scratch).filter((name) => name.startsWith("cks")),
      [],
    );
  });
});
