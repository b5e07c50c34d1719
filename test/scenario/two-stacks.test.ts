import assert from "node:assert/strict";
import { encodeMark, stackOf } from "../../provider/model/marks";
import { cluster, describeThroughBoth, nodePool, QUICK, Stack, succeeded, World } from "../support/scenario";

const big = { offering: "cks-4x8" };
const killedAfter = (command: string, times = 1) => ({
  onChange: ({ name, go, die }) => (name === command && --times === 0 ? go().then(die) : go()),
});

/** Makes a stack and its cluster look as they did before stacks had ids and pools were recorded. */
async function age(world: World) {
  for (const { inputs, outputs } of world.stack.state.values())
    for (const properties of [inputs, outputs]) for (const key of ["__stackId", "__secrets"]) delete properties[key];
  const { annotation } = await world.operator.call("listAnnotations", { entityid: world.id });
  for (const { id } of annotation.filter((note) => note.annotation.includes("/holds ")))
    await world.operator.call("removeAnnotation", { id });
}

describe("the same project and stack name on two backends", () => {
  let world: World, twin: Stack;
  beforeEach(async () => {
    world = await World.withCluster(QUICK);
    twin = new Stack(world, "prod");
  });
  const takeOver = () => ({ env: { CKS_TAKE_OVER: world.id } });

  it("do not share a lock, which its own stack takes over after a kill", async () => {
    await world.converge(world.pool({}));
    assert.ok((await world.stack.up(world.pool(big), killedAfter("createTags"))).killed);
    const since = world.now;
    const { error } = await twin.up(world.pool({ role: "control", ...big }));
    assert.match(error, /^CKS_LOCKED: .*workers of stack shop\/prod \(perhaps on another backend\) holds it/);
    assert.deepEqual(world.calls(since), []);
    await world.converge(world.pool(big));
  });

  it("do not share the mark of a cluster that one of them has stopped for a resize", async () => {
    const program = world.pool({ ...big, rollout: { method: "offline" } });
    await world.converge(world.pool({}));
    assert.ok((await world.stack.up(program, killedAfter("stopKubernetesCluster"))).killed);
    await world.wait(600);
    const starts = async (stack, declared) =>
      succeeded(await stack.preview(declared)).steps.filter(({ action }) => action === "start").length;
    assert.deepEqual([await starts(twin, world.pool({ role: "control" })), await starts(world.stack, program)], [0, 1]);
    await world.converge(program, { allowOutage: true });
    assert.equal(world.cluster.state, "Running");
  });

  it("leave the lock to the names while the id is not saved, so that a killed first run locks nobody out", async () => {
    assert.ok((await world.stack.up(world.pool(big), killedAfter("stopVirtualMachine"))).killed);
    await world.converge(world.pool(big));
  });

  it("let a Cluster take the lock that its own NodePool left, to change and to delete", async () => {
    const program = (control, workers) => [
      ...cluster({ adopt: world.id, controlPlane: control, deletionProtection: false }),
      ...world.pool(workers),
    ];
    const small = { offering: "cks-2x4" };
    succeeded(await world.stack.up(program(small, small)));
    assert.ok((await world.stack.up(program(small, big), killedAfter("createTags"))).killed);
    await world.converge(program(big, small), { allowOutage: true });
    assert.ok((await world.stack.up(program(big, big), killedAfter("createTags"))).killed);
    succeeded(await world.stack.destroy());
    assert.deepEqual(world.operator.clusters(), []);
  });

  it("let a NodePool that comes first take the lock that its Cluster left, although their ids differ", async () => {
    const programFor = await world.adopt();
    const program = (size, workers) => [...world.pool({ name: "a", size }, "a"), ...programFor({ workers })];
    const small = { offering: "cks-2x4" };
    succeeded(await world.stack.up(program(1, small)));
    assert.notEqual(world.stack.outputs("a").__stackId, world.stack.outputs("prod").__stackId);
    assert.ok((await world.stack.up(program(1, big), killedAfter("createTags"))).killed);
    succeeded(await world.stack.up(program(2, small)));
  });

  for (const how of ["adopted", "created"]) {
    it(`cannot adopt or delete the cluster that the other has ${how}`, async () => {
      if (how === "created") world = new World(QUICK);
      twin = new Stack(world, "prod");
      succeeded(await world.stack.up(cluster(how === "adopted" ? { adopt: world.id } : {})));
      const since = world.now;
      const { error } = await twin.up(cluster({ adopt: world.id, deletionProtection: false }));
      assert.match(error, new RegExp(`^adopt: .*CKS_TAKE_OVER=${world.id}\\. \\[cluster-owned\\]$`));
      succeeded(await twin.destroy());
      assert.deepEqual(world.calls(since), []);
    });
  }

  it("hand a cluster over, after which the old owner can neither change nor delete it", async () => {
    const program = await world.adopt({ deletionProtection: false });
    succeeded(await twin.up(program(), takeOver()));
    assert.match(
      await world.refusal(program({ state: "stopped" })),
      /another stack named shop\/prod.*cluster-owned\]$/,
    );
    succeeded(await world.stack.destroy());
    assert.deepEqual([world.cluster.state, succeeded(await twin.up(program())).changes], ["Running", []]);
  });

  it("hand a pool over, after which the old holder is refused, though the new one has no saved id yet", async () => {
    const program = await world.adopt();
    assert.match((await twin.up(world.pool({ size: 3 }))).error, /^(?!.*aliases).*\[pool-held\]$/);
    succeeded(await twin.up(world.pool({ size: 3 }), takeOver()));
    assert.match(await world.refusal(program()), /managed by "workers" of another stack named shop\/prod/);
    assert.deepEqual(succeeded(await twin.up(world.pool({ size: 3 }))).changes, []);
    await world.converge(program(), {}, takeOver());
    assert.match((await twin.up(world.pool({ size: 3 }))).error, /\[pool-held\]$/);
  });

  for (const times of [1, 2]) {
    it(`finish an adoption that was killed after its annotation ${times}`, async () => {
      const program = cluster({ adopt: world.id });
      assert.ok((await world.stack.up(program, killedAfter("addAnnotation", times))).killed);
      await world.converge(program);
      assert.match((await twin.up(program)).error, /\[cluster-owned\]/);
    });
  }

  for (const changed of ["Cluster", "NodePool"]) {
    it(`cannot adopt from an older stack once its ${changed} has changed something`, async () => {
      const program = (size) =>
        changed === "Cluster"
          ? cluster({ adopt: world.id, workers: { offering: "cks-2x4", size } })
          : [...cluster({ adopt: world.id }), ...world.pool({ size })];
      await world.converge(program(3));
      await age(world);
      assert.deepEqual(succeeded(await world.stack.preview(program(3))).changes, []);
      assert.ok((await world.stack.up(program(4), killedAfter("createTags"))).killed);
      await world.converge(program(4));
      assert.match((await twin.up(cluster({ adopt: world.id }))).error, /\[cluster-owned\]/);
    });
  }

  it("write an offline mark that fits in a tag, with the longest names", async () => {
    await world.converge(world.pool({}));
    const holder = { stack: "s".repeat(64), id: world.stack.outputs("workers").__stackId, resource: "r", run: "1" };
    const from = { control: world.id, etcd: world.id, worker: world.id };
    assert.match(holder.id, /^[0-9a-f]{12}$/);
    assert.ok(encodeMark({ ...stackOf(holder), from }).length <= 255);
  });
});

