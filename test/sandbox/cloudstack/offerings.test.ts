import assert from "node:assert/strict";
import { RELEASES } from "../../../sandbox";
import { MINUTE, withCluster } from "./client";

const [SMALL, LARGE] = ["cks-2x4", "cks-4x8"];
const KVM_GUARD = /running VMs on hypervisor KVM is not supported/;
const PENDING = "cloudstack.apache.org/cks-live-resize-pending";

const nodeOf = async (kubernetes, vm) => (await kubernetes.nodes()).find((node) => node.name === vm.nodeName);

describe("sandbox: scaling one VM", () => {
  const scaling = ({ control, offering }, name) => ({ id: control.id, serviceofferingid: offering(name) });

  for (const [options, text] of [
    [{ release: "4.22", liveScaling: true }, /current service offering is a "Fixed Offering"/],
    [{ release: "4.23" }, /is disabled for this zone/],
    [{ release: "4.19", hypervisor: "VMware" }, /is disabled for this zone/],
  ]) {
    it(`refuses a running one with ${JSON.stringify(options)}`, async () => {
      const world = await withCluster(options);
      await world.refused("scaleVirtualMachine", scaling(world, LARGE), text);
    });
  }

  it("refuses a VM that was made before the zone allowed it", async () => {
    const world = await withCluster({ release: "4.23" });
    world.operator.configure({ liveScaling: true });
    await world.refused("scaleVirtualMachine", scaling(world, LARGE), /does not have tools to support dynamic scaling/);
  });

  it("only grows a running one, behind the back of its kubelet and its cluster", async () => {
    const world = await withCluster({ release: "4.23", liveScaling: true });
    world.operator.stock.addOffering({ name: "slow", cpus: 8, memoryMb: 16384, mhz: 1000 });
    await world.ok("scaleVirtualMachine", scaling(world, LARGE));
    await world.refused("scaleVirtualMachine", scaling(world, LARGE), /already has the requested service offering/);
    await world.refused("scaleVirtualMachine", scaling(world, SMALL), /Scaling down is not supported/);
    await world.refused("scaleVirtualMachine", scaling(world, "slow"), /Scaling down is not supported/);
    assert.equal((await nodeOf(world.kubernetes, world.control)).cpus, 2);
    assert.equal(world.view().offering, SMALL);
  });

  it("holds a stopped one to the quota and to its kind of storage", async () => {
    const world = await withCluster();
    world.operator.stock.addOffering({ name: "local", storage: "local" });
    world.operator.faults.setQuota({ cpus: 7 });
    await world.operator.stopVm(world.control.id);
    await world.refused("scaleVirtualMachine", scaling(world, LARGE), /Maximum amount of resources of Type = 'cpu'/);
    await world.refused("scaleVirtualMachine", scaling(world, "local"), /target offering use local storage but/);
  });
});

describe("sandbox: asking a cluster for the offering that its VMs were moved to", () => {
  for (const [options, mode, error, state, recorded] of [
    [{ release: "4.19" }, "plain", KVM_GUARD, "Running", {}],
    [{ release: "4.20", hypervisor: "VMware" }, "plain", /Not upgrading vm/, "Alert", {}],
    [{ release: "4.22" }, "by role", undefined, "Running", {}],
    [{ release: "4.22" }, "plain", KVM_GUARD, "Running", {}],
    [{ release: "4.23" }, "plain", undefined, "Running", { etcd: LARGE }],
    [{ release: "next" }, "by role", undefined, "Running", { control: LARGE, worker: LARGE }],
  ]) {
    it(`${error ? "fails" : "succeeds"} when ${mode} with ${JSON.stringify(options)}`, async () => {
      const { moveVms, view, scale, scaleFails, byRole, offering, history } = await withCluster(options);
      await moveVms(view().members, LARGE);
      const from = history.events.length;
      const request =
        mode === "plain" ? { serviceofferingid: offering(LARGE) } : byRole({ control: LARGE, worker: LARGE });
      await (error ? scaleFails(request, error) : scale(request));
      const alerted = history.events.slice(from).some((event) => event.kind === "cluster" && event.state === "Alert");
      assert.deepEqual(
        [alerted ? "Alert" : view().state, view().offering, view().roleOfferings],
        [state, SMALL, recorded],
      );
    });
  }
});

