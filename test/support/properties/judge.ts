/** Runs one program, and holds the run to what its situation demands. */
import assert from "node:assert/strict";
import { assertInvariants, assertOnlyReads } from "../invariants";
import type { Declaration, Result, World } from "../scenario";
import type { RunOptions } from "../scenario/stack";
import { type Args, argsFor, build, type Cloud, type Wishes } from "./cases";
import { assertEndState, assertNoFurther } from "./end-state";
import { hasLabelling } from "./goal";
import { HIDDEN_CAUSES, type HiddenCause } from "./hidden-causes";
import { assertRefusals, refusalsFor } from "./obstacles";
import type { Journal } from "./runner";
import { describeMember, sceneOf } from "./scene";
import { expectationsOf, type Situation, situationOf } from "./situation";

export interface Subject extends Journal {
  world: World;
  cloud: Cloud;
  programFor(args: object): Declaration[];
  /** How many workers there were when a rollout began that has not yet ended. */
  beganWith?: number;
  /** What the last run should have done, if it was killed. */
  interrupted?: Situation;
}

export async function adopted(journal: Journal, cloud: Cloud): Promise<Subject> {
  const world = await build(cloud);
  return { ...journal, world, cloud, programFor: await world.adopt() };
}

const withoutPause = ({ workers, ...args }: Args): Args => ({
  ...args,
  workers: { ...workers, rollout: { ...workers.rollout, pauseAfterBatch: undefined } },
});

export async function chooseProgram({ world, cloud }: Subject, { candidates, headlong }: Wishes, evacuate?) {
  const scene = await sceneOf(world, cloud);
  const programs = candidates.map((wish) => argsFor(world, wish, evacuate));
  const isClear = (args: Args) => refusalsFor(situationOf(scene, args)).required.length === 0;
  return (!headlong && programs.find((args) => isClear(args) && isClear(withoutPause(args)))) || programs[0];
}

/** Removes the pause, if the last run ended at one. */
export async function resume(subject: Subject, args: Args): Promise<void> {
  if (subject.verdicts.at(-1) === "paused") await judgeRun(subject, withoutPause(args));
}

/** A run that stops is followed by another, which may not stop for a cause that is `spent`. */
export async function judgeRun(subject: Subject, args: Args, options: RunOptions = {}, spent: HiddenCause[] = []) {
  const { world, cloud, programFor, logs, verdicts } = subject;
  const since = world.now;
  const preview = await world.stack.preview(programFor(args));
  assertOnlyReads(world.sandbox.history, since);
  // The preview comes first, because it waits for a killed run's job.
  const situation = situationOf(await sceneOf(world, cloud), args);
  const result = await world.stack.up(programFor(args), options);
  logs.push(`--- ${JSON.stringify(args)}`, ...situation.members.map(describeMember), result.text);

  assert.equal(result.refused, preview.refused, "Only one of preview and `up` refused.");
  for (const { error } of [preview, ...(result.refused ? [result] : [])]) assertRefusals(error, refusalsFor(situation));
  if (result.refused) {
    assertOnlyReads(world.sandbox.history, since);
    verdicts.push("refused");
    return;
  }

  const { paused } = situation.ending;
  assert.equal(/Paused after batch/.test(preview.text), paused, `The preview should ${paused ? "" : "not "}pause.`);
  assertSafe(subject, situation, result, since);
  const { interrupted } = subject;
  subject.interrupted = result.killed ? situation : undefined;
  verdicts.push(result.killed ? "killed" : !result.ok ? "stopped" : paused ? "paused" : "converged");
  if (result.killed) return;
  assert.equal(world.cluster.size, world.cluster.workers.length, "CKS's record no longer matches its members.");
  if (result.ok) return judgeSuccess(subject, situation, interrupted);

  const cause = Object.values(HIDDEN_CAUSES).find(
    (it) => !spent.includes(it) && it.stands(situation) && it.error.test(result.error),
  );
  assert.ok(cause, `Nothing in the scenario calls for this failure: ${result.error}`);
  if (cause.warning) assert.match(preview.text, cause.warning);
  assertStoppedCleanly(world, situation, result, cause);
  const next = await cause.remedy(world, args);
  await judgeRun(subject, next, {}, [...spent, cause]);
  await resume(subject, next);
}

function assertSafe(subject: Subject, situation: Situation, { steps, ok, killed }: Result, since: number): void {
  const { world, beganWith = Infinity } = subject;
  subject.beganWith = Math.min(beganWith, situation.own.filter(({ spare }) => !spare).length);
  assertInvariants(world.sandbox.history, {
    ...expectationsOf(situation),
    fullSize: Math.min(subject.beganWith, situation.target),
    since,
    steps,
    finished: ok,
    failed: !ok && !killed,
  });
  assertNothingResent(world, since);
}

async function judgeSuccess(subject: Subject, situation: Situation, interrupted?: Situation): Promise<void> {
  const { world, cloud, programFor } = subject;
  const { args, blind, ending } = situation;
  const after = await sceneOf(world, cloud);
  assertEndState(situation, after);
  if (interrupted?.args === args) assertNoFurther(situation, interrupted);
  if (!ending.paused) subject.beganWith = undefined;

  // A kubelet that hung just before the run, or out of sight, will soon count as down and rightly show in the next plan.
  const overlooked = situation.members.filter((vm) => vm.faltering || (blind && vm.ailing && vm.state === "Running"));
  for (const { id, state } of after.members)
    if (state === "Running" && overlooked.some((vm) => vm.id === id))
      await world.operator.call("rebootVirtualMachine", { id }, "root");
  if (overlooked.length > 0) await world.wait(10);

  // A run that could not read the Nodes leaves their labels, or the end of a rollout of labels, to the next one.
  const unlabelled = after.members.some((vm) => vm.role === "worker" && !vm.external && !hasLabelling(vm, args));
  // A server that compares with its record can undo a recording, and the mark of that stays.
  const lasting = cloud.release === "next" ? ["pulumi-cks.io/unrecordable"] : [];
  if (blind && !after.blind && (unlabelled || after.origin?.relabels)) await judgeRun(subject, args);
  else await world.assertSettled(programFor(args), ending.paused, {}, lasting);
}

function assertStoppedCleanly(world: World, { cluster, args }: Situation, { error }: Result, cause: HiddenCause): void {
  const { members, state } = world.cluster;
  if (args.state === "stopped" && cluster.state === "Stopped") assert.equal(state, "Stopped", error);
  const shape = (vms) => vms.map(({ name, offering }) => `${name} ${offering}`);
  if (cause.showsAtOnce) assert.deepEqual(shape(members), shape(cluster.members), error);
}

/** Invariant 7: a VM is never sent the same call twice in a row, even when the first one's reply was lost. */
function assertNothingResent(world: World, since: number): void {
  const last = new Map<string, string>();
  for (const { name, vmId, detail } of world.calls(since)) {
    if (name.endsWith("KubernetesCluster")) last.clear();
    if (!name.endsWith("VirtualMachine")) continue;
    const call = `${name} ${(detail as Record<string, string>).serviceofferingid}`;
    assert.notEqual(last.get(vmId), call, `${name} was sent twice`);
    last.set(vmId, call);
  }
}
