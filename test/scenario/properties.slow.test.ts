import assert from "node:assert/strict";
import fc from "fast-check";
import { NoAnswer } from "../../provider/model/errors";
import { METHODS } from "../../provider/model/spec";
import { RELEASES } from "../../sandbox";
import { assertInvariants, assertOnlyReads } from "../support/invariants";
import { namedBy, QUICK, World } from "../support/scenario";

const RUNS = {
  seed: Number(process.env.CKS_PROPERTY_SEED ?? 20261225),
  numRuns: Number(process.env.CKS_PROPERTY_RUNS ?? 150),
  endOnFailure: true,
  includeErrorInReport: true,
};

const offering = fc.constantFrom("cks-2x4", "cks-4x8", "cks-8x16");
const seldom = <T>(value: fc.Arbitrary<T>) => fc.oneof({ weight: 5, arbitrary: fc.constant(undefined) }, value);
const method = fc.oneof({ weight: 2, arbitrary: fc.constant("auto") }, fc.constantFrom(...METHODS));
const position = fc.nat(5);

const cloud = fc.record({
  release: fc.constantFrom(...RELEASES),
  hypervisor: fc.constantFrom("KVM", "VMware"),
  liveScaling: fc.boolean(),
  network: fc.constantFrom("isolated", "vpc", "shared"),
  offering,
  controlNodes: fc.constantFrom(1, 1, 3),
  etcdNodes: fc.constantFrom(0, 0, 0, 3),
  workers: fc.integer({ min: 1, max: 4 }),
  external: seldom(fc.constant(true)),
  evacuated: fc.constantFrom(false, false, true),
  loseEvery: seldom(fc.integer({ min: 2, max: 7 })),
});

const wish = fc.record({
  stop: fc.uniqueArray(position, { maxLength: 2 }),
  cordon: seldom(position),
  control: seldom(offering),
  etcd: seldom(offering),
  together: fc.boolean(),
  offering,
  size: fc.integer({ min: 1, max: 5 }),
  autoscaling: seldom(fc.constant(true)),
  remove: seldom(position),
  repair: seldom(fc.constant("none")),
  method,
  batches: seldom(fc.constantFrom(2, [1, "50%"], [1, 1, "100%"])),
  pause: seldom(fc.constant(1)),
  maxUnavailable: fc.constantFrom(1, 1, 2),
  state: fc.constantFrom(undefined, undefined, undefined, undefined, "stopped"),
});

async function build({ release, hypervisor, liveScaling, external, etcdNodes, ...shape }) {
  const modern = !["4.19", "4.20"].includes(release);
  const { network, offering, controlNodes, workers } = shape;
  const world = await World.withCluster(
    { ...QUICK, release, hypervisor, liveScaling },
    { network, offering, controlNodes, workers, etcdNodes: modern ? etcdNodes : 0 },
  );
  if (external && modern && network === "vpc") await world.operator.addExternalNode(world.id);
  return world;
}

function argsFor(world: World, wish, evacuate?) {
  const { controls, etcd, workers } = world.cluster;
  const own = workers.filter(({ external }) => !external);
  const other = (wanted, now) => (wish.together ? wish.offering : (wanted ?? now.offering));
  const rollout = {
    method: wish.method,
    batches: wish.batches,
    pauseAfterBatch: wish.batches && wish.pause,
    maxUnavailable: wish.maxUnavailable,
    evacuate,
  };
  return {
    state: wish.state,
    controlPlane: { offering: other(wish.control, controls[0]) },
    etcd: etcd[0] && { offering: other(wish.etcd, etcd[0]) },
    workers: {
      ...(wish.autoscaling ? { autoscaling: { min: wish.size, max: wish.size + 1 } } : { size: wish.size }),
      ...{ offering: wish.offering, repair: wish.repair, rollout },
      remove: wish.remove === undefined ? [] : [own[wish.remove % own.length].name],
    },
  };
}

async function disturb(world: World, { stop, cordon }): Promise<void> {
  const { workers, state } = world.cluster;
  if (state === "Stopped") return;
  for (const { nodeName } of workers) await world.nodes.uncordon(nodeName);
  if (cordon !== undefined) await world.nodes.cordon(workers[cordon % workers.length].nodeName);
  await world.stop(...workers.filter((worker, index) => stop.includes(index) && worker.state === "Running"));
}

/** A step met a cordon or a budget, which is excused only where the plan said that it could not see them. */
const BLOCKED = /^CKS_(UNHEALTHY|DRAIN_BLOCKED)/;

const hasOutage = ({ steps }) => steps.some(({ action }) => ["resize-pool", "stop", "start"].includes(action));

/** Invariant 7: a VM is never sent the same call twice in a row, even when the first one's reply was lost. */
function assertNothingResent(world: World, since: number): void {
  const last = new Map<string, string>();
  for (const { name, vmId, detail } of world.calls(since).filter(({ name }) => name.endsWith("VirtualMachine"))) {
    const call = `${name} ${(detail as Record<string, string>).serviceofferingid}`;
    assert.notEqual(last.get(vmId), call, `${name} was sent twice`);
    last.set(vmId, call);
  }
}

