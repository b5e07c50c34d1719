import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { servedSandbox } from "../../sandbox";

const HOW_TO_GET_IT = "This test needs the `cs` client. On Debian or Ubuntu: apt-get install cs";

describe("the sandbox, as Debian's cs client sees it", () => {
  let sandbox;
  before(async () => (sandbox = await servedSandbox()));
  after(() => sandbox.close());

  async function cs(command, parameters = {}, settings = {}) {
    const env = {
      PATH: process.env.PATH,
      CLOUDSTACK_ENDPOINT: sandbox.env.CLOUDSTACK_API_URL,
      CLOUDSTACK_KEY: sandbox.env.CLOUDSTACK_API_KEY,
      CLOUDSTACK_SECRET: sandbox.env.CLOUDSTACK_SECRET_KEY,
      ...settings,
    };
    const args = [command, ...Object.entries(parameters).map(([name, value]) => `${name}=${value}`)];
    try {
      // Debian installs the program under this name.
      return JSON.parse((await promisify(execFile)("cloudstack", args, { env })).stdout);
    } catch (error) {
      throw new Error(error.code === "ENOENT" ? HOW_TO_GET_IT : `${error.message}${error.stdout}`, { cause: error });
    }
  }

  it("creates, lists and scales a cluster", async () => {
    const [zone] = (await cs("listZones", { name: "zone-1" })).zone;
    const [version] = (await cs("listKubernetesSupportedVersions", { keyword: "1.33" })).kubernetessupportedversion;
    const [offering] = (await cs("listServiceOfferings", { name: "cks-2x4" })).serviceoffering;
    const description = "made by cs (a*b & c+d, é)";
    const ids = { zoneid: zone.id, kubernetesversionid: version.id, serviceofferingid: offering.id };
    const { id } = (await cs("createKubernetesCluster", { name: "web", description, size: 1, ...ids }))
      .kubernetescluster;

    const [listed] = (await cs("listKubernetesClusters", { name: "web" })).kubernetescluster;
    assert.deepEqual([listed.id, listed.state, listed.description], [id, "Running", description]);

    const scaled = await cs("scaleKubernetesCluster", { id, size: 2 }, { CLOUDSTACK_METHOD: "post" });
    assert.deepEqual([scaled.kubernetescluster.size, scaled.kubernetescluster.virtualmachines.length], [2, 3]);
    assert.equal((await sandbox.nodes.cluster(id).nodes()).filter((node) => node.ready).length, 3);
  });

  it("is refused with a wrong secret", async () => {
    await assert.rejects(cs("listZones", {}, { CLOUDSTACK_SECRET: "wrong" }), /unable to verify user credentials/);
  });
});
