/** CKS's upgrade cannot be stopped, and lifts every cordon. */
import assert from "node:assert/strict";
import { QUICK, World } from "../support/scenario";
import { isCordoned } from "../support/scenario/mishaps";

const upgrade = { kubernetesVersion: "1.34.3" };

const OBSTACLES: [string, (world: World) => Promise<unknown>, RegExp][] = [
  ["someone else's cordon", (world) => world.nodes.cordon(world.cluster.workers[0].id), /upgrade-impossible/],
  ["a pod without a controller", (world) => world.nodes.addPod({ name: "debug" }), /default\/debug.*pods-block-drain/],
];

describe("an upgrade that CKS's drains would spoil", () => {
  it("is refused in the preview for someone else's cordon", async () => {
    const world = await World.withCluster(QUICK);
    const program = await world.adopt();
    const [worker] = world.cluster.workers;
    await world.nodes.cordon(worker.id);
    assert.match(await world.refusal(program(upgrade)), new RegExp(`cordoned ${worker.name}.*upgrade-impossible`));
    assert.ok(await isCordoned(world, worker));
    await world.nodes.uncordon(worker.id);
    await world.converge(program(upgrade));
  });

  it("goes ahead once the pods of a repaired worker are Ready", async () => {
    const world = await World.withCluster(QUICK);
    const program = await world.adopt();
    world.nodes.hangKubelet(world.cluster.workers[1].id);
    await world.wait(150);
    await world.converge(program(upgrade));
    assert.equal(world.cluster.version, upgrade.kubernetesVersion);
  });

  it("is not begun beside a hung kubelet that the preview could not see, and the next run repairs that", async () => {
    const world = await World.withCluster({ ...QUICK, release: "next" }, { controlNodes: 3, network: "vpc" });
    const program = await world.adopt();
    const worker = world.cluster.workers[1];
    world.nodes.hangKubelet(worker.id);
    await world.stop(world.cluster.controls[0]);
    const { error } = await world.stack.up(program(upgrade));
    assert.match(error, new RegExp(`^CKS_UNHEALTHY: The upgrade was not begun.*${worker.name} is not Ready`));
    assert.deepEqual(world.calls(0, "upgradeKubernetesCluster"), []);
    await world.converge(program(upgrade));
  });

  for (const [what, arrange, reason] of OBSTACLES) {
    it(`is not begun for ${what} that the preview could not see`, async () => {
      const world = await World.withCluster(QUICK);
      const program = await world.adopt();
      await world.during(arrange(world));
      await world.stop(world.cluster.controls[0]);
      const { error } = await world.stack.up(program(upgrade));
      assert.match(error, /CKS_UNFORESEEN_HARM.*upgrade the cluster/);
      assert.match(error, reason);
      assert.deepEqual(world.calls(0, "upgradeKubernetesCluster"), []);
      assert.equal(world.cluster.state, "Running");
    });
  }
});
