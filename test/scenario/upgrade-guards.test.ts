import assert from "node:assert/strict";
import { realisticDurations } from "../../sandbox/durations";
import { describeThroughBoth, succeeded, World } from "../support/scenario";
import { actions } from "../support/scenario/capacity";
import { cks } from "../support/scenario/command";
import { justBefore, killedAfter, killedBefore, MINUTE, SECOND } from "../support/scenario/mishaps";
import {
  adopted,
  failedHalfWay,
  fewestReady,
  leftovers,
  neverAgain,
  NEW,
  web,
  workers,
} from "../support/scenario/upgrades";
import { onWorker } from "../support/scenario/workloads";

describeThroughBoth("an upgrade's guard budgets", () => {
  it("keep a replica serving where CKS would evict both, and go with the job", async () => {
    const { world, program } = await adopted(web());
    const { text } = await world.converge(program(NEW));
    assert.deepEqual([fewestReady(world, "web"), await leftovers(world)], [1, []]);
    assert.doesNotMatch(text, /web (will|may) be down/);
    assert.match(text, /1 of 4 nodes on 1\.34\.3;\s+(\S+ \.\.\. )?at prod-node-/);
    assert.deepEqual(
      new Set(world.stack.outputs("prod").nodes.map((node) => node.kubernetesVersion)),
      new Set(["1.34.3"]),
    );
  });
});

describe("an upgrade's guard budgets", () => {
  it("keep a StatefulSet's quorum whole", async () => {
    const { world, program } = await adopted((it) =>
      it.nodes.addStatefulSet({ name: "db", replicas: 3, readyAfterMs: 30 * SECOND }),
    );
    await world.converge(program(NEW));
    assert.equal(fewestReady(world, "db"), 2);
  });

  it("put no second budget on a pod, also where one workload's labels are part of another's", async () => {
    const { world, program } = await adopted(async (it) => {
      await web()(it);
      await it.nodes.addDeployment({ name: "canary", replicas: 2, labels: { app: "web", track: "canary" } });
      await it.nodes.addDeployment({ name: "own", replicas: 2, budget: { maxUnavailable: 1 } });
    });
    await world.converge(program(NEW));
    assert.equal(world.calls().filter(({ name }) => /POST .*default\/poddisruptionbudgets/.test(name)).length, 2);
  });

  it("leave out a workload whose successor has no room, which the preview names", async () => {
    const { world, program } = await adopted((it) =>
      web({ nodeSelector: { "kubernetes.io/hostname": it.cluster.workers[0].nodeName } })(it),
    );
    const { text } = await world.converge(program({ ...NEW, ...workers({ rollout: { maxSurge: 0 } }) }), {
      mayGoDown: true,
    });
    assert.match(text, /default\/web will be down while/);
  });

  it("give way to a workload that is scaled down meanwhile", async () => {
    const { world, program } = await adopted(web());
    const scale = () =>
      world.nodes.request("PATCH", "/apis/apps/v1/namespaces/default/deployments/web", { spec: { replicas: 1 } });
    await world.converge(program(NEW), {}, justBefore("upgradeKubernetesCluster", scale));
  });

  for (const killed of [false, true])
    it(`allow no eviction until the control plane has settled${killed ? ", and are opened by the run after a killed one" : ""}`, async () => {
      const { world, program } = await adopted(web(), {}, { durations: realisticDurations });
      if (killed) assert.ok((await world.stack.up(program(NEW), killedAfter("upgradeKubernetesCluster"))).killed);
      await world.wait(30);
      succeeded(await world.stack.up(program(NEW)));
      const { events } = world.sandbox.history;
      const ofControl = events.filter((it) => it.kind === "node" && it.name.includes("control"));
      const controlBack = ofControl[ofControl.findLastIndex((it) => it.cordoned) + 1];
      const evicted = events.find((it) => it.kind === "pod" && it.how === "evicted" && it.name.startsWith("web"));
      assert.ok(
        evicted.at - controlBack.at >= 30 * SECOND,
        `The first pod went after ${evicted.at - controlBack.at} ms.`,
      );
      assert.deepEqual([world.cluster.version, fewestReady(world, "web"), await leftovers(world)], ["1.34.3", 1, []]);
    });

  it("go with a run that declares the old version again, which then fails and changes nothing else", async () => {
    const { world, program } = await adopted(web());
    await world.stack.up(program(NEW), killedAfter("upgradeKubernetesCluster"));
    await world.wait(5);
    const old = program({ workers: { offering: "cks-4x8" } });
    assert.match((await world.stack.preview(old)).text, /1\.34\.3 cannot be called off.*upgrade-unfinished/);
    assert.match((await world.stack.up(old)).error, /^CKS_PLAN_STALE.*\nSet kubernetesVersion to "1\.34\.3"/);
    assert.deepEqual([await leftovers(world), world.calls(0, "stopVirtualMachine")], [[], []]);
    await world.converge(program(NEW));
  });

  it("outlast a killed run, show in `status`, and go with the next run", async () => {
    const { world, program } = await adopted(web());
    await world.stack.up(program(NEW), killedAfter("upgradeKubernetesCluster"));
    await world.wait(200);
    assert.match((await cks(world, "status prod")).text, /pulumi-cks-web-\w+ \(closed until a run opens it\)/);
    await world.stack.up(program(NEW), killedAfter("PATCH /apis/policy"));
    assert.match(
      (await cks(world, "status prod")).text,
      /CKS is upgrading the cluster, and 1 of 4 nodes have 1\.34\.3.*default\/pulumi-cks-web-/,
    );
    await world.wait(600);
    assert.match((await cks(world, "status prod")).text, /job has ended, and 4 of 4 nodes.*pulumi-cks-web-/);
    assert.equal(actions(await world.converge(program(NEW))), "end-upgrade");
    assert.deepEqual([fewestReady(world, "web"), await leftovers(world)], [1, []]);
  });
});

