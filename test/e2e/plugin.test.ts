import assert from "node:assert/strict";
import path from "node:path";
import { E2E_TIMEOUT, program, Rig, stepCount } from "../support/end-to-end";
import { assertInvariants, assertOnlyReads } from "../support/invariants";
import { HASTY, pluginProgram } from "../support/plugin-program";

const UP = ["up", "--yes", "--skip-preview"];
const PLANS = { PULUMI_EXPERIMENTAL: "true" };

describe("the plugin", function () {
  this.timeout(E2E_TIMEOUT);
  const rig = Rig.forSuite(HASTY);
  const declare = (workers: object, options = "{}") => `
    const prod = new cks.Cluster("prod", {
      zone: "zone-1", kubernetesVersion: "1.33.1", controlPlane: { offering: "cks-2x4" }, deletionProtection: false,
      workers: ${JSON.stringify(workers)},
    }, ${options});
    exports.kubeconfig = prod.kubeconfig;
    prod.kubeconfig.apply(() => console.log("The kubeconfig is known."));`;
  const RESIZED = { offering: "cks-4x8", size: 2 };
  const write = (body: string) => rig.project.writeProgram(pluginProgram(body));

  it("draws the changed properties and the steps, and holds `up` to a saved plan", async () => {
    write(declare({ offering: "cks-2x4", size: 3 }));
    const created = await rig.project.succeed(["up", "--yes"]);
    assert.equal(created.output.match(/Plan for the new cluster/g).length, 1, created.output);
    const [first, second, third] = rig.cluster.workers;
    write(declare(RESIZED));
    const saved = path.join(rig.project.dir, "plan.json");
    const { output } = await rig.project.succeed(["preview", "--diff", "--save-plan", saved], PLANS);
    assert.match(
      output,
      new RegExp(
        `\\+ plan +: {\\s+\\+ step 1: "remove ${third.name}"\\s+\\+ step 2: "resize ${first.name} to cks-4x8 by restart"`,
      ),
    );
    assert.match(output, /~ workers: {\s+~ offering: "cks-2x4" => "cks-4x8"\s+~ size +: 3 => 2\s+}/);
    assert.match(output, /Safe\. [^]*The kubeconfig is known/);
    assert.doesNotMatch(output, /__|planDigest|"create the cluster|client-key-data/);

    await rig.sandbox.operator.stopVm(second.id);
    await rig.sandbox.operator.awaitState(rig.cluster.id, "Alert");
    let since = rig.now;
    assert.match((await rig.project.run([...UP, "--plan", saved], PLANS)).output, /violates plan/);
    assertOnlyReads(rig.sandbox.history, since);

    const { steps } = JSON.parse(
      (await rig.project.succeed(["preview", "--json", "--save-plan", saved], PLANS)).stdout,
    );
    const { detailedDiff, newState } = steps.find(({ op }) => op === "update");
    assert.deepEqual(Object.keys(detailedDiff), ["plan", "workers.offering", "workers.size"]);
    assert.match(newState.inputs.plan["step 1"], new RegExp(`^remove ${second.name}`));
    since = rig.now;
    const up = await rig.project.succeed([...UP, "--plan", saved], PLANS);
    assert.match(up.output, /cks:index:Cluster prod updating .*\[2\/\d\] resize/);
    assertInvariants(rig.sandbox.history, { since, finished: true });
    await rig.readOnly("preview", "--refresh", "--expect-no-changes");
    assert.doesNotMatch(JSON.stringify(await rig.project.export()), /client-key-data/);
  });

  it("hands the stack to the dynamic provider and takes it back, and never by a replacement", async () => {
    const { kubeconfig } = await rig.project.outputs();
    rig.project.writeProgram(program(declare(RESIZED)));
    await rig.readOnly(...UP);

    const since = rig.now;
    write(declare(RESIZED, `{ provider: new cks.Provider("explicit", {}) }`));
    const { output } = await rig.project.run(UP);
    const minor = Number((await rig.project.succeed(["version"])).stdout.split(".")[1]);
    // From 3.151, the engine asks the provider.
    if (minor < 151) {
      assert.match(output, /Pulumi would replace this resource.*\[replaces-cluster\]/);
      write(declare(RESIZED));
      await rig.project.succeed(UP);
    } else assert.match(output, /cks:index:Cluster prod updated/);
    assertOnlyReads(rig.sandbox.history, since);
    assert.deepEqual(await rig.project.outputs(), { kubeconfig });
  });

  it("imports a cluster and a pool with reads alone, and claims the cluster in the next run", async () => {
    await rig.project.succeed(["destroy", "--yes", "--skip-preview"]);
    assert.deepEqual(rig.sandbox.operator.clusters(), []);
    const { id } = await rig.sandbox.operator.seedCluster({ name: "legacy", workers: 2, owner: "team-a" });
    await rig.readOnly(
      "import",
      "--yes",
      "--skip-preview",
      "--protect=false",
      "--generate-code=false",
      "cks:index:Cluster",
      "prod",
      id,
    );
    const { inputs } = (await rig.project.export()).deployment.resources.at(-1);
    const args = Object.fromEntries(Object.entries(inputs).filter(([key]) => !/^(__|plan$|workers$)/.test(key)));
    assert.equal(args.project, "team-a");

    write(`
      const prod = new cks.Cluster("prod", ${JSON.stringify({ ...args, deletionProtection: false })});
      new cks.NodePool("workers", { cluster: prod.id, project: "team-a", offering: "cks-2x4" }, { import: "${id}/worker" });`);
    const since = rig.now;
    const { output } = await rig.project.succeed(UP);
    assert.equal(stepCount(output), 0);
    assert.deepEqual(
      new Set(rig.events("call", since).flatMap(({ changing, name }) => (changing ? name : []))),
      new Set(["addAnnotation"]),
    );
    await rig.project.succeed(["destroy", "--yes", "--skip-preview"]);
    assert.deepEqual(rig.sandbox.operator.clusters(), []);
  });
});
