import assert from "node:assert/strict";
import { assertInvariants, assertOnlyReads } from "../support/invariants";
import { CHANGE_CHECKS, END_CHECKS } from "../support/invariants/checks";
import { MARKED, StagedHistory } from "./staged-history";

const cluster = (names?) => new StagedHistory(names);
const withStopped = (name, names?) => cluster(names).stop("operator", name).begin();
const HA = ["c1", "c2", "e1", "e2", "w1"];
const roomy = { maxUnavailable: 3 };
const finished = { finished: true };

/** For each check, histories that break it and no other. */
const BREAKS = {
  downWorkersLeaveFirst: {
    "a healthy worker goes and a stopped one stays": () => withStopped("w1").remove("client", "w2").broken(roomy),
    "the client stops the healthy worker first": () =>
      withStopped("w1").stop("client", "w2").remove("client", "w2").broken(roomy),
  },
  staysWithinBudget: {
    "two cordons": () => cluster().cordon("w1").cordon("w2").broken(),
    "three, where two may be out": () => cluster().cordon("w1").cordon("w2").cordon("w3").broken({ maxUnavailable: 2 }),
    "a cordon beside a stopped worker": () => withStopped("w1").cordon("w2").broken(),
    "a cordon beside one that an earlier run left": () => cluster().cordon("w1").begin().cordon("w2").broken(),
    "a second resize before the first is verified": () =>
      cluster().scale("client", "w1").online("w1", 4).scale("client", "w2").broken(),
    "a reboot beside a dead kubelet": () =>
      cluster()
        .guest("w1", { up: false })
        .call("client", "rebootVirtualMachine", { vmId: "id-w2" })
        .guest("w2", { up: false })
        .broken(),
    "a removal by CKS beside our cordon": () => cluster().cordon("w1").remove("client", "w2").broken(),
    "two control nodes, whatever the budget": () => cluster(HA).cordon("c1").cordon("c2").broken(roomy),
    "an etcd node beside a stopped one": () => withStopped("e1", HA).stop("client", "e2").broken(),
  },
  verifiesBeforeUncordon: {
    "the Node is stale": () => cluster().cordon("w1").scale("client", "w1").online("w1", 4).uncordon("w1").broken(),
    "the memory is still offline": () => {
      const staged = cluster().cordon("w1").scale("client", "w1");
      return staged.guest("w1", { cpus: 4 }).node("server", "w1", { cpus: 4 }).uncordon("w1").broken();
    },
  },
  leavesResizesComplete: {
    "the Node is stale": () => cluster().scale("client", "w1").online("w1", 4).broken(finished),
    "the VM is left stopped": () => cluster().stop("client", "w1").scale("client", "w1").broken(finished),
  },
  keepsOthersCordons: {
    "the client lifts it": () => cluster().node("operator", "w1", { cordoned: true }).uncordon("w1").broken(),
    "the client marks it first": () =>
      cluster().node("operator", "w1", { cordoned: true }).cordon("w1").uncordon("w1").broken(),
    "an upgrade lifts it": () => {
      const staged = cluster().node("operator", "w1", { cordoned: true }).call("client", "upgradeKubernetesCluster");
      return staged.node("server", "w1", { cordoned: false }).broken();
    },
  },
  marksItsCordons: {
    "the mark comes later": () => cluster().node("client", "w1", { cordoned: true }).cordon("w1").broken(),
  },
  leavesNoMarks: {
    "an earlier run's cordon": () => cluster().cordon("w1").begin().broken(finished),
    "an annotation": () => cluster().node("client", "w1", { annotations: MARKED }).broken(finished),
    "a taint": () =>
      cluster()
        .node("client", "w1", { taints: ["pulumi-cks.io/next"] })
        .broken(finished),
  },
  liftsNeedlessCordons: { "a drain fails": () => cluster().cordon("w1").broken({ failed: true }) },
  deletesPodsOnlyFromStoppedVms: {
    "a running VM": () => cluster().pod("client", "w1", "deleted").broken(),
    "a VM that is still stopping": () =>
      cluster().vm("operator", "w1", { state: "Stopping" }).pod("client", "w1", "deleted").broken(),
  },
  haltsOnlyDrainedNodes: {
    "a node that serves": () => cluster().cordon("w1").haltUndrained("client", "w1").broken(),
    "a Node that has only just turned unready": () =>
      cluster().node("server", "w1", { ready: false }).haltUndrained("client", "w1").broken(),
  },
  drainsNoDownNode: {
    "a stopped VM": () => withStopped("w1").pod("client", "w1", "evicted").broken(),
    "a Node that has long been unready": async () => {
      const staged = cluster().node("server", "w1", { ready: false });
      await staged.clock.advance(120_000);
      return staged.pod("client", "w1", "evicted").broken();
    },
  },
  disruptsOnlyPlannedNodes: {
    "a cordon": () =>
      cluster()
        .cordon("w2")
        .broken({ planned: ["w1"] }),
    "an eviction": () =>
      cluster()
        .pod("client", "w2", "evicted")
        .broken({ planned: ["w1"] }),
    "a stop": () =>
      cluster()
        .stop("client", "w2")
        .broken({ planned: ["w1"] }),
    "a resize": () =>
      cluster()
        .scale("client", "w2")
        .broken({ planned: ["w1"], allowOutage: true }),
    "a removal": () =>
      withStopped("w2")
        .call("client", "scaleKubernetesCluster")
        .vm("server", "w2", { member: false })
        .broken({ planned: ["w1"] }),
  },
};

