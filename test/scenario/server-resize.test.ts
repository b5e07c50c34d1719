import assert from "node:assert/strict";
import { World } from "../support/scenario";

describe("guest work beside the server's own live resize", () => {
  let world: World;
  beforeEach(async () => (world = await World.withCluster({ release: "next", liveScaling: true })));
  const pool = (method) => world.pool({ offering: "cks-4x8", size: 3, rollout: { method } });

  it("advises a method that is then accepted, when the server's resize fails", async () => {
    world.nodes.delayMemoryBlocks(world.cluster.workers[0].id, 6 * 3600_000);
    const error = await world.failure(pool("server"), { allowOutage: true });
    await world.wait(6 * 3600);
    const { refused, text } = await world.stack.preview(pool(/rollout.method "(\w+)"/.exec(error)[1]));
    assert.ok(!refused, `${error}\n${text}`);
  });

  it("does not resize a Node that the server marked after the plan was made", async () => {
    const { id, nodeName } = world.cluster.workers[1];
    const annotations = { "cloudstack.apache.org/cks-live-resize-pending": world.id };
    await world.stack.up(pool("live"), {
      async onChange({ name, go }) {
        if (name === "restartKubelet")
          await world.nodes.request("PATCH", `/api/v1/nodes/${nodeName}`, { metadata: { annotations } });
        return go();
      },
    });
    assert.equal(world.operator.vm(id).offering, "cks-2x4");
  });
});
