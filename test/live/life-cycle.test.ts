import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { program } from "../support/end-to-end";
import { PulumiProject } from "../support/pulumi";
import { readTarget, type Target } from "./target";
import { Witness } from "./witness";

const DESTROY = ["destroy", "--yes", "--skip-preview"];

describe("a cluster on the named CloudStack", function () {
  // Every wait of the provider has a deadline, and one of mocha's would abandon a running job.
  this.timeout(0);
  this.bail(true);
  const name = `cks-live-${randomBytes(4).toString("hex")}`;
  let target: Target, witness: Witness, project: PulumiProject;
  let interrupted = false;

  before(async () => {
    target = readTarget(process.env);
    // The witness runs in this process, and must take the same route as `pulumi`, which gets no proxy.
    for (const variable of Object.keys(process.env)) if (/_proxy$/i.test(variable)) delete process.env[variable];
    witness = await Witness.of(target, name);
    assert.equal(await witness.cluster(), undefined, `${name} exists already.`);
    project = await PulumiProject.create({ program: "", language: "commonjs", env: target.env });
    console.log(`    ${name} at ${target.env.CLOUDSTACK_API_URL}`);
    for (const signal of ["SIGINT", "SIGTERM"]) {
      process.on(signal, () => {
        if (!interrupted) console.log(`    Deleting ${name} once the running command has ended...`);
        interrupted = true;
      });
    }
  });

  beforeEach(() => assert.ok(!interrupted, "The run was interrupted."));

  after(async () => {
    if (!project) return;
    const { output } = await project.run(DESTROY);
    const left = await witness.cluster().catch((error) => error);
    assert.ok(!left, `${name} may be left: delete it in CloudStack. Its stack is kept in ${project.dir}.\n${output}`);
    await project.close();
  });

  /** Applies, checks the result, and gives the workers' ids. */
  async function converge(offering: string, size: number) {
    const pools = { controlPlane: { offering: target.offering }, workers: { offering, size } };
    const args = { name, ...target.placement, ...pools, deletionProtection: false };
    project.writeProgram(program(`new cks.Cluster("live", ${JSON.stringify(args)});`));
    await project.succeed(["up", "--yes"]);

    const { id: offeringId, cpus } = await witness.offering(offering);
    const workers = await witness.workers();
    assert.equal(workers.length, size);
    for (const worker of workers) {
      assert.deepEqual(worker, { id: worker.id, offeringId, state: "Running", ready: true, cordoned: false, cpus });
    }
    assert.equal((await witness.cluster()).state, "Running");
    await project.succeed(["preview", "--expect-no-changes"]);
    return workers.map(({ id }) => id).sort();
  }

  let original: string[];

  it("is created with two workers", async () => {
    original = await converge(target.offering, 2);
    const [small, big] = [await witness.offering(target.offering), await witness.offering(target.biggerOffering)];
    assert.ok(big?.cpus > small.cpus, "CKS_LIVE_BIGGER_OFFERING must name an offering with more CPUs.");
  });

  it("resizes those workers in place", async () => {
    assert.deepEqual(await converge(target.biggerOffering, 2), original);
  });

  it("grows by one, on the new offering", () => converge(target.biggerOffering, 3));

  it("shrinks by its newest worker", async () => {
    assert.deepEqual(await converge(target.biggerOffering, 2), original);
  });

  it("is destroyed", async () => {
    await project.succeed(DESTROY);
    assert.equal(await witness.cluster(), undefined);
  });
});