const HOLDS = {
  "the stopped worker goes, then the rest are resized in turn": () => {
    const staged = withStopped("w1").pod("client", "w1", "deleted").remove("client", "w1");
    return staged
      .restartResize("w2")
      .restartResize("w3")
      .broken({ finished: true, planned: ["W1", "w2", "id-w3"] });
  },
  "the user named the healthy worker": () =>
    withStopped("w1")
      .remove("client", "w2")
      .broken({ ...roomy, named: ["W2"] }),
  "one of two stopped workers goes": () => withStopped("w1").stop("operator", "w2").remove("client", "w2").broken(),
  "a worker dies after the removal was asked for": () =>
    cluster().call("client", "scaleKubernetesCluster").stop("operator", "w1").tearDown("w2").broken(roomy),
  "the autoscaler removes the wrong worker": () =>
    withStopped("w1").call("client", "scaleKubernetesCluster").remove("server", "w2").broken({ planned: [] }),
  "an earlier run's job goes on": () =>
    cluster().call("client", "scaleKubernetesCluster").begin().tearDown("w1").broken({ planned: [] }),
  "an earlier run broke the rules": () => cluster().cordon("w1").cordon("w2").begin().broken(),
  "someone else's cordon stays": () =>
    cluster().node("operator", "w1", { cordoned: true }).restartResize("w2").broken(finished),
  "a staged cordon with our mark is lifted": () =>
    cluster().node("operator", "w1", { cordoned: true, annotations: MARKED }).uncordon("w1").broken(finished),
  "a new worker has not joined yet": () => cluster().create("w4").restartResize("w1").broken(),
  "a new worker is resized": () => cluster().create("w4").join("w4").restartResize("w4").broken({ planned: [] }),
  "a control node goes out beside a stopped worker": () => withStopped("w1").restartResize("c1").broken(),
  "an etcd node, which has no Node, is resized": () =>
    cluster(HA).scale("client", "e1").online("e1", 4).broken(finished),
  "a failure after the VM changed keeps the cordon": () =>
    cluster().cordon("w1").scale("client", "w1").broken({ failed: true }),
  "an outage is allowed": () =>
    cluster().stop("client", "w1").stop("client", "w2").broken({ allowOutage: true, planned: [] }),
  "the cluster is deleted": () =>
    withStopped("w1").call("client", "deleteKubernetesCluster").tearDown("w2").tearDown("w3").broken({ planned: [] }),
  "the operator stops a node under its pods": () => cluster().haltUndrained("operator", "w1").broken(),
  "another cluster is judged": () => cluster().cordon("w1").cordon("w2").broken({ clusterId: "other", finished: true }),
};

describe("the invariants", () => {
  for (const check of Object.keys({ ...CHANGE_CHECKS, ...END_CHECKS })) {
    for (const [situation, broken] of Object.entries<() => unknown>(BREAKS[check])) {
      it(`fail ${check}: ${situation}`, async () => assert.deepEqual(await broken(), [check]));
    }
  }

  for (const [situation, broken] of Object.entries(HOLDS)) {
    it(`hold when ${situation}`, () => assert.deepEqual(broken(), []));
  }

  it("are asserted with the check, the event and the nodes", () => {
    const { history, since } = cluster().cordon("w1").cordon("w2");
    assert.throws(() => assertInvariants(history, { since }), /staysWithinBudget: at event 13, W2 .* beside W1/);
  });

  it("allow a preview only to read", () => {
    const staged = cluster().call("client", "createTags").begin();
    staged.call("client", "listZones", { changing: false }).call("operator", "stopVirtualMachine");
    assertOnlyReads(staged.history, staged.since);
    staged.call("client", "startVirtualMachine");
    assert.throws(() => assertOnlyReads(staged.history, staged.since), /cloudstack startVirtualMachine/);
  });
});
