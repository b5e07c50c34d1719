import assert from "node:assert/strict";
import { servedSandbox } from "../../sandbox";
import { SimulatedOpenSearch } from "../../sandbox/opensearch";
import { serve } from "../../sandbox/wire-server";
import { E2E_TIMEOUT } from "../support/end-to-end";
import { PulumiProject } from "../support/pulumi";

const PASSWORD = "correct-horse-battery";

describe("the OpenSearch example", function () {
  this.timeout(E2E_TIMEOUT);
  let sandbox, search, server, project;
  after(async () => {
    search?.stop();
    for (const part of [project, server, sandbox]) await part?.close();
  });

  it("shrinks the pool, and no shard is ever out of service", async () => {
    sandbox = await servedSandbox();
    const { id } = await sandbox.operator.seedCluster({ workers: 3 });
    await sandbox.nodes.cluster(id).addStatefulSet({ name: "opensearch", namespace: "search", replicas: 3 });
    const source = { sandbox, clock: sandbox.clock, clusterId: id, namespace: "search" };
    search = await SimulatedOpenSearch.start({ ...source, moveMs: 1000, login: `admin:${PASSWORD}` });
    search.state.addIndex("books", 6, 0);
    server = await serve((request) => search.handle(request));

    project = await PulumiProject.create({ example: "opensearch", env: sandbox.env });
    const plain = [`cluster=${id}`, `url=${server.url}`, "size=2"].flatMap((pair) => ["--plaintext", pair]);
    await project.succeed(["config", "set-all", ...plain, "--secret", `password=${PASSWORD}`]);
    const { output } = await project.succeed(["up", "--yes"]);

    assert.match(output, /Evacuate: .*app=opensearch in search/);
    assert.deepEqual(await project.outputs(), { readyWorkers: 2, status: "converged" });
    assert.deepEqual([[...search.state.everLost], search.state.excluded], [[], []]);
    assert.ok(!(output + JSON.stringify(await project.export())).includes(PASSWORD));
  });
});