describe("random clusters under random sequences of specs", () => {
  it("converge within the invariants, or are refused before any change, and are never stranded", async function () {
    this.timeout(900_000);
    const tally = { converged: 0, refused: 0, "stopped as warned": 0 };
    const property = fc.asyncProperty(cloud, fc.array(wish, { minLength: 1, maxLength: 3 }), async (shape, wishes) => {
      const world = await build(shape);
      const programFor = await world.adopt();
      const hook = shape.evacuated ? world.watchEvacuations() : undefined;
      let calls = 0;
      // A program that is run has no reply to lose.
      const onChange = (call) =>
        call.api !== "hook" && ++calls % shape.loseEvery === 0
          ? call.go().then(() => Promise.reject(new NoAnswer("lost")))
          : call.go();
      for (const next of wishes) {
        await disturb(world, next);
        const args = argsFor(world, next, hook?.evacuate);
        const program = programFor(args);
        const since = world.now;
        const preview = await world.stack.preview(program);
        assertOnlyReads(world.sandbox.history, since);
        if (preview.refused) {
          assert.doesNotMatch(await world.refusal(program), /CKS_UNEXPECTED|undefined/);
          tally.refused++;
          continue;
        }
        const result = await world.stack.up(program, { onChange });
        // The preview says so when it cannot tell: whether a server scales in Alert, or what a stopped cluster holds.
        const tried =
          (/^CKS_ALERT/.test(result.error) && /It will be tried|since repair is "none"/.test(preview.text)) ||
          (BLOCKED.test(result.error) && /cannot be read while the cluster is stopped/.test(preview.text));
        try {
          assert.ok(result.ok || tried, "It failed.");
          assertInvariants(world.sandbox.history, {
            since,
            planned: namedBy(preview.steps),
            named: args.workers.remove,
            maxUnavailable: next.maxUnavailable,
            allowOutage: hasOutage(preview),
            finished: result.ok,
          });
          assertNothingResent(world, since);
          hook?.assertHeld();
          assert.equal(world.cluster.size, world.cluster.workers.length, "The record no longer matches the members.");
          if (result.ok) await world.assertSettled(program, world.stack.outputs("prod").status !== "converged");
        } catch (error) {
          assert.fail(`${error.message}\n${result.text}`);
        }
        tally[result.ok ? "converged" : "stopped as warned"]++;
      }
    });
    await fc.assert(property, RUNS);
    console.log(`      ${JSON.stringify(tally)}`);
    assert.ok(tally.converged > tally.refused, "Refusing must not pass for working.");
  });

  it("after a run was killed at any call, finish its spec, and converge on another or refuse it", async function () {
    this.timeout(900_000);
    let converged = 0;
    const property = fc.asyncProperty(
      cloud,
      wish,
      fc.integer({ min: 1, max: 25 }),
      fc.constantFrom(1, 300),
      fc.option(wish, { nil: undefined, freq: 2 }),
      async (shape, first, killAt, seconds, second) => {
        const world = await build(shape);
        const programFor = await world.adopt();
        const plain = { repair: undefined, cordon: undefined, state: undefined };
        await disturb(world, { ...first, ...plain });
        const firstArgs = argsFor(world, { ...first, ...plain });
        const since = world.now;
        let calls = 0;
        const onChange = ({ go, die }) => (++calls === killAt ? go().then(die) : go());
        const cut = await world.stack.up(programFor(firstArgs), { onChange });
        await world.wait(seconds);

        const args = second ? argsFor(world, { ...second, ...plain }) : firstArgs;
        const program = programFor(args);
        let result = await world.stack.up(program);
        // A plan that was made while the dead run's last job was still going may have to be made once more.
        if (second && seconds === 1 && !result.refused) result = await world.stack.up(program);
        if (result.refused && (second || cut.refused)) return;
        try {
          const unseen = BLOCKED.test(result.error) && /Kubernetes cannot be read while/.test(result.text);
          assert.ok(result.ok || unseen, "It failed.");
          if (second === undefined)
            assertInvariants(world.sandbox.history, {
              since,
              planned: namedBy(cut.steps),
              named: args.workers.remove,
              maxUnavailable: first.maxUnavailable,
              allowOutage: hasOutage(cut),
              finished: result.ok,
            });
          if (result.ok) await world.assertSettled(program, world.stack.outputs("prod").status !== "converged");
        } catch (error) {
          assert.fail(`${error.message}\n${cut.text}\n--- next ---\n${result.text}`);
        }
        converged++;
      },
    );
    await fc.assert(property, RUNS);
    assert.ok(converged > RUNS.numRuns / 2, "Refusing must not pass for working.");
  });
});
