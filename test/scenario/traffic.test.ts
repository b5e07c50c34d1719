/** What a roll does so that no request fails. */
import assert from "node:assert/strict";
import { customResource } from "../../sandbox";
import { QUICK, World } from "../support/scenario";
import { actions } from "../support/scenario/capacity";
import { killedBefore, SECOND } from "../support/scenario/mishaps";
import { BIG } from "../support/scenario/pools";
import { addService, underTraffic } from "../support/scenario/traffic";
import { emptyCluster, onWorker, previewOf } from "../support/scenario/workloads";

const slow = { readyAfterMs: 30 * SECOND };
const roll = (world: World, rollout = {}) => world.pool({ offering: BIG, rollout });
const evicted = (world: World) =>
  world.sandbox.history.events.flatMap((event) => (event.kind === "pod" && event.how === "evicted" ? event : []));

async function assertNoRequestFails(world: World, program, expected = {}) {
  const { failures, text } = await underTraffic(world, () => world.converge(program, expected));
  assert.deepEqual(failures, [], text);
  assert.match(text, /No outage/);
  return text;
}

describe("a DaemonSet behind a Service", () => {
  async function withDaemon(options = {}, workers = 2) {
    const world = await emptyCluster({ workers });
    await world.during(world.nodes.addDaemonSet({ name: "edge", replicas: workers, ...slow, ...options }));
    await addService(world, "edge", "Local");
    return world;
  }

  it("loses no request in a restart of two workers", async () => {
    const world = await withDaemon();
    await assertNoRequestFails(world, roll(world));
  });

  it("gets the time to start on a worker that was down for long, before the other one goes", async () => {
    const world = await withDaemon();
    const [healthy, down] = world.cluster.workers;
    await world.stop(down);
    await world.wait(600);
    const since = world.now;
    await world.converge(roll(world, { maxSurge: 0 }));
    const first = (command: string, { id }) =>
      world.calls(since).find(({ name, vmId }) => name === command && vmId === id);
    const gap = first("stopVirtualMachine", healthy).at - first("startVirtualMachine", down).at;
    assert.ok(gap > slow.readyAfterMs, `The healthy worker was stopped ${gap} ms after the other's start.`);
  });

  it("loses no request when a worker is removed", async () => {
    const world = await withDaemon();
    await assertNoRequestFails(world, world.pool({ size: 1 }));
  });

  it("gets its pod back when a run that was killed before the stop is called off", async () => {
    const world = await withDaemon();
    assert.ok((await world.stack.up(roll(world), killedBefore("stopVirtualMachine"))).killed);
    await world.converge(world.pool({}));
    assert.equal((await world.nodes.pods("default")).filter(({ ready }) => ready).length, 2);
  });

  const stays: [string, object, number][] = [
    ["tolerates every taint", { tolerations: [{ operator: "Exists", effect: "NoSchedule" }] }, 2],
    ["is node-critical", { spec: { priority: 2_000_001_000 } }, 2],
    ["is the last endpoint", {}, 1],
  ];
  for (const [why, options, workers] of stays)
    it(`keeps a pod that ${why}, and the preview says that requests may fail`, async () => {
      const world = await withDaemon({ nodeSelector: undefined, ...options, wait: false }, workers);
      await world.wait(60);
      const { text } = await world.converge(roll(world));
      assert.match(text, new RegExp(`Some requests to the Service default/edge may fail.*because it ${why}`));
      assert.doesNotMatch(text, /No outage/);
      assert.deepEqual(
        evicted(world).filter(({ controller }) => controller === "DaemonSet"),
        [],
      );
    });
});

describe("a load balancer", () => {
  it("keeps a reachable replica where both were on one node, under the policy Local", async () => {
    const world = await emptyCluster({ workers: 2 });
    await onWorker(world, 0, () => world.nodes.addDeployment({ name: "api", replicas: 2, ...slow }));
    await addService(world, "api", "Local");
    await assertNoRequestFails(world, roll(world));
  });

  it("has let go of a node before the cloud controller's only pod leaves it", async () => {
    const world = await World.withCluster(QUICK, { workers: 2 });
    const controller = { name: "cloud-controller-manager", namespace: "kube-system", replicas: 1, ...slow };
    await onWorker(world, 0, () => world.nodes.addDeployment(controller));
    await addService(world, "web", "Cluster");
    await assertNoRequestFails(world, roll(world));
  });
});

describe("a webhook that is asked about pods", () => {
  it("leaves its node only after the other pods have", async () => {
    const world = await World.withCluster(QUICK);
    await onWorker(world, 0, () => world.nodes.addDeployment({ name: "policy", replicas: 1 }));
    await addService(world, "policy");
    const service = { namespace: "default", name: "policy" };
    await world.nodes.request("POST", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", {
      metadata: { name: "policy" },
      webhooks: [{ name: "policy.example.com", clientConfig: { service }, rules: [{ resources: ["pods"] }] }],
    });
    await world.converge(roll(world));
    const first = evicted(world).filter(({ node }) => node === world.cluster.workers[0].nodeName);
    assert.match(first.at(-1).name, /^policy-/);
    assert.ok(first.at(-1).at - first.at(-2).at >= 900);
  });
});

