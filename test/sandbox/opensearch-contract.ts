/** What the simulated OpenSearch and the real one must agree on. It needs three nodes, data-0 to data-2. */
import assert from "node:assert/strict";
import { EXCLUDED } from "../../sandbox/opensearch";

export interface Subject {
  /** Resolves with the body of a 200. */
  call(method: string, path: string, body?: object);
  pause(): Promise<void>;
}

export const INDEX = { settings: { number_of_shards: 6, number_of_replicas: 0 } };
const THROTTLE = "indices.recovery.max_bytes_per_sec";

/** For a cluster that has the index `books`, made from INDEX. */
export function openSearchContract(subject: Subject): void {
  const put = (body: object) => subject.call("PUT", "/_cluster/settings", body);
  const shards = () => subject.call("GET", "/_cat/shards?format=json&h=index,shard,prirep,state,node");
  const awaitShards = async (holds) => {
    for (let round = 0; ; round++) {
      const rows = await shards();
      if (holds(rows)) return rows;
      assert.ok(round < 600, JSON.stringify(rows));
      await subject.pause();
    }
  };
  const evenlyOn =
    (...names: string[]) =>
    (rows) =>
      names.every((name) => rows.filter(({ node }) => node === name).length === 6 / names.length);

  afterEach(async () => {
    await put({ persistent: { [EXCLUDED]: null }, transient: { [EXCLUDED]: null, [THROTTLE]: null } });
    await awaitShards(evenlyOn("data-0", "data-1", "data-2"));
  });

  it("lists its nodes with their roles, and its shards", async () => {
    const nodes = await subject.call("GET", "/_cat/nodes?format=json&h=name,node.role");
    assert.deepEqual(
      nodes.sort((a, b) => a.name.localeCompare(b.name)),
      [0, 1, 2].map((ordinal) => ({ name: `data-${ordinal}`, "node.role": "dimr" })),
    );
    const { node, ...first } = (await shards()).find(({ shard }) => shard === "0");
    assert.deepEqual(first, { index: "books", shard: "0", prirep: "p", state: "STARTED" });
    assert.match(node, /^data-\d$/);
    assert.equal((await subject.call("GET", "/_cluster/health")).status, "green");
  });

  it("gives settings nested or flat, and drops one that is set to null", async () => {
    assert.equal((await put({ transient: { [EXCLUDED]: "a, b" } })).acknowledged, true);
    const flat = () => subject.call("GET", "/_cluster/settings?flat_settings=true");
    assert.deepEqual(await flat(), { persistent: {}, transient: { [EXCLUDED]: "a, b" } });
    const { transient } = await subject.call("GET", "/_cluster/settings");
    assert.deepEqual(transient, { cluster: { routing: { allocation: { exclude: { _name: "a, b" } } } } });
    await put({ transient: { [EXCLUDED]: null } });
    assert.deepEqual(await flat(), { persistent: {}, transient: {} });
  });

  it("moves shards off an excluded node, naming both ends meanwhile", async () => {
    await put({ transient: { [EXCLUDED]: "data-1", [THROTTLE]: "10kb" } });
    const isMoving = ({ state }) => state === "RELOCATING";
    const moving = (await awaitShards((rows) => rows.some(isMoving))).find(isMoving);
    assert.match(moving.node, /^data-1 -> [\d.]+ [\w-]{22} data-[02]$/);
    await put({ transient: { [THROTTLE]: null } });
    await awaitShards(evenlyOn("data-0", "data-2"));
  });

  it("lets a transient list hide the persistent one", async () => {
    await put({ persistent: { [EXCLUDED]: "data-0" }, transient: { [EXCLUDED]: "data-2" } });
    await awaitShards(evenlyOn("data-0", "data-1"));
  });

  it("keeps a shard that has nowhere to go, and explains why", async () => {
    await put({ transient: { [EXCLUDED]: "data-0,data-1,data-2" } });
    const { node } = (await shards()).find(({ shard }) => shard === "0");
    const question = { index: "books", shard: 0, primary: true, current_node: node };
    const reply = await subject.call("POST", "/_cluster/allocation/explain", question);
    assert.match(reply.move_explanation, /^cannot move shard to another node, even though it is not allowed to remain/);
    assert.equal(reply.node_allocation_decisions.length, 2);
    const [{ node_name, deciders }] = reply.node_allocation_decisions;
    assert.notEqual(node_name, node);
    assert.deepEqual([deciders[0].decider, deciders[0].decision], ["filter", "NO"]);
    assert.match(deciders[0].explanation, /^node matches cluster setting \[cluster.routing.allocation.exclude\]/);
  });
}
