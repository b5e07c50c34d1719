import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import path from "node:path";

const HOW_TO_GET_IT =
  "This test needs `actionlint` on PATH: micromamba create -y -p DIR -c conda-forge actionlint, then add DIR/bin.";

describe("the GitHub Actions example", () => {
  it("passes actionlint", () => {
    const workflow = path.resolve(__dirname, "../../examples/github-actions/cluster.yml");
    const { error, status, stdout, stderr } = spawnSync("actionlint", ["-no-color", workflow], { encoding: "utf8" });
    assert.ifError(error && new Error(HOW_TO_GET_IT, { cause: error }));
    assert.equal(status, 0, stdout + stderr);
  });
});
