import assert from "node:assert/strict";
import path from "node:path";
import { servedSandbox, type ServedSandbox } from "../../sandbox";
import { briskDurations } from "../../sandbox/durations";
import { E2E_TIMEOUT } from "../support/end-to-end";
import { runMainJob } from "../support/main-job";
import { PulumiProject } from "../support/pulumi";

const PLUGIN_FOLDER = path.resolve(__dirname, "../../plugin");

describe("the YAML example", function () {
  this.timeout(E2E_TIMEOUT);
  let sandbox: ServedSandbox;
  let project: PulumiProject;

  before(async () => {
    sandbox = await servedSandbox({ durations: (operation) => briskDurations(operation) / 10 });
    project = await PulumiProject.create({ example: "yaml", language: "yaml", commands: false, env: sandbox.env });
  });
  after(async () => {
    await project?.close();
    await sandbox?.close();
  });

  it("runs the main job after `pulumi package add` of the folder plugin/", async () => {
    await project.succeed(["package", "add", PLUGIN_FOLDER]);
    await project.succeed(["up", "--yes", "--skip-preview"]);
    const [{ id }] = sandbox.operator.clusters();
    const output = await runMainJob(sandbox, project, id, ["--config", "memoryMb=8192", "--config", "size=3"]);
    assert.doesNotMatch(output, /pulumi-resource-cks from \$PATH/);
    assert.match(output, /kubeconfig *: \[secret\]/);
  });
});