describeThroughBoth("two stacks that declare one pool", () => {
  let world: World, staging: Stack;
  beforeEach(async () => {
    world = await World.withCluster(QUICK);
    staging = new Stack(world, "staging");
  });
  const HELD = /^The worker nodes of prod are managed by "\w+" of stack shop\/prod.*CKS_TAKE_OVER=.*\[pool-held\]$/;

  for (const first of ["NodePool", "Cluster"]) {
    it(`refuse the second where the first is a ${first}, until CKS_TAKE_OVER hands the pool over`, async () => {
      const program =
        first === "Cluster"
          ? (await world.adopt())({ workers: { offering: "cks-2x4", size: 4 } })
          : world.pool({ size: 4 });
      await world.converge(program);
      const since = world.now;
      for (const size of [1, 4]) assert.match((await staging.up(world.pool({ size }))).error, HELD);
      assert.deepEqual(world.calls(since), []);

      succeeded(await staging.up(world.pool({ size: 4 }), { env: { CKS_TAKE_OVER: world.id } }));
      assert.match(await world.refusal(program), /managed by "workers" of stack shop\/staging/);
      succeeded(await staging.up(world.pool({ size: 2 })));

      succeeded(await world.stack.up(program, { env: { CKS_TAKE_OVER: world.id } }));
      succeeded(await staging.destroy());
      assert.match((await staging.up(world.pool({ size: 2 }))).error, HELD);
      assert.equal(world.cluster.size, 4);
    });
  }

  it("refuse the second where both were in state before either had changed a node", async () => {
    for (const stack of [world.stack, staging]) succeeded(await stack.up(world.pool({ size: 3 })));
    assert.deepEqual(world.calls(), []);
    await world.converge(world.pool({ size: 4 }));
    assert.match((await staging.up(world.pool({ size: 3 }))).error, HELD);
  });

  it("let only one of two runs that begin together change it", async () => {
    const results = await Promise.all([world.stack.up(world.pool({ size: 4 })), staging.up(world.pool({ size: 2 }))]);
    assert.equal(results.filter(({ ok }) => ok).length, 1);
    assert.equal(world.calls(0, "scaleKubernetesCluster").length, 1);
  });

  it("refuse an adoption that declares a pool which another stack manages", async () => {
    await world.converge(world.pool({ size: 4 }));
    assert.match((await staging.up(cluster({ adopt: world.id, workers: { offering: "cks-2x4" } }))).error, HELD);
    succeeded(await staging.up(cluster({ adopt: world.id })));
  });

  it("free the pool when the NodePool is deleted, even by keys that cannot remove its annotation", async () => {
    await world.converge(world.pool({ size: 4 }));
    const { apiKey, secretKey } = world.operator.keys("domain-admin");
    succeeded(await world.stack.destroy({ env: { CLOUDSTACK_API_KEY: apiKey, CLOUDSTACK_SECRET_KEY: secretKey } }));
    succeeded(await staging.up(world.pool({ size: 2 })));
  });

  it("delete a NodePool that cannot reach its cluster, with a warning", async () => {
    await world.converge(world.pool({ size: 4 }));
    const { text } = succeeded(await world.stack.destroy({ env: { CLOUDSTACK_SECRET_KEY: "wrong" } }));
    assert.match(text, /\[pool-not-recorded\]/);
  });

  it("free the pool when a Cluster drops `workers`, and then warn of nothing", async () => {
    const program = await world.adopt();
    await world.converge(program({ workers: undefined }));
    assert.doesNotMatch(succeeded(await staging.up(world.pool({ size: 4 }))).text, /warning/);
  });

  it("keep the pool for a stack that renames its NodePool", async () => {
    await world.converge(world.pool({ size: 4 }));
    await world.converge(nodePool({ cluster: world.id, offering: "cks-2x4", size: 4 }, "renamed"));
    assert.match((await staging.up(world.pool({ size: 2 }))).error, /managed by "renamed"/);
  });

  it("name an owner that has not recorded its pools, also where there is nothing to do", async () => {
    await world.adopt();
    await age(world);
    const { text } = succeeded(await staging.preview(world.pool({ size: 3 })));
    assert.match(text, /warning: prod belongs to "prod" of stack shop\/prod.*\[pool-held\]/);
  });

  it("do the work, with a warning, for keys that may not annotate", async () => {
    const body = JSON.stringify({
      errorresponse: { errorcode: 432, errortext: "The API does not exist or is not available" },
    });
    world.operator.intercept(({ command }) =>
      command.includes("Annotation") ? { when: "before", fault: { status: 432, headers: {}, body } } : undefined,
    );
    assert.match((await world.converge(world.pool({ size: 4 }))).text, /\[pool-not-recorded\]/);
  });
});
