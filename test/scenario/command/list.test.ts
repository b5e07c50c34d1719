import assert from "node:assert/strict";
import { readOnly } from "../../../provider/cli/read-only";
import { QUICK, World } from "../../support/scenario";
import { cks } from "../../support/scenario/command";
import { ProviderProcess } from "../../support/scenario/process";
import { useScratchFolder } from "../../unit/io/scratch-folder";

const ESCAPE = "\u001b";

describe("pulumi-cks list", () => {
  it("shows the clusters of every project, and says of each offering and version whether CKS can use it", async () => {
    const world = await World.withCluster(QUICK);
    await world.operator.seedCluster({ name: "batch", owner: "team-a", workers: 1 });
    world.operator.stock.addOffering({ name: "tiny", cpus: 1, memoryMb: 512 });
    const { code, stdout, text } = await cks(world, "list");
    assert.equal(code, 0);
    assert.match(stdout, /^batch +Running +1\.33\.1 +1 +1 +zone-1 +team-a\nprod +Running +1\.33\.1 +1 +3 +zone-1$/m);
    assert.match(text, /tiny 1 0.5 GiB yes no: tiny has 1 vCPUs and 512 MB, below CKS's minimum/);
    assert.match(text, /cks-4x8 4 8 GiB yes yes .* 1\.34\.3 v1\.34\.3 2 vCPUs, 2 GiB yes/);
    const { json } = await cks(world, "list clusters --project team-a --json");
    assert.deepEqual(
      [Object.keys(json).sort(), json.clusters.map(({ name }) => name)],
      [["clusters", "findings"], ["batch"]],
    );
  });

  it("says so when there is no cluster", async () => {
    assert.equal((await cks(new World(QUICK), "list clusters")).stdout, "These keys can see no clusters.\n");
  });
});

describe("pulumi-cks", () => {
  const scratch = useScratchFolder();

  it("keeps names from the cloud as text, within 100 columns, and has colour only on a terminal", async () => {
    const world = await World.withCluster(QUICK, { name: "a-very-long-name-".repeat(3) + "end" });
    world.operator.stock.addOffering({ name: `${ESCAPE}[2J\nforged\u202e\u009b${"wide".repeat(40)}` });
    for (const command of ["list", `status ${world.id}`, `doctor ${world.id}`, "--help", "doctor --help"]) {
      const { stdout } = await cks(world, command);
      assert.doesNotMatch(stdout.replaceAll("\n", ""), /[\p{Cc}\p{Bidi_Control}]/u);
      assert.deepEqual(
        stdout.split("\n").filter((line) => line.length > 100),
        [],
      );
    }
    assert.ok((await cks(world, `status ${world.id}`)).stdout.includes(`\n${world.cluster.controls[0].name}\n`));
    const { stdout, json } = await cks(world, "list offerings --json");
    assert.doesNotMatch(stdout.replaceAll("\n", ""), /[\p{Cc}\p{Bidi_Control}]/u);
    assert.ok(json.offerings.some(({ name }) => name.includes("forged\u202e")));
    assert.ok((await cks(world, "list clusters", { isTTY: true })).stdout.includes(`${ESCAPE}[32mRunning`));
  });

  it("takes a profile, and names the option where that fails", async () => {
    const world = await World.withCluster(QUICK);
    const { apiKey, secretKey } = world.operator.keys();
    const ini = `[lab]\nendpoint = ${world.sandbox.env.CLOUDSTACK_API_URL}\nkey = ${apiKey}\nsecret = ${secretKey}\n`;
    const env = { CLOUDSTACK_CONFIG: scratch.write("cloudstack.ini", ini), CLOUDSTACK_API_KEY: "wrong" };
    assert.match((await cks(world, "list clusters --profile lab", { env })).stdout, /^prod /m);
    const { code, json } = await cks(world, "list --profile other --json", { env });
    assert.equal(code, 2);
    assert.match(json.error.message, /No CloudStack profile is named "other".*Choose one with --profile/);
  });

  it("exits with 2 for a mistyped command or a cluster that is not there, and with 0 for help", async () => {
    const world = await World.withCluster(QUICK);
    const results = [];
    for (const command of ["stats prod", "list nodes", "status", "status nope", "adopt --help"])
      results.push(await cks(world, command));
    assert.deepEqual(
      results.map(({ code }) => code),
      [2, 2, 2, 2, 0],
    );
    assert.match(results[3].text, /no cluster with the id or name "nope".* \(prod\)/);
    assert.match(results[4].stdout, /Examples:\n {2}pulumi-cks adopt prod > index.ts/);
  });

  it("has no way to make a changing call", async () => {
    const world = await World.withCluster(QUICK);
    const calls: string[] = [];
    const note = async (what: string) => void calls.push(what);
    const guest = { bringOnline: () => note("online"), restartKubelet: () => note("kubelet") };
    const runtime = readOnly({
      ...new ProviderProcess(world, {}).runtime,
      send: ({ method }) => note(method) as never,
      openGuest: async () => guest as never,
      runCommand: () => note("hook") as never,
    });
    const send = (method: string, body?: string) =>
      runtime.send({ url: "https://cloud.invalid", method, headers: {}, body });
    const shell = await runtime.openGuest({} as never);
    const attempts = [
      ...["command=stopVirtualMachine", "command=toString", "{}"].map((body) => () => send("POST", body)),
      ...["PATCH", "DELETE", "PUT"].map((method) => () => send(method, "command=listZones")),
      ...[
        () => shell.bringOnline(),
        () => shell.restartKubelet([]),
        () => runtime.runCommand(["true"], {}, 1 as never),
      ],
    ];
    for (const attempt of attempts) await assert.rejects(attempt, /pulumi-cks only reads/);
    await Promise.all([send("GET"), send("POST", "command=listZones")]);
    assert.deepEqual([calls, await runtime.engine.isAlive()], [["GET", "POST"], false]);
  });
});
