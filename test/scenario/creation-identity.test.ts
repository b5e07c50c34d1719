import assert from "node:assert/strict";
import { cluster, describeThroughBoth, nodePool, QUICK, succeeded, World } from "../support/scenario";

const CREATE = "createKubernetesCluster";
const workers = { offering: "cks-2x4", size: 1 };

describeThroughBoth("telling our cluster from others, in a creation", (frontEnd) => {
  let world: World;
  beforeEach(() => (world = new World({ ...QUICK, release: "4.23" })));
  const states = () => world.operator.clusters().map(({ state }) => state);

  describe("that is cut short", () => {
    beforeEach(() => {
      world = new World(QUICK);
    });
    const program = cluster({ workers });
    const impatient = cluster({ workers: { ...workers, rollout: { timeouts: { job: "10m" } } } });
    const killedAfterCreate = { onChange: ({ name, go, die }) => (name === CREATE ? go().then(die) : go()) };

    it("makes one cluster when the reply is lost", async () => {
      world.operator.intercept(({ command }) => (command === CREATE ? { when: "after", fault: 504 } : undefined));
      await world.converge(program);
      assert.deepEqual([states(), world.calls(0, CREATE).length], [["Running"], 1]);
    });

    for (const seconds of [0, 3600]) {
      it(`takes up a killed run's cluster ${seconds} s later`, async () => {
        assert.ok((await world.stack.up(program, killedAfterCreate)).killed);
        await world.wait(seconds);
        assert.match((await world.converge(program)).text, /n earlier run/);
        assert.deepEqual([states(), world.stack.state.get("prod").id], [["Running"], world.id]);
      });
    }

    it("keeps the id when the job outlasts its timeout, and goes on waiting in the next run", async () => {
      world.operator.faults.delayNextCreate(12 * 60_000);
      const first = await world.stack.up(impatient);
      assert.match(first.error, /^CKS_TIMEOUT: .*still running after 10m[^]*pulumi up/);
      assert.match(first.text, /waiting for CloudStack to create the cluster \(\d+m/);
      assert.deepEqual([states(), world.stack.state.get("prod").id], [["Starting"], world.id]);
      await world.converge(impatient);
      assert.deepEqual(states(), ["Running"]);
    });

    it("gives the job's reason when it fails after the run that began it", async () => {
      world.operator.faults.delayNextCreate(12 * 60_000);
      world.operator.faults.failNextCreate("worker-vm");
      await world.stack.up(impatient);
      assert.match((await world.stack.up(impatient)).error, /^CKS_CREATE_FAILED: .*Provisioning node VM failed/);
    });

    it("records a killed run's cluster that ended in Error, so that destroy can delete it", async () => {
      world.operator.faults.failNextCreate("worker-vm");
      await world.stack.up(program, killedAfterCreate);
      await world.wait(600);
      assert.match((await world.stack.up(program)).error, /^CKS_CREATE_FAILED/);
      succeeded(await world.stack.destroy());
      assert.deepEqual([states(), world.operator.vms()], [[], []]);
    });

    const MISHAPS = {
      "a timeout": (faults) => faults.delayNextCreate(12 * 60_000),
      "a failure that leaves Error": (faults) => faults.failNextCreate("worker-vm"),
      "a failure before any VM": (faults) => faults.failNextCreate("control-vm"),
      "a late failure that leaves Alert": (faults) => faults.failNextCreate("kubeconfig"),
    };
    const ORDERS = ["refresh up destroy", "refresh destroy up", "up refresh destroy", "destroy refresh up"];
    for (const [mishap, arrange] of Object.entries(MISHAPS)) {
      const program = mishap.includes("late") ? cluster({ workers }) : impatient;

      for (const order of ORDERS) {
        it(`after ${mishap}, takes ${order.replaceAll(" ", ", ")}`, async () => {
          arrange(world.operator.faults);
          assert.ok(!(await world.stack.up(program)).ok);
          assert.equal(world.stack.outputs("prod").__provider, frontEnd === "dynamic" ? "stub" : undefined);
          let failed = mishap !== "a timeout";
          for (const command of order.split(" ")) {
            if (command === "refresh") succeeded(await world.stack.refresh());
            else if (command === "up" && failed)
              assert.match((await world.stack.up(program)).error, /^CKS_CREATE_FAILED[^]*pulumi destroy/);
            else if (command === "up") {
              await world.converge(cluster({ workers, deletionProtection: false }));
              assert.deepEqual(states(), ["Running"]);
            } else {
              succeeded(await world.stack.destroy());
              assert.deepEqual([states(), world.operator.vms()], [[], []]);
              failed = false;
            }
            assert.equal(world.stack.state.get("prod")?.id, world.operator.clusters()[0]?.id);
          }
        });
      }

      it(`after ${mishap}, is replaced by a new cluster`, async () => {
        arrange(world.operator.faults);
        await world.stack.up(program);
        const old = world.id;
        succeeded(await world.stack.up(program, { replace: ["prod"] }));
        assert.deepEqual(states(), ["Running"]);
        assert.notEqual(world.id, old);
        await world.assertSettled(program);
      });
    }
  });

  describe("beside a stranger's cluster of the same name", () => {
    const program = cluster({ name: "shop", workers, deletionProtection: false });

    for (const state of ["Running", "Starting", "Error"] as const) {
      it(`leaves one that is in ${state} alone, and says that it is there`, async () => {
        const { id } = await world.operator.seedCluster({ name: "shop" });
        world.operator.faults.forceClusterState(id, state);
        assert.match(succeeded(await world.stack.up(program)).text, new RegExp(`warning: Another cluster, ${id}`));
        succeeded(await world.stack.destroy());
        assert.deepEqual(
          world.operator.clusters().map(({ id, annotations }) => [id, annotations]),
          [[id, []]],
        );
      });
    }

    it("leaves that of a stack with the very same name alone", async () => {
      succeeded(await world.stack.up(program));
      const theirs = world.cluster;
      world.stack.state.clear();
      assert.match(succeeded(await world.stack.up(program)).text, /state has lost the cluster, set `adopt`/);
      succeeded(await world.stack.destroy());
      assert.deepEqual(world.operator.clusters(), [theirs]);
    });
  });

  describe("with --replace", () => {
    const replace = { replace: ["prod"] };
    const program = (deletionProtection) => [
      ...cluster({ deletionProtection }),
      ...nodePool((ids) => ({ cluster: ids.prod, offering: "cks-2x4", size: 2 })),
    ];
    const deleted = () => world.calls(0, "deleteKubernetesCluster").map(({ clusterId }) => clusterId);

    it("makes a new cluster each time, moves the pool to it, and deletes only the old one", async () => {
      succeeded(await world.stack.up(program(false)));
      const olds = [];
      for (let round = 0; round < 2; round++) {
        olds.push(world.id);
        succeeded(await world.stack.up(program(false), replace));
      }
      assert.deepEqual([deleted(), states(), world.cluster.size], [olds, ["Running"], 2]);
      assert.ok(world.stack.kubeconfig().includes(new URL(world.cluster.endpoint).host));
      await world.assertSettled(program(false));
    });

    it("is refused for a protected cluster, until the program switches the protection off", async () => {
      succeeded(await world.stack.up(program(true)));
      const old = world.id;
      assert.match(
        await world.refusal(program(true), replace),
        /^deletionProtection: .*With --replace, that cluster is deleted/,
      );
      succeeded(await world.stack.up(program(false), replace));
      assert.deepEqual([deleted(), states()], [[old], ["Running"]]);
    });

    it("takes up the new cluster of a killed replacement, not the old one", async () => {
      succeeded(await world.stack.up(program(false)));
      const old = world.id;
      const onChange = ({ name, go, die }) => (name === CREATE ? go().then(die) : go());
      assert.ok((await world.stack.up(program(false), { ...replace, onChange })).killed);
      succeeded(await world.stack.up(program(false), replace));
      assert.deepEqual([deleted(), states(), world.calls(0, CREATE).length], [[old], ["Running"], 2]);
    });

    // The plugin has no child.
    if (frontEnd === "dynamic")
      it("deletes nothing when Pulumi never got as far as the old cluster's kubeconfig", async () => {
        succeeded(await world.stack.up(program(false).slice(0, 1)));
        assert.match(succeeded(await world.stack.up(program(false), replace)).text, /was not deleted/);
        assert.deepEqual([deleted(), states()], [[], ["Running"]]);
      });
  });
});