describe("sandbox: a cluster whose workers are off the cluster-wide offering", () => {
  async function drifted(release) {
    const world = await withCluster({ release });
    await world.moveVms(world.workers, LARGE);
    return world;
  }

  it("grows on the old offering before 4.21", async () => {
    const { scale, offerings } = await drifted("4.20");
    await scale({ size: 3 });
    assert.deepEqual(offerings(), [SMALL, LARGE, LARGE, SMALL]);
  });

  it("fails a plain growth before adding, and a plain shrink after removing", async () => {
    const { scaleFails, view } = await drifted("4.22");
    await scaleFails({ size: 3 }, KVM_GUARD);
    assert.deepEqual([view().state, view().workers.length], ["Running", 2]);
    await scaleFails({ size: 1 }, KVM_GUARD);
    assert.deepEqual([view().state, view().workers.length, view().size], ["Alert", 1, 1]);
  });

  it("records a worker entry with a size change, too late for the node that it adds", async () => {
    const { scale, scaleFails, byRole, view, offerings, workers } = await drifted("4.22");
    await scale({ size: 3, ...byRole({ worker: LARGE }) });
    assert.deepEqual([offerings(), view().roleOfferings], [[SMALL, LARGE, LARGE, SMALL], { worker: LARGE }]);
    await scaleFails({ nodeids: workers[0].id, ...byRole({ worker: LARGE }) }, /nodeids can not be passed along/);
    await scale({ nodeids: workers[0].id, ...byRole({ control: SMALL }) });
    await scaleFails(byRole({ worker: SMALL }), /cannot be scaled down for service offering/);
  });

  it("is moved back in silence by a plain call while it is stopped", async () => {
    const { ok, scale, id, offerings } = await drifted("4.22");
    await ok("stopKubernetesCluster", { id });
    await scale({ autoscalingenabled: false });
    assert.deepEqual(offerings(), [SMALL, SMALL, SMALL]);
  });
});

describe("sandbox: CKS changing an offering itself", () => {
  for (const release of RELEASES) {
    it(`downsizes a stopped cluster on ${release}`, async () => {
      const { ok, scale, id, offering, offerings, view } = await withCluster({ release }, { offering: LARGE });
      await ok("stopKubernetesCluster", { id });
      await scale({ serviceofferingid: offering(SMALL) });
      assert.deepEqual([view().state, view().offering, offerings()], ["Stopped", SMALL, [SMALL, SMALL, SMALL]]);
    });
  }

  it("takes a half-done resize for a finished one, since it looks only at the first VM", async () => {
    const world = await withCluster({ release: "4.23", liveScaling: true });
    const { operator, byRole, workers, id } = world;
    const mend = operator.faults.failLiveScale(workers[1].id);
    await world.scaleFails(byRole({ worker: LARGE }), /unable to scale cluster VM .* due to Failed to scale the VM/);
    mend();
    await operator.awaitState(id, "Running");
    await world.scale(byRole({ worker: LARGE }));
    assert.deepEqual([world.offerings(), world.view().roleOfferings], [[SMALL, LARGE, SMALL], {}]);
  });

  it("stays in Scaling after an unhandled error, until the cluster is started", async () => {
    const world = await withCluster({ release: "4.19", hypervisor: "VMware", liveScaling: true });
    world.operator.faults.failLiveScale(world.control.id, "unhandled");
    await world.scaleFails({ serviceofferingid: world.offering(LARGE) }, /^Unhandled exception$/);
    await world.clock.advance(30 * MINUTE);
    await world.scaleFails({ size: 3 }, /is in Scaling state and can not be scaled/);
    await world.ok("startKubernetesCluster", { id: world.id });
    assert.equal(world.view().state, "Running");
  });

  it("leaves kubelets stale on 4.23", async () => {
    const { scale, byRole, kubernetes, workers } = await withCluster({ release: "4.23", liveScaling: true });
    await scale(byRole({ worker: LARGE }));
    assert.equal((await nodeOf(kubernetes, workers[0])).cpus, 2);
  });

  it("brings them up to date on next, and keeps a cordon that it did not set", async () => {
    const { scale, byRole, kubernetes, workers } = await withCluster({ release: "next", liveScaling: true });
    await kubernetes.cordon(workers[1].id);
    await scale(byRole({ worker: LARGE }));
    for (const [index, vm] of workers.entries()) {
      const { cpus, cordoned, annotations } = await nodeOf(kubernetes, vm);
      assert.deepEqual([cpus, cordoned, annotations[PENDING]], [4, index === 1, undefined]);
    }
  });

  it("leaves its pending mark on next when a resize fails, and lifts its cordon", async () => {
    const world = await withCluster({ release: "next", liveScaling: true });
    world.operator.faults.failLiveScale(world.workers[0].id);
    await world.scaleFails(world.byRole({ worker: LARGE }), /Failed to scale the VM/);
    const { cordoned, annotations } = await nodeOf(world.kubernetes, world.workers[0]);
    assert.deepEqual([cordoned, annotations[PENDING]], [false, world.id]);
  });

  it("does nothing and succeeds on a server that returns at the first unchanged type", async () => {
    const { scale, byRole, workers, view } = await withCluster({ traits: { returnsAtFirstUnchangedType: true } });
    await scale({ nodeids: workers[0].id, ...byRole({ control: SMALL }) });
    assert.equal(view().workers.length, 2);
  });
});
