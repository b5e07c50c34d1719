import assert from "node:assert/strict";
import { refusalsIn } from "../../../provider/model/findings";
import { reviewOf } from "../../../provider/review/review";
import { toText } from "../../../provider/review/text";
import { progressOf } from "../../../provider/rules/progress";
import { CANARY, large, member, next, plan, type Situation, small } from "./clusters";
import { itPlans, restarts } from "./tables";

const textOf = (planned) => toText(reviewOf(planned.findings, planned)).lines;
const canary = { offering: large, ...CANARY };
const stopped = { state: "Stopped" };

describe("the planner", () => {
  itPlans([
    ["has nothing to do for a cluster that matches", {}, []],
    ["removes the newest first", { workers: 4, pool: { size: 2 } }, ["remove w4", "remove w3"]],
    [
      "ranks the named, the begun, the stopped, the hung and the unready, and takes out the ailing first",
      { workers: ["up", "half removed", "stopped", "hung", "unready", "up"], pool: { size: 1, remove: ["W1"] } },
      ["release w2", "remove-down w3", "remove-down w4", "remove-down w5", "remove w1", "remove w2"],
    ],
    [
      "removes an unready worker although the one that stays has yet to be started",
      { workers: ["stopped", "unready"], pool: { size: 1, remove: ["w2"] } },
      ["remove-down w2", "start w1"],
    ],
    [
      "leaves a pool at its batch's size when it shrinks and replaces a worker",
      { workers: 4, pool: { size: 2, remove: ["w1", "w2", "w3"], batches: 2, pauseAfterBatch: 1 } },
      ["grow n1", "remove w3", "remove w2"],
    ],
    [
      "does not take a VM that we stopped for a down one",
      { workers: ["stopped by us", "up", "up"], pool: { size: 2 } },
      ["finish restart w1 on small", "remove w3"],
    ],
    [
      "starts together, reboots one by one, and the control plane first",
      { controls: ["hung", "stopped", "stopped"], workers: ["hung", "stopped", "hung"] },
      ["start c2 + start c3", "reboot c1", "start w2", "reboot w1", "reboot w3"],
    ],
    ["leaves a Node that has just failed, with nothing else to do", { workers: ["unready", "up"] }, []],
    ["provides for it before a growth", { workers: ["unready", "up"], pool: { size: 3 } }, ["reboot w1", "grow n1"]],
    [
      "replaces the last worker after a growth",
      { workers: 1, pool: { size: 1, remove: ["w1"] } },
      ["grow n1", "remove w1"],
    ],
    [
      "releases an unchanged node and plans it afresh",
      { workers: ["half drained", "up"], pool: { offering: large } },
      ["release w1", restarts("w1", "w2")],
    ],
    [
      "verifies a restarted node before it rolls it back",
      { workers: ["restarted", "up"] },
      ["finish restart w1 on large", "restart w1 on small"],
    ],
    [
      "finishes hot-plugged nodes live before it drains any",
      { release: "4.23.0", workers: ["hot-plugged", "hot-plugged"] },
      ["finish live w1 on large", "finish live w2 on large", "restart w1 on small + restart w2 on small"],
    ],
    [
      "finishes one by restart on request, after the down workers",
      { release: "4.23.0", workers: ["hot-plugged", "stopped", "up"], pool: { method: "restart" } },
      ["start w2", "restart w1 on small"],
    ],
    [
      "pauses the autoscaler around the steps that it would race",
      {
        release: "4.20.3",
        cluster: { autoscaling: { min: 1, max: 5 } },
        workers: ["stopped", "up"],
        pool: { offering: large },
      },
      ["start w1", "pause-autoscaler", restarts("w1", "w2"), "resume-autoscaler"],
    ],
    ["starts no node just to stop it", { workers: ["stopped", "up"], spec: { power: "stopped" } }, ["stop"]],
    [
      "starts a stopped cluster only for what needs it",
      { cluster: stopped, pool: { size: 2 }, spec: { power: "stopped" } },
      ["start", "remove w3", "stop"],
    ],
    [
      "stops at a pause, and holds the upgrade back",
      { pool: canary, spec: { power: "stopped", version: next } },
      [restarts("w1"), "stop"],
    ],
    [
      "clears the tag of a removal that waits behind a pause",
      { workers: ["up", "up", "tagged to leave", "tagged to leave"], pool: { ...canary, offering: small, size: 2 } },
      ["remove w4", "release w3"],
    ],
    [
      "does not pass over a pause because the cluster is stopped",
      { cluster: stopped, workers: ["large", "up", "up"], pool: canary, spec: { power: "stopped" } },
      [],
    ],
  ]);

  const WIDTHS: [workers: number, pool: object, most: number][] = [
    [9, { size: 4, batches: [3, "100%"], maxUnavailable: "50%" }, 2],
    [4, { maxUnavailable: "100%" }, 3],
    [3, { maxUnavailable: "999%" }, 2],
    [6, { maxUnavailable: 5, batches: 3 }, 2],
    [4, { size: 4, remove: ["w1"], maxUnavailable: "50%" }, 1],
  ];
  for (const [workers, pool, most] of WIDTHS)
    it(`restarts at most ${most} of ${workers} with ${JSON.stringify(pool)}`, () => {
      const text = textOf(plan({ workers, pool: { offering: large, ...pool } })).join("\n");
      assert.match(text, new RegExp(`At most ${most} `));
    });

  it("stays paused while the cluster is stopped", () => {
    const situation = { cluster: stopped, workers: ["large", "up", "up"], pool: canary, spec: { power: "stopped" } };
    assert.equal(plan(situation).bound.pausedAt, "worker");
  });

  it("uses a fixed maxUnavailable for the workers that it adds too", () => {
    const pool = { offering: large, size: 7, maxUnavailable: 5 };
    assert.match(textOf(plan({ release: "4.20.3", workers: 1, pool })).join(), /At most 5 /);
  });

  const REFUSALS: [string, Situation, string[]][] = [
    ["live on old KVM", { pool: { offering: large, method: "live" } }, ["method-impossible"]],
    ["a control node in remove", { pool: { remove: ["c1"] } }, ["invalid-argument"]],
    [
      "a resize past a node left down",
      { workers: ["stopped", "up"], pool: { offering: large, repair: "none" } },
      ["node-down"],
    ],
    [
      "a restart beside a cordon that the server does not count",
      { release: "4.20.3", workers: ["cordoned by a colleague", "up", "up"], pool: { offering: large } },
      ["alert-would-stick"],
    ],
    [
      "a resize that cannot be made, which autoscaling would need",
      {
        workers: ["large"],
        cluster: { recorded: { cluster: small, worker: large } },
        pool: { method: "server", remove: ["w1"], autoscaling: { min: 2, max: 3 } },
      },
      ["method-impossible"],
    ],
    ["a pause in a shutdown", { pool: { ...canary, method: "offline" } }, ["invalid-argument"]],
    [
      "a downgrade behind a pause",
      { pool: canary, spec: { version: { ...next, semantic: "1.30.0" } } },
      ["upgrade-impossible"],
    ],
    [
      "a pool's growth in a stopped cluster",
      { cluster: stopped, pool: { size: 4 }, spec: { power: undefined, ownsCluster: false } },
      ["cluster-stopped"],
    ],
  ];
  for (const [name, situation, codes] of REFUSALS)
    it(`refuses ${name}, for that reason alone`, () => {
      assert.deepEqual(
        refusalsIn(plan(situation).findings).map(({ code }) => code),
        codes,
      );
    });
});

describe("a node's progress", () => {
  const tag = { from: small.id };
  const CASES: [string, object, string][] = [
    ["cordoned by a colleague", {}, "untouched"],
    ["stopped", {}, "untouched"],
    ["up", { intents: { live: tag } }, "tagged"],
    ["half drained", {}, "cordoned"],
    ["half removed", {}, "leaving"],
    ["stopped by us", {}, "stopped"],
    ["restarted", {}, "restarted"],
    ["hot-plugged", {}, "hot-plugged"],
    // A removal's tag does not hide an unverified resize.
    ["hot-plugged", { intents: { live: tag, remove: { from: large.id } } }, "hot-plugged"],
    // Put back on its old offering, and Ready only lingers.
    ["half drained", { changedAt: 2000, node: { ready: true, reportedAt: 1000 } }, "restarted"],
  ];
  for (const [condition, more, expected] of CASES)
    it(`is ${expected} for one that is ${condition}, with ${JSON.stringify(more)}`, () => {
      assert.equal(progressOf({ ...member("w1", condition), ...more } as never), expected);
    });
});
