import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { parseSeeds } from "../../bench/placement";
import { caseFor } from "../../bench/placement/cases";
import { CONSTRAINTS } from "../../bench/placement/constraints";
import { score } from "../../bench/placement/score";
import { sendSteadily } from "../../bench/requests/traffic";
import { roll } from "../../bench/rolls";
import { reviewOf } from "../../provider/review/review";
import { toText } from "../../provider/review/text";
import { stepCount } from "../support/end-to-end";
import { large, plan } from "../unit/plan/clusters";

describe("the placement benchmark", () => {
  const web = { harm: "pending", subject: "web", message: "" };
  const judge = ({ harms = [], pending = [], refused = false, blocked = false, onUnschedulable = "warn" }) =>
    score({
      given: { rollout: { onUnschedulable } },
      plan: { findings: harms },
      refusals: refused ? ["no"] : [],
      truth: { pending: Object.fromEntries(pending.map((name) => [name, ""])), blocked },
    });

  for (const [situation, trial, missed] of [
    ["the right workload", { harms: [web], pending: ["web"] }, []],
    ["another kind of harm", { harms: [{ ...web, harm: "down" }] }, []],
    ["silence", { pending: ["web"] }, ["web"]],
    ["the wrong workload", { harms: [web], pending: ["db"] }, ["web", "db"]],
    ["a maybe that came true", { harms: [{ ...web, maybe: true }], pending: ["web"] }, ["web"]],
    ["a maybe that did not", { harms: [{ ...web, maybe: true }] }, ["web"]],
    ["some pods, if one is Pending", { harms: [web, { harm: "pending", message: "some" }], pending: ["web"] }, []],
    ["some pods, if none is", { harms: [{ harm: "pending", message: "some" }] }, ["some"]],
    ["an unknown", { harms: [{ ...web, harm: "unknown" }] }, ["web"]],
  ])
    it(`counts ${missed.length} misses for ${situation}`, () => assert.deepEqual(judge(trial).missed, missed));

  it("takes a refusal as false unless a drain blocks, or a pod is Pending against the arguments", () => {
    const isFalse = (trial) => judge({ refused: true, ...trial }).falseRefusal;
    assert.equal(isFalse({ pending: ["web"] }), true);
    assert.equal(isFalse({ onUnschedulable: "refuse" }), true);
    assert.equal(isFalse({ onUnschedulable: "refuse", pending: ["web"] }), false);
    assert.equal(isFalse({ blocked: true }), false);
  });

  it("draws the same 200 cases every time, with each constraint in at least a dozen", () => {
    const cases = parseSeeds().map(caseFor);
    assert.equal(cases.length, 200);
    assert.deepEqual(parseSeeds("7,9-10").map(caseFor), [cases[6], cases[8], cases[9]]);
    for (const name of Object.keys(CONSTRAINTS))
      assert.ok(cases.filter(({ constraints }) => constraints.includes(name)).length >= 12, name);
    for (const wrong of ["", "9-7", "seven"]) assert.throws(() => parseSeeds(wrong), /numbers and ranges/);
  });
});

describe("the roll benchmark", () => {
  it("sees the capacity that a roll loses without a spare, and none with one", async () => {
    const plain = await roll("restart", { workers: 2 });
    const surged = await roll("restart", { workers: 2, maxSurge: 1, maxUnavailable: 0 });
    assert.deepEqual([plain.minCapacity, surged.minCapacity], [0.5, 1]);
  });
});

describe("the preview benchmark", () => {
  for (const workers of [3, 20])
    it(`counts the ${workers} steps of a resize, whether or not the review folds them`, () => {
      const planned = plan({ workers, pool: { offering: large, method: "restart" } });
      assert.equal(stepCount(toText(reviewOf(planned.findings, planned, {})).lines.join("\n")), workers);
    });
});

describe("the requests benchmark", () => {
  it("counts a request as failed unless a pod of its workload answers", async () => {
    const answers = [(out) => out.end("web-1"), (out) => out.end("db-0"), (out) => out.destroy()];
    let [opened, served] = [0, 0];
    const server = createServer((_, out) => (answers[served++] ?? answers[0])(out));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const open = async () => {
      if (++opened === 8) server.emit("enough");
      if (opened === 1) throw new Error("refused");
      return connect(server.address().port, "127.0.0.1");
    };
    const stop = sendSteadily(open, "web", 1);
    await once(server, "enough");
    const { sent, failed } = await stop();
    server.close();
    assert.deepEqual([sent, failed], [8, 3]);
  });
});
