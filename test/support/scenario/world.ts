import assert from "node:assert/strict";
import type { CommandResult } from "../../../provider/hooks/command/program";
import {
  type ClusterShape,
  inProcessSandbox,
  type InProcessSandbox,
  type InProcessSandboxOptions,
} from "../../../sandbox";
import type { CallEvent } from "../../../sandbox/history";
import type { WireRequest, WireResponse } from "../../../sandbox/wire";
import { assertInvariants, assertOnlyReads, type Expectations } from "../invariants";
import { cluster, type Declaration, nodePool, type Result, type RunOptions, Stack } from "./stack";

/** A cloud on virtual time, with one cluster in focus and a stack to manage it from. */
export class World {
  readonly sandbox: InProcessSandbox;
  readonly stack = new Stack(this, "prod");
  /** Other HTTP servers, by origin. */
  readonly services = new Map<string, (request: WireRequest) => Promise<WireResponse>>();
  /** The keys that each SSH agent holds, by socket. Any other socket is dead. */
  readonly agents = new Map<string, string[]>();
  readonly unseen = new Map<string, number>();
  /** Stands for the programs that `evacuate` runs. */
  runCommand = async (argv: readonly string[], env): Promise<CommandResult> =>
    assert.fail(`${argv} ran for ${env.CKS_NODE}`);
  /** How far the clock of the machine that runs Pulumi is ahead of the servers'. */
  runnerAheadMs = 0;
  /** Edits requests on their way out. */
  rewrite = (request: WireRequest) => request;
  #id?: string;

  constructor(options: InProcessSandboxOptions = {}) {
    this.sandbox = inProcessSandbox(options);
  }

  /** With a Running cluster made elsewhere, and a Deployment `web` under a disruption budget. */
  static async withCluster(options: InProcessSandboxOptions = {}, shape: ClusterShape = {}): Promise<World> {
    const world = new World(options);
    world.#id = (await world.operator.seedCluster({ workers: 3, ...shape })).id;
    const replicas = 2 * world.cluster.workers.length;
    if (replicas > 2)
      await world.during(world.nodes.addDeployment({ name: "web", replicas, budget: { maxUnavailable: 2 } }));
    return world;
  }

  get operator() {
    return this.sandbox.operator;
  }

  get id(): string {
    return this.#id ?? this.operator.clusters()[0].id;
  }

  get cluster() {
    return this.operator.cluster(this.id);
  }

  get nodes() {
    return this.sandbox.nodes.cluster(this.id);
  }

  /** Where the history stands, for `calls` and the invariants. */
  get now(): number {
    return this.sandbox.history.events.length;
  }

  during<T>(work: Promise<T>): Promise<T> {
    return this.sandbox.clock.run(work);
  }

  wait(seconds: number): Promise<void> {
    return this.sandbox.clock.advance(seconds * 1000);
  }

  /** Stops VMs, and waits until the cluster is in Alert and their Nodes are no longer Ready. */
  async stop(...vms: { id: string }[]): Promise<void> {
    for (const { id } of vms) await this.operator.stopVm(id);
    await this.wait(90);
  }

  /** The client's changing calls. */
  calls(since = 0, name?: string): CallEvent[] {
    const calls = this.sandbox.history.events
      .slice(since)
      .filter((event) => event.kind === "call" && event.actor === "client" && event.changing) as CallEvent[];
    return calls.filter((call) => name === undefined || call.name === name);
  }

  /** A `command` hook, and the check that it ran before every eviction and that each node was restored. */
  watchEvacuations() {
    const since = this.now;
    const runs: { node: string; phase: string; at: number }[] = [];
    this.runCommand = async (_argv, env) => {
      runs.push({ node: env.CKS_NODE, phase: env.CKS_PHASE, at: this.now });
      return { succeeded: true, said: "" };
    };
    const phaseOf = (node: string, at: number) =>
      runs.findLast((run) => run.node === node && run.phase !== "down" && run.at <= at)?.phase;
    const assertHeld = () => {
      this.sandbox.history.events.forEach((event, at) => {
        if (at >= since && event.kind === "pod" && event.how === "evicted" && event.actor === "client")
          assert.equal(phaseOf(event.node, at), "evacuate", `${event.node} was drained first`);
      });
      for (const { node } of runs) assert.notEqual(phaseOf(node, Infinity), "evacuate", `${node} was not restored`);
    };
    return { evacuate: [{ command: ["move-data"] }], runs, assertHeld };
  }