describe("an upgrade that would hang", () => {
  for (const killed of [false, true])
    it(`on a successor that never starts is ended${killed ? " by the run after a killed one" : ""}, and the last replica serves`, async () => {
      const { world, program } = await adopted(neverAgain);
      if (killed) await world.stack.up(program(NEW), killedAfter("upgradeKubernetesCluster"));
      const { error } = await world.stack.up(program(NEW));
      assert.match(
        error,
        /CKS_UNHEALTHY: The upgrade was ended\. default\/web-\S+ has held the drain of \S+ for 5m.*is not Ready/,
      );
      assert.deepEqual([fewestReady(world, "web"), await leftovers(world)], [1, []]);
    });

  it("goes on without that replica where the program says so", async () => {
    const { world, program } = await adopted(neverAgain);
    const { text } = succeeded(await world.stack.up(program({ ...NEW, rollout: { onUnhealthy: "continue" } })));
    assert.match(text, /Its guard budget is removed/);
    assert.equal(world.cluster.version, "1.34.3");
  });

  it("on a user's budget is ended at the drain's timeout, and names it", async () => {
    const { world, program } = await adopted(web({ readyAfterMs: 1000 * MINUTE, budget: { minAvailable: 1 } }));
    assert.match(await world.failure(program(NEW)), /CKS_DRAIN_BLOCKED.*for 15m[^]*Relax the budget default\/web/);
    assert.deepEqual(await leftovers(world), []);
  });
});

describe("an upgrade that is braked", () => {
  const slow = (world: World) =>
    world.nodes.addDeployment({
      name: "slow",
      replicas: 1,
      exitsAfterMs: 200 * SECOND,
      spec: { terminationGracePeriodSeconds: 300 },
    });

  it("stops after an upgraded Node has been lost", async () => {
    const { world, program } = await adopted(undefined, { workers: 4 });
    await onWorker(world, 1, () => slow(world));
    const [first] = world.cluster.workers;
    const hang = justBefore(
      "upgradeKubernetesCluster",
      () => void world.sandbox.clock.after(25 * SECOND, () => world.nodes.hangKubelet(first.id)),
    );
    const { error } = await world.stack.up(program(NEW), hang);
    assert.match(
      error,
      new RegExp(`CKS_NODE_NOT_READY.*${first.name} has not been Ready[^]*1.33.1 on ${world.cluster.workers[2].name}`),
    );
    await world.converge(program(NEW));
  });

  it("stops when the run is cancelled, and the next run finishes", async () => {
    const { world, program } = await adopted(slow);
    const began = world.sandbox.clock.now();
    const { error } = await world.stack.up(program(NEW), {
      cancelled: () => world.sandbox.clock.now() > began + MINUTE,
    });
    assert.match(error, /CKS_CANCELLED[^]*will fail at the next node/);
    await world.wait(600);
    assert.equal(world.cluster.version, "1.33.1");
    await world.converge(program(NEW));
    assert.deepEqual([world.cluster.version, await leftovers(world)], ["1.34.3", []]);
  });
});

describe("a colleague's cordon", () => {
  it("on a node that the job has passed does not hide where the job is", async () => {
    const { world, program } = await adopted();
    await onWorker(world, 2, () => web()(world));
    const [first] = world.cluster.workers;
    const cordon = async () => {
      const isPassed = async () =>
        (await world.nodes.nodes()).some(
          (it) => it.name === first.nodeName && it.version === "v1.34.3" && !it.cordoned,
        );
      while (!(await isPassed())) await world.sandbox.clock.sleep(SECOND / 10);
      await world.nodes.cordon(first.id);
    };
    succeeded(
      await world.stack.up(
        program(NEW),
        justBefore("upgradeKubernetesCluster", () => void cordon()),
      ),
    );
    assert.deepEqual([world.cluster.version, await leftovers(world)], ["1.34.3", [first.nodeName]]);
  });

  it("stays when a retry is killed before its call", async () => {
    const { world, program } = await failedHalfWay();
    assert.ok((await world.stack.up(program(NEW), killedBefore("upgradeKubernetesCluster"))).killed);
    await world.nodes.cordon(world.cluster.workers[0].id);
    assert.match(await world.refusal(program(NEW)), /upgrade-impossible/);
  });
});
