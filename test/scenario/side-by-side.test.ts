import assert from "node:assert/strict";
import { QUICK, World } from "../support/scenario";
import { killedAfter, workerOfferings } from "../support/scenario/mishaps";
import { succeeded } from "../support/scenario/world";

const offline = { offering: "cks-4x8", rollout: { method: "offline" } };

/** The most VMs that were in the state at one time. */
function mostIn(world: World, wanted: string): number {
  const vms = new Set<string>();
  let most = 0;
  for (const event of world.sandbox.history.events) {
    if (event.kind === "vm") vms[event.state === wanted ? "add" : "delete"](event.vmId);
    most = Math.max(most, vms.size);
  }
  return most;
}

const widths = (world: World) => [mostIn(world, "Stopping"), mostIn(world, "Starting")];

describe("the stop and the start of a whole cluster", () => {
  for (const release of ["4.19", "4.22"] as const)
    it(`${release}: stop all VMs at once, and leave the start to CKS`, async () => {
      const world = await World.withCluster({ ...QUICK, release });
      const program = (await world.adopt())({ controlPlane: offline, workers: { ...offline, size: 3 } });
      const { text } = await world.converge(program, { allowOutage: true });
      assert.deepEqual(widths(world), [4, 1]);
      assert.match(text, /About 6m, from defaults/);
    });

  it("are finished by CKS if the keys may not stop or start a VM", async () => {
    const world = await World.withCluster(QUICK);
    const body = JSON.stringify({ errorresponse: { errorcode: 432, errortext: "The API is not available" } });
    const onChange = async ({ name, go }) =>
      /^(stop|start)VirtualMachine/.test(name) ? { status: 432, headers: {}, body } : go();
    const { text } = await world.converge(world.pool(offline), { allowOutage: true }, { onChange });
    assert.deepEqual([widths(world), workerOfferings(world)], [[1, 1], Array(3).fill("cks-4x8")]);
    assert.match(text, /CKS will stop the other VMs one by one: CloudStack refused stopVirtualMachine/);
  });

  it("stop no VM if CKS does not take up the stop", async () => {
    const world = await World.withCluster(QUICK);
    // In this state the job carries on with no transition, which is no proof that it is stopping the cluster.
    const onChange = ({ name, go }) => {
      if (name === "stopKubernetesCluster") world.operator.faults.forceClusterState(world.id, "Scaling");
      return go();
    };
    await world.stack.up(world.pool(offline), { onChange });
    assert.deepEqual([world.calls(0, "stopKubernetesCluster").length, world.calls(0, "stopVirtualMachine")], [1, []]);
  });

  it("leave no cluster half stopped when the run is killed among the VMs", async () => {
    const world = await World.withCluster(QUICK);
    await world.stack.up(world.pool(offline), killedAfter("stopVirtualMachine"));
    const preview = succeeded(await world.stack.preview(world.pool(offline)));
    // Only Kubernetes knows whether the killed run protected a worker, and it is off.
    assert.deepEqual(
      [world.cluster.state, ...preview.steps.map(({ action }) => action)],
      ["Stopped", "resize-pool", "start", "anchor"],
    );
    assert.match(preview.text, /unprotect +the workers +in case an earlier run protected one from the autoscaler/);
  });

  it("are not followed by a resize of a Node that has yet to report after a killed start", async () => {
    const world = await World.withCluster(QUICK, { workers: 2 });
    await world.stack.up(world.pool(offline), killedAfter("startKubernetesCluster"));
    const { steps } = succeeded(await world.stack.preview(world.pool(offline)));
    assert.deepEqual(
      steps.map(({ action }) => action),
      ["start"],
    );
  });
});