  /** A program with a NodePool of the cluster in focus. */
  pool(args: object, name?: string): Declaration[] {
    return nodePool({ cluster: this.id, offering: "cks-2x4", ...args }, name);
  }

  /** Adopts the cluster in focus as it is, and returns a maker of programs that change it. */
  async adopt(extra: object = {}): Promise<(args?: object) => Declaration[]> {
    const { controls, etcd, workers, autoscaling } = this.cluster;
    const own = workers.filter(({ external }) => !external);
    const asItIs = {
      adopt: this.id,
      controlPlane: { offering: controls[0].offering },
      etcd: etcd[0] && { offering: etcd[0].offering },
      workers: { offering: own[0].offering, ...(autoscaling ? { autoscaling } : { size: own.length }) },
      ...extra,
    };
    succeeded(await this.stack.up(cluster(asItIs)));
    return (args = {}) => cluster({ ...asItIs, ...args });
  }

  /** Previews and applies, and checks the invariants, that nothing of ours is left, and that a second plan is empty. */
  async converge(
    program: Declaration[],
    expected: Partial<Expectations> & { paused?: boolean } = {},
    options: RunOptions = {},
  ): Promise<Result> {
    const since = this.now;
    const preview = succeeded(await this.stack.preview(program, { env: options.env }));
    assertOnlyReads(this.sandbox.history, since);
    const result = succeeded(await this.stack.up(program, options));
    assertInvariants(this.sandbox.history, {
      since,
      steps: preview.steps,
      promised: preview.text,
      finished: true,
      ...expected,
    });
    await this.assertSettled(program, expected.paused, options);
    return result;
  }

  async assertSettled(
    program: Declaration[],
    paused = false,
    { env }: RunOptions = {},
    lasting: string[] = [],
  ): Promise<void> {
    const since = this.now;
    const again = succeeded(await this.stack.up(program, { env }));
    assert.deepEqual(again.changes, [], again.text);
    assertOnlyReads(this.sandbox.history, since);
    const tags = this.operator
      .vms()
      .filter(({ state }) => state !== "Destroyed")
      .flatMap(({ tags }) => Object.keys(tags));
    assert.deepEqual(
      tags.filter(
        (key) =>
          !/^pulumi-cks.io\/(pool|certificates|grown|rebooted|reboot-.*)$/.test(key) &&
          !lasting.includes(key) &&
          !(paused && /\/(rollout-.*|spare)$/.test(key)),
      ),
      [],
    );
  }

  /** Checks that preview and `up` both refuse, before any changing call, and returns the reasons. */
  async refusal(program: Declaration[], options: RunOptions = {}): Promise<string> {
    const since = this.now;
    const [preview, up] = [await this.stack.preview(program, options), await this.stack.up(program, options)];
    assert.ok(preview.refused && up.refused, `It was not refused:\n${up.text}`);
    assertOnlyReads(this.sandbox.history, since);
    return preview.error;
  }

  /** Checks that `up` fails with the invariants intact, and returns the error. */
  async failure(
    program: Declaration[],
    expected: Partial<Expectations> = {},
    options: RunOptions = {},
  ): Promise<string> {
    const since = this.now;
    const result = await this.stack.up(program, options);
    assert.ok(!result.ok && !result.refused, `It did not fail:\n${result.text}`);
    assertInvariants(this.sandbox.history, { since, steps: result.steps, failed: true, ...expected });
    return result.error;
  }
}

export function succeeded(result: Result): Result {
  if (!result.ok) assert.fail(result.text);
  return result;
}
