import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { servedSandbox, type ServedSandbox } from "../../sandbox";
import { E2E_TIMEOUT, planLines } from "../support/end-to-end";
import { HOSTILE_NAME } from "../support/hostile-name";
import { HASTY } from "../support/plugin-program";
import { PulumiProject } from "../support/pulumi";

describe("the program from `pulumi-cks adopt`", function () {
  this.timeout(E2E_TIMEOUT);
  let sandbox: ServedSandbox, project: PulumiProject, id: string;

  before(async () => {
    sandbox = await servedSandbox(HASTY);
    sandbox.operator.stock.addOffering({ name: HOSTILE_NAME });
    const shape = { name: HOSTILE_NAME, description: "yes", offering: HOSTILE_NAME, autoscaling: { min: 1, max: 3 } };
    ({ id } = await sandbox.operator.seedCluster(shape));
  });
  afterEach(() => project?.close());
  after(() => sandbox?.close());

  for (const language of ["python", "yaml"] as const)
    it(`previews as no change to any node in ${language}, whatever the names are`, async () => {
      project = await PulumiProject.create({ program: "{}", language, env: sandbox.env });
      const { stdout } = await promisify(execFile)("pulumi-cks", ["adopt", id, "--language", language], {
        env: project.env,
      });
      // The stack has been made under the scratch project's name.
      project.writeProgram(stdout.replace(/^name: .*\n/, ""));
      assert.deepEqual(planLines((await project.succeed(["preview"])).output), [["adopt", "the"]]);
    });
});
