/** The real CLI, real SSH and, where its programs can be had, a real Kubernetes control plane. */
import { labSandbox, servedSandbox, type ServedSandbox, type ServedSandboxOptions } from "../../sandbox";
import type { HistoryEvent } from "../../sandbox/history";
import { ensureLab } from "../../scripts/tools";
import { assertInvariants, assertOnlyReads, type Expectations } from "./invariants";
import { PulumiProject, toolsOfSuite } from "./pulumi";

export const E2E_TIMEOUT = 300_000;

/** A CommonJS program, which starts faster than a TypeScript one. */
export const program = (body: string) =>
  `const pulumi = require("@pulumi/pulumi");\nconst cks = require("pulumi-cks");\n${body}\n`;

/** The numbered lines of a plan, as [verb, node]. */
export function planLines(output: string): string[][] {
  return [...output.matchAll(/^\s+\d+\. (\S+) +(\S+)/gm)].map(([, verb, node]) => [verb, node]);
}

/** The number of steps in a plan, where a line such as `1-10.` stands for several. */
export function stepCount(output: string): number {
  return Math.max(0, ...[...output.matchAll(/^\s+(?:\d+-)?(\d+)\. /gm)].map(([, last]) => Number(last)));
}

export class Rig {
  sandbox: ServedSandbox;
  project: PulumiProject;

  /** Starts a sandbox and a stack before the tests of the enclosing `describe`, and ends them after. */
  static forSuite(options: ServedSandboxOptions): Rig {
    return Rig.#around(async () => servedSandbox({ kubernetes: (await toolsOfSuite()).kubernetes, ...options }));
  }

  /** The same, with real nodes. */
  static inLab(options: ServedSandboxOptions): Rig {
    return Rig.#around(async () => labSandbox(await ensureLab(), options));
  }

  static #around(start: () => Promise<ServedSandbox>): Rig {
    const rig = new Rig();
    before(async () => {
      rig.sandbox = await start();
      rig.project = await PulumiProject.create({ program: program(""), language: "commonjs", env: rig.sandbox.env });
    });
    after(async () => {
      await rig.project?.close();
      await rig.sandbox?.close();
    });
    return rig;
  }

  get cluster() {
    return this.sandbox.operator.clusters()[0];
  }

  get nodes() {
    return this.sandbox.nodes.cluster(this.cluster.id);
  }

  get now(): number {
    return this.sandbox.history.events.length;
  }

  /** What the client did or caused. */
  events<Kind extends HistoryEvent["kind"]>(kind: Kind, since: number) {
    const events = this.sandbox.history.events
      .slice(since)
      .filter((event) => event.kind === kind && "actor" in event && event.actor === "client");
    return events as Extract<HistoryEvent, { kind: Kind }>[];
  }

  /** The main job's starting point: pods under a disruption budget, and the second worker stopped. */
  async deployAndStopOne() {
    await this.nodes.addDeployment({ name: "web", replicas: 6, budget: { maxUnavailable: 1 } });
    const stopped = this.cluster.workers[1];
    await this.sandbox.operator.stopVm(stopped.id);
    await this.sandbox.operator.awaitState(this.cluster.id, "Alert");
    return stopped;
  }

  async readOnly(...args: string[]): Promise<string> {
    const since = this.now;
    const { output } = await this.project.succeed(args);
    assertOnlyReads(this.sandbox.history, since);
    return output;
  }

  async up(body: string, expected: Partial<Expectations> = {}): Promise<string> {
    const since = this.now;
    this.project.writeProgram(program(body));
    const { output } = await this.project.succeed(["up", "--yes", "--skip-preview"]);
    assertInvariants(this.sandbox.history, { since, finished: true, ...expected });
    return output;
  }

  /** Previews, applies within what the preview named, and checks that a second preview is empty. */
  async change(body: string): Promise<{ preview: string; up: string }> {
    this.project.writeProgram(program(body));
    const preview = await this.readOnly("preview");
    const up = await this.up(body, { planned: planLines(preview).map(([, node]) => node) });
    await this.readOnly("preview", "--expect-no-changes");
    return { preview, up };
  }

  /** CPUs by Node name, as Kubernetes reports them. */
  async capacity(): Promise<Record<string, number>> {
    return Object.fromEntries((await this.nodes.nodes()).map(({ name, cpus }) => [name, cpus]));
  }
}
