import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import YAML from "yaml";
import { ensureTools, type PulumiChoice, pulumiEnvironment } from "../../scripts/tools";
import { commandsFolder } from "../../scripts/tools/pulumi-environment";
import { PulumiRun, type PulumiResult } from "./pulumi-run";
import { installPythonPackage, pythonEnvironment } from "./python";

export type { PulumiResult, PulumiRun };

const CHECKOUT = path.resolve(__dirname, "../..");
const MAIN = {
  typescript: "index.ts",
  commonjs: "index.js",
  esm: "index.js",
  python: "__main__.py",
  yaml: "Pulumi.yaml",
};
/** A developer's own credentials and settings must never reach a test. */
export const NOT_INHERITED = /^(PULUMI_|CLOUDSTACK_|CKS_|KUBECONFIG$|SSH_AUTH_SOCK$|(HTTPS?|ALL)_PROXY$)/i;

/** The tools of this run, with the Pulumi that its suite asks for. */
export const toolsOfSuite = () => ensureTools({ pulumi: process.env.CKS_TEST_PULUMI as PulumiChoice });

type Variables = Record<string, string | undefined>;

export type ProjectOptions = ({ program: string } | { example: string }) & {
  /**
   * Default: TypeScript. Python and YAML need the current engine, and get no node_modules. A Python `program` can
   * import `pulumi_cks`. A YAML one may leave out `name` and `runtime`.
   */
  language?: keyof typeof MAIN;
  /** False leaves the checkout's `pulumi-resource-cks` off PATH. */
  commands?: boolean;
  /** For every command, over the offline defaults. Undefined unsets a variable. */
  env?: Variables;
  /** The CLI to run, if not the usual one. */
  pulumi?: string;
};

/** A Pulumi project with one stack, in a scratch folder outside the checkout, run by the real CLI against dist/. */
export class PulumiProject {
  /** The folder of Pulumi.yaml. */
  readonly dir: string;
  /** Read anew by each command. */
  readonly env: Variables;
  #scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "cks-project-")));
  #pulumi: string;
  #main: string;
  #runs: PulumiRun[] = [];

  static async create(options: ProjectOptions): Promise<PulumiProject> {
    const project = new PulumiProject(options.pulumi ?? (await toolsOfSuite()).pulumi, options);
    try {
      project.#layOut(options);
      await project.succeed(["stack", "init", "test"]);
      if (options.language === "python") await project.#preparePython(options);
      return project;
    } catch (error) {
      await project.close();
      throw error;
    }
  }

  private constructor(pulumi: string, options: ProjectOptions) {
    this.#pulumi = pulumi;
    this.#main = MAIN[options.language ?? "typescript"];
    this.dir = path.join(this.#scratch, "project");
    this.env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name))),
      // The CloudStack tools keep credentials under the home folder.
      HOME: this.#scratch,
      ...pulumiEnvironment({ pulumi }, this.#scratch, options),
      // A program given as text may be wrong on purpose, and checking its types takes seconds.
      ...("program" in options && { PULUMI_NODEJS_TRANSPILE_ONLY: "true" }),
      ...options.env,
    };
  }

  get program(): string {
    return fs.readFileSync(path.join(this.dir, this.#main), "utf8");
  }

  writeProgram(text: string): void {
    const whole =
      this.#main === MAIN.yaml ? YAML.stringify({ name: "scratch", runtime: "yaml", ...YAML.parse(text) }) : text;
    this.#write(this.#main, whole);
  }

  /** Nothing prompts, so `up`, `refresh` and `destroy` need `--yes`. */
  start(args: string[], env: Variables = {}): PulumiRun {
    const all = ["--non-interactive", "--color", "never", ...args];
    const run = new PulumiRun(this.#pulumi, all, this.dir, { ...this.env, ...env });
    this.#runs.push(run);
    return run;
  }

  run(args: string[], env?: Variables): Promise<PulumiResult> {
    return this.start(args, env).done;
  }

  /** Like `run`, but fails with the output unless the exit code is 0. */
  async succeed(args: string[], env?: Variables): Promise<PulumiResult> {
    const result = await this.run(args, env);
    assert.ok(result.code === 0, `pulumi ${args.join(" ")} exited with ${result.code}:\n${result.output}`);
    return result;
  }

  /** With secrets in clear. */
  async outputs() {
    return JSON.parse((await this.succeed(["stack", "output", "--json", "--show-secrets"])).stdout);
  }

  /** The state as it is stored, with secrets encrypted. */
  async export() {
    return JSON.parse((await this.succeed(["stack", "export"])).stdout);
  }

  /** Ends what still runs and deletes the files. It does not destroy the stack's resources. */
  async close(): Promise<void> {
    await Promise.all(this.#runs.map((run) => run.end()));
    fs.rmSync(this.#scratch, { recursive: true, force: true, maxRetries: 3 });
  }

  #layOut(options: ProjectOptions): void {
    fs.mkdirSync(this.dir);
    if (options.language === "python")
      this.#write("Pulumi.yaml", JSON.stringify({ name: "scratch", runtime: "python" }));
    else if (options.language !== "yaml") this.#layOutNode(options);
    if ("program" in options) return this.writeProgram(options.program);
    // What a run by hand leaves in an example.
    const filter = (file: string) => !/^(Pulumi\..+\.yaml|sdks|venv)$/.test(path.basename(file));
    fs.cpSync(path.resolve(CHECKOUT, "examples", options.example), this.dir, { recursive: true, filter });
  }

  /** An example gets no SDK: its test adds one, as a user would. */
  async #preparePython(options: ProjectOptions): Promise<void> {
    Object.assign(this.env, await pythonEnvironment(this.#pulumi, path.join(this.#scratch, "python-packages")));
    if (!("program" in options)) return;
    const generated = path.join(this.#scratch, "sdk");
    // By its path: a name that is not installed would be looked up on the internet.
    const plugin = path.join(commandsFolder(this.#scratch), "pulumi-resource-cks");
    await this.succeed(["package", "gen-sdk", plugin, "--language", "python", "--out", generated]);
    await installPythonPackage(this, path.join(generated, "python"));
  }

  #layOutNode(options: ProjectOptions): void {
    const { compilerOptions } = JSON.parse(fs.readFileSync(path.join(CHECKOUT, "tsconfig.json"), "utf8"));
    const runtime = { name: "nodejs", options: { typescript: this.#main === MAIN.typescript } };
    fs.mkdirSync(path.join(this.dir, "node_modules"), { recursive: true });
    fs.symlinkSync(CHECKOUT, path.join(this.dir, "node_modules/pulumi-cks"));
    for (const name of ["@pulumi", "@types", "typescript"]) {
      fs.symlinkSync(path.join(CHECKOUT, "node_modules", name), path.join(this.dir, "node_modules", name));
    }
    const type = options.language === "esm" ? "module" : "commonjs";
    this.#write("package.json", JSON.stringify({ name: "scratch", private: true, type }));
    this.#write("tsconfig.json", JSON.stringify({ compilerOptions }));
    this.#write("Pulumi.yaml", JSON.stringify({ name: "scratch", runtime, main: this.#main }));
  }

  #write(name: string, text: string): void {
    fs.writeFileSync(path.join(this.dir, name), text);
  }
}
