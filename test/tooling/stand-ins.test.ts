import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ensureTools } from "../../scripts/tools";
import { PulumiProject } from "../support/pulumi";

/** A resource that is a file in the project's folder. Creating one that says "hang" never ends. */
const PROVIDER = `exports.handler = () => {
  const fs = require("node:fs");
  const write = async (outs) => {
    if (outs.text === "hang") await new Promise(() => console.log("hanging"));
    fs.writeFileSync("note.txt", outs.text);
    return { id: "note", outs };
  };
  return {
    create: write,
    update: (id, olds, news) => write(news),
    read: async (id, props) => ({ id, props: { ...props, text: fs.readFileSync("note.txt", "utf8") } }),
    delete: async () => fs.rmSync("note.txt"),
  };
};`;

const note = (text) =>
  `new pulumi.CustomResource("pulumi-nodejs:dynamic:Resource", "note", { text: ${text}, __provider: ${JSON.stringify(PROVIDER)} })`;

// With no stack: the SDK has util.inspect colour it, and its own frames keep Node 20.20 at that for half a minute.
const THROWS = `Error.stackTraceLimit = 0; throw new Error("on purpose");`;

describe("the Pulumi CLI with its Node plugins", function () {
  this.timeout(180_000);
  let project, scratch;
  const noteFile = () => path.join(project.dir, "note.txt");

  beforeEach(() => (scratch = fs.mkdtempSync(path.join(os.tmpdir(), "cks-stand-ins-"))));
  afterEach(async () => {
    await project?.close();
    fs.rmSync(scratch, { recursive: true });
  });

  it("previews, creates, refreshes and destroys, with config and secrets", async () => {
    project = await PulumiProject.create({
      program: `
        import * as pulumi from "@pulumi/pulumi";
        const config: pulumi.Config = new pulumi.Config();
        ${note(`config.require("text")`)};
        console.log(pulumi.getProject(), pulumi.getStack(), pulumi.runtime.isDryRun() ? "dry" : "wet");
        export const password = config.requireSecret("password");
        export const marked = pulumi.runtime.isConfigSecret("scratch:password");`,
    });
    await project.succeed(["config", "set-all", "--plaintext", "text=hello", "--secret", "password=canary-1"]);

    const preview = await project.succeed(["preview"]);
    assert.match(preview.output, /scratch test dry/);
    assert.doesNotMatch(preview.output, /warning/);
    assert.ok(!fs.existsSync(noteFile()));

    assert.match((await project.succeed(["up", "--yes", "--skip-preview"])).output, /scratch test wet/);
    assert.equal(fs.readFileSync(noteFile(), "utf8"), "hello");
    assert.deepEqual(await project.outputs(), { password: "canary-1", marked: true });

    fs.writeFileSync(noteFile(), "drifted");
    await project.succeed(["refresh", "--yes", "--skip-preview"]);
    const state = await project.export();
    assert.equal(state.deployment.resources.at(-1).outputs.text, "drifted");
    assert.doesNotMatch(JSON.stringify(state), /canary-1/);

    await project.succeed(["destroy", "--yes", "--skip-preview"]);
    assert.ok(!fs.existsSync(noteFile()));
  });

  it("runs an ES module", async () => {
    const program = `import * as pulumi from "@pulumi/pulumi"; ${note(`await Promise.resolve("esm")`)};`;
    project = await PulumiProject.create({ program, language: "esm" });
    await project.succeed(["up", "--yes", "--skip-preview"]);
    assert.equal(fs.readFileSync(noteFile(), "utf8"), "esm");
  });

  it("reports a program that throws, one that exits and one that has no SDK", async () => {
    project = await PulumiProject.create({ program: THROWS, language: "commonjs" });
    const failure = async () => {
      const { code, output } = await project.run(["preview"]);
      assert.notEqual(code, 0);
      return output;
    };
    assert.match(await failure(), /on purpose/);
    project.writeProgram("process.exit(7);");
    assert.match(await failure(), /non-zero exit code: 7/);
    fs.unlinkSync(path.join(project.dir, "node_modules/@pulumi"));
    assert.match(await failure(), /not (been )?installed/);
  });

  it("checks the types of a program given as a folder", async () => {
    const program = `import * as pulumi from "@pulumi/pulumi";\nexport const stack: number = pulumi.getStack();`;
    fs.writeFileSync(path.join(scratch, "index.ts"), program);
    project = await PulumiProject.create({ example: scratch });
    assert.match((await project.run(["preview"])).output, /'string' is not assignable to type 'number'/);
  });

  it("serves a Pulumi that has nothing beside it, and writes nothing there", async () => {
    const pulumi = path.join(scratch, "pulumi");
    const original = fs.realpathSync((await ensureTools()).pulumi);
    fs.copyFileSync(original, pulumi, fs.constants.COPYFILE_FICLONE);
    const program = `const pulumi = require("@pulumi/pulumi"); ${note(`"bare"`)};`;
    project = await PulumiProject.create({ program, language: "commonjs", pulumi });
    await project.succeed(["up", "--yes", "--skip-preview"]);
    assert.equal(fs.readFileSync(noteFile(), "utf8"), "bare");
    assert.deepEqual(fs.readdirSync(scratch), ["pulumi"]);
  });

  it("can be killed in the middle of an update, which orphans the provider until the project is closed", async () => {
    const program = `const pulumi = require("@pulumi/pulumi"); ${note(`"hang"`)};`;
    project = await PulumiProject.create({ program, language: "commonjs" });
    const up = project.start(["up", "--yes", "--skip-preview"]);
    await up.waitFor(/hanging/);
    assert.equal((await up.kill()).code, null);
    await assert.rejects(up.waitFor(/never printed/), /ended without printing/);
    assert.notEqual(up.orphans().length, 0);
    await project.close();
    while (up.orphans().length > 0) await sleep(50);
  });
});
