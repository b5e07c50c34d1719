/** Disturbs a scenario at each of its changing calls in turn, runs it again, and compares with an undisturbed run. */
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { CksError, NoAnswer } from "../../../provider/model/errors";
import { assertInvariants, type Expectations } from "../invariants";
import type { ChangingCall } from "./process";
import type { Declaration } from "./stack";
import { namedBy, succeeded, type World } from "./world";

export interface Scenario {
  world: World;
  program: Declaration[];
  expected?: Partial<Expectations>;
  paused?: boolean;
  /** More to hold at the end. */
  check?(): void | Promise<void>;
}

function failure({ api, name }: ChangingCall): unknown {
  if (api === "ssh") throw new CksError("CKS_SSH_FAILED", "The command ended with 1.");
  if (api === "hook" && !name.includes(" /")) return { succeeded: false, said: "not now" };
  const body =
    api === "cloudstack"
      ? { errorresponse: { errorcode: 530, errortext: "Internal error" } }
      : { message: "forbidden" };
  return { status: api === "cloudstack" ? 530 : 403, headers: {}, body: JSON.stringify(body) };
}

const DISTURBANCES: Record<string, (call: ChangingCall) => Promise<unknown>> = {
  "killed before": (call) => call.die(),
  "killed after": (call) => call.go().then(call.die),
  "reply lost": (call) => call.go().then(() => Promise.reject(new NoAnswer("No answer (ECONNRESET)."))),
  failing: async (call) => failure(call),
};

/** Calls that do harm when they are repeated. */
const ONCE_ONLY = /^(create(Kubernetes)|(stop|scale|reboot|destroy)(VirtualMachine)|removeNodes|stopKubernetes)/;

function tally(world: World, since: number): Record<string, number> {
  const counts = {};
  for (const { name } of world.calls(since).filter((call) => ONCE_ONLY.test(call.name)))
    counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

function outcome(world: World, before: Set<string>) {
  return {
    strays: world.operator.vms().filter(({ member, state }) => !member && state !== "Destroyed").length,
    clusters: world.operator.clusters().map(({ state, size, autoscaling, members }) => ({
      ...{ state, size, autoscaling },
      members: members.map(
        ({ id, name, role, state, offering }) => `${before.has(id) ? name : `new ${role}`} ${state} ${offering}`,
      ),
    })),
  };
}

async function play(make: () => Promise<Scenario>, at: number, how?: string) {
  const { world, program, expected = {}, paused, check } = await make();
  const before = new Set(world.operator.vms().map(({ id }) => id));
  const since = world.now;
  // Every run is held to the first preview, so a retry that strayed from it would be refused.
  const approved = mkdtempSync(path.join(tmpdir(), "cks-sweep-"));
  const env = { CKS_APPROVED_PLAN_DIR: approved };
  const calls: string[] = [];
  let log = "";
  try {
    const { steps } = succeeded(await world.stack.preview(program, { env: { CKS_PLAN_DIR: approved } }));
    await world.wait(5);
    const onChange = (call: ChangingCall) => (calls.push(call.name) === at ? DISTURBANCES[how](call) : call.go());
    const first = await world.stack.up(program, { env, onChange });
    log = first.text;
    if (how === undefined || how === "reply lost") succeeded(first);
    if (!first.ok) {
      await world.wait(at % 2 === 0 ? 0 : 30);
      const second = await world.stack.up(program, { env });
      log += `\n--- again ---\n${second.text}`;
      succeeded(second);
    }
    await world.wait(10);
    assertInvariants(world.sandbox.history, { since, planned: namedBy(steps), finished: true, ...expected });
    await world.assertSettled(program, paused);
    assert.ok(
      !log.includes(world.sandbox.env.CLOUDSTACK_SECRET_KEY) && !log.includes(world.sandbox.env.CLOUDSTACK_API_KEY),
      "A key was logged.",
    );
    await check?.();
    return { calls, counts: tally(world, since), outcome: outcome(world, before) };
  } catch (error) {
    error.message = `${how ?? "Undisturbed"} at call ${at} (${calls[at - 1]}): ${error.message}\n${log}`;
    throw error;
  } finally {
    rmSync(approved, { recursive: true });
  }
}

/** Declares one test that tries every point of the scenario, and prints how many that was. */
export function sweep(name: string, make: () => Promise<Scenario>): void {
  it(name, async function () {
    this.timeout(600_000);
    const baseline = await play(make, 0);
    assert.ok(baseline.calls.length > 0, "The scenario changes nothing.");
    let points = 0;
    for (let at = 1; at <= baseline.calls.length; at++) {
      for (const how of Object.keys(DISTURBANCES)) {
        const { outcome, counts } = await play(make, at, how);
        const where = `${how} at call ${at} (${baseline.calls[at - 1]})`;
        assert.deepEqual(outcome, baseline.outcome, `${where}: ${JSON.stringify(outcome)}`);
        // A call that failed may have been undone, and is then made again.
        for (const [command, count] of how === "failing" ? [] : Object.entries(counts)) {
          assert.ok(
            count <= baseline.counts[command],
            `${where}: ${command} was sent ${count} times, not ${baseline.counts[command]}`,
          );
        }
        points++;
      }
    }
    console.log(
      `      ${name}: ${points} points tried (${baseline.calls.length} changing calls, ${Object.keys(DISTURBANCES).length} ways each)`,
    );
  });
}
