import assert from "node:assert/strict";
import { QUICK, succeeded, World } from "../support/scenario";

const NO_KEY = { env: { CKS_SSH_PRIVATE_KEY: undefined } };
const BIGGER = { offering: "cks-4x8" };

describe("etcd's health check without an SSH key", () => {
  let world: World;
  let declare: Awaited<ReturnType<World["adopt"]>>;
  const open = async (shape = {}) => {
    world = await World.withCluster(QUICK, { controlNodes: 3, etcdNodes: 3, workers: 2, ...shape });
    declare = await world.adopt();
  };
  const warningOf = async (args: object, options: object = NO_KEY) =>
    /warning: .*\[etcd-unchecked\]/.exec(succeeded(await world.stack.preview(declare(args), options)).text)?.[0];

  it("is said to be skipped when control nodes are resized", async () => {
    await open();
    const warning = await warningOf({ controlPlane: BIGGER });
    assert.match(warning, new RegExp(`${world.cluster.controls[0].name}.*no SSH key is set.*Give the private key`));
    assert.equal(await warningOf({ controlPlane: BIGGER }, {}), undefined);
  });

  it("is said to be skipped when an etcd node is repaired, with advice that fits a cluster without a key pair", async () => {
    await open({ keyPair: null });
    await world.stop(world.cluster.etcd[1]);
    assert.match(await warningOf({}), new RegExp(`${world.cluster.etcd[1].name}.*no key pair.*Check etcd yourself`));
  });

  it("is not mentioned where no step would have made it", async () => {
    await open();
    assert.equal(await warningOf({ workers: { ...BIGGER, size: 2 } }), undefined);
    await world.stop(world.cluster.controls[1]);
    assert.equal(await warningOf({}), undefined);
    await open({ etcdNodes: 0 });
    assert.equal(await warningOf({ controlPlane: BIGGER }), undefined);
  });
});