describe("a workload that needs more than one Ready pod", () => {
  it("loses one member at a time if it belongs to a custom resource", async () => {
    const world = await emptyCluster();
    const owner = customResource("Database", "db");
    await onWorker(world, 0, () => world.nodes.addDeployment({ name: "db", replicas: 3, owner, ...slow }));
    await world.converge(world.pool({ size: 2, remove: [world.cluster.workers[0].name] }));
    const times = evicted(world).flatMap(({ name, at }) => (name.startsWith("db-") ? at : []));
    assert.ok(times.length === 3 && times.slice(1).every((at, index) => at - times[index] >= slow.readyAfterMs));
  });

  it("is named as down where its members' volumes leave no safe order", async () => {
    const world = await emptyCluster();
    for (const [member, worker] of [0, 0, 1].entries())
      await world.during(
        world.nodes.addVolume({ name: `data-db-${member}`, node: world.cluster.workers[worker].nodeName }),
      );
    await world.during(world.nodes.addStatefulSet({ name: "db", replicas: 3, claimTemplate: "data" }));
    assert.match(
      await previewOf(world, roll(world)),
      /Down: +StatefulSet default\/db will run only 1 of its 3.*no quorum/,
    );
    await world.converge(roll(world));
  });

  it("keeps the floor that the preview states", async () => {
    const world = await emptyCluster({ workers: 2 });
    const web = { name: "web", replicas: 3, requests: { cpu: "900m" }, ...slow };
    await world.during(world.nodes.addDeployment(web));
    const since = world.now;
    const { text } = await world.converge(roll(world));
    assert.match(text, /default\/web will run 2 of its 3 pods/);
    const counts = world.sandbox.history.events.slice(since).flatMap((it) => (it.kind === "workload" ? it.ready : []));
    assert.equal(Math.min(...counts), 2);
  });

  it("gets a spare where nothing else keeps it serving, unless the program declines", async () => {
    const world = await emptyCluster({ workers: 1 });
    await world.during(world.nodes.addDeployment({ name: "api", replicas: 2, ...slow }));
    await addService(world, "api");
    assert.equal(actions(await world.stack.preview(roll(world, { maxSurge: 0 }))), "resize");
    const text = await assertNoRequestFails(world, roll(world), { maxSurge: 1, size: 1 });
    assert.match(text, /The roll has a spare, because Deployment default\/api would be down without one/);
    assert.equal(world.cluster.workers.length, 1);
  });
});

describe("a DaemonSet behind a Service, on some of the workers", () => {
  async function withEdge(positions: number[], workers = 4, readyAfterMs = 30_000) {
    const world = await emptyCluster({ workers });
    for (const at of positions) await world.nodes.label(world.cluster.workers[at].id, { edge: "yes" });
    const options = { name: "edge", replicas: positions.length, nodeSelector: { edge: "yes" }, readyAfterMs };
    await world.during(world.nodes.addDaemonSet(options));
    await addService(world, "edge", "Local");
    await world.wait(60);
    return world;
  }

  it("keeps an endpoint when both of its nodes may be out at once", async () => {
    const world = await withEdge([0, 1]);
    const program = world.pool({ offering: "cks-4x8", rollout: { maxUnavailable: 2 } });
    const { ok, failures } = await underTraffic(world, () => world.stack.up(program));
    assert.deepEqual([ok, failures], [true, []]);
  });

  it("keeps one of its nodes in a shrink, and is named where it cannot", async () => {
    const world = await withEdge([2, 3]);
    const remove = world.cluster.workers.slice(2).map(({ name }) => name);
    const { text } = await world.stack.preview(world.pool({ size: 2, remove }));
    assert.match(text, /Down: +The Service default\/edge will be left with no endpoint/);
    const { ok, failures } = await underTraffic(world, () => world.stack.up(world.pool({ size: 2 })));
    assert.deepEqual([ok, failures], [true, []]);
  });

  for (const [outcome, readyAfterMs, error] of [
    ["waits for", 30_000, /^$/],
    [
      "stops for want of",
      60_000_000,
      /CKS_UNHEALTHY.*default\/edge has no other endpoint, because default\/edge-\w+ is not Ready/,
    ],
  ] as const)
    it(`${outcome} a new worker's pod before the last old worker goes`, async () => {
      const world = await emptyCluster({ workers: 1 });
      await world.during(world.nodes.addDaemonSet({ name: "edge", replicas: 1, readyAfterMs }));
      await addService(world, "edge", "Local");
      const program = world.pool({
        size: 1,
        remove: [world.cluster.workers[0].name],
        rollout: { timeouts: { settle: "1m" } },
      });
      const result = await underTraffic(world, () => world.stack.up(program));
      assert.match(result.error, error);
      assert.deepEqual(result.failures, []);
    });
});

describe("load balancers", () => {
  it("are left only under a cloud controller that runs, also beside another drain", async () => {
    const world = await World.withCluster(QUICK, { workers: 4 });
    const controller = {
      name: "cloud-controller-manager",
      namespace: "kube-system",
      replicas: 1,
      readyAfterMs: 30_000,
    };
    await onWorker(world, 0, () => world.nodes.addDeployment(controller));
    await onWorker(world, 1, () => world.nodes.addDeployment({ name: "slow", replicas: 1, exitsAfterMs: 20_000 }));
    await addService(world, "web", "Cluster");
    await world.wait(120);
    const program = world.pool({ offering: "cks-4x8", rollout: { maxUnavailable: 2 } });
    const { ok, failures } = await underTraffic(world, () => world.stack.up(program));
    assert.deepEqual([ok, failures], [true, []]);
  });

  it("do not reach a replica on a node that someone has excluded, and the preview knows it", async () => {
    const world = await emptyCluster({ workers: 2 });
    await world.during(world.nodes.addDeployment({ name: "api", replicas: 2 }));
    await world.nodes.label(world.cluster.workers[1].id, {
      "node.kubernetes.io/exclude-from-external-load-balancers": "",
    });
    await addService(world, "api", "Local");
    const { text } = await world.stack.preview(world.pool({ offering: "cks-4x8" }));
    assert.match(text, /default\/api will be down briefly behind its load balancer/);
  });
});
