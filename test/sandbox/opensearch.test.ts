import assert from "node:assert/strict";
import { openSearchContract } from "./opensearch-contract";
import { searchWorld } from "./opensearch-world";

describe("the simulated OpenSearch", () => {
  let rig: Awaited<ReturnType<typeof searchWorld>>;
  const send = (method: string, path: string, body?: object) =>
    rig.search.handle({
      ...{ method, path, body: body ? JSON.stringify(body) : "" },
      headers: { "content-type": "application/json" },
    });

  describe("as the real one", () => {
    before(async () => (rig = await searchWorld()));
    openSearchContract({
      async call(method, path, body) {
        const response = await send(method, path, body);
        assert.equal(response.status, 200, response.body);
        return JSON.parse(response.body);
      },
      pause: () => rig.world.wait(1),
    });
  });

  it("is red while a shard's only holder is off, and has the shard again when it is back", async () => {
    rig = await searchWorld();
    const [worker] = rig.world.cluster.workers;
    await rig.world.stop(worker);
    assert.deepEqual([rig.state.health, rig.state.everLost.size], ["red", 2]);
    await rig.world.operator.call("startVirtualMachine", { id: worker.id });
    await rig.world.wait(60);
    assert.equal(rig.state.health, "green");
  });

  it("does not bring shards along when their pod moves to another machine", async () => {
    rig = await searchWorld({ workers: 4 });
    const { machine } = rig.state.nodes.find(({ name }) => name === "data-0");
    await rig.world.nodes.cordon(machine);
    await rig.world.nodes.request("DELETE", "/api/v1/namespaces/search/pods/data-0");
    await rig.world.wait(60);
    assert.deepEqual([rig.state.nodes.length, rig.state.health], [3, "red"]);
  });

  it("promotes a replica and builds another", async () => {
    rig = await searchWorld({ replicas: 1 });
    await rig.world.stop(rig.world.cluster.workers[0]);
    assert.deepEqual([rig.state.nodes.length, rig.state.health, rig.state.everLost.size], [2, "green", 0]);
  });

  it("answers 503 without a quorum", async () => {
    rig = await searchWorld();
    await rig.world.stop(...rig.world.cluster.workers.slice(1));
    assert.equal((await send("GET", "/_cat/shards?format=json")).status, 503);
  });
});
