/** The real `pulumi preview` of a pool change, against that of a dynamic resource that does nothing. */
import { readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { servedSandbox, type ServedSandbox } from "../sandbox";
import { program, stepCount } from "../test/support/end-to-end";
import { pluginProgram } from "../test/support/plugin-program";
import { PulumiProject } from "../test/support/pulumi";
import { median } from "./median";

const ROUNDS = 7;
/** Any plan that could pass ten nodes also reads the size limit. With nine workers, both layouts could. */
const POOLED_WORKERS = 9;

const idle = (value: number): string =>
  `const pulumi = require("@pulumi/pulumi");
   new pulumi.dynamic.Resource({ create: async (inputs) => ({ id: "idle", outs: inputs }) }, "idle", { value: ${value} });`;

const pool = (id: string, offering: string, throughPlugin = false): string =>
  (throughPlugin ? pluginProgram : program)(`
    const cluster = new cks.Cluster("prod", { adopt: "${id}", zone: "zone-1", kubernetesVersion: "1.33.1", controlPlane: { offering: "cks-2x4" } });
    new cks.NodePool("workers", { cluster: ${throughPlugin ? "cluster.id" : "cluster"}, offering: "${offering}" });`);

async function deployed(
  before: string,
  after: string,
  env = {},
  language: "commonjs" | "typescript" = "commonjs",
): Promise<PulumiProject> {
  const project = await PulumiProject.create({ program: before, language, env });
  await project.succeed(["up", "--yes", "--skip-preview"]);
  project.writeProgram(after);
  return project;
}

async function timed(project: PulumiProject): Promise<number> {
  const began = performance.now();
  await project.succeed(["preview"]);
  return performance.now() - began;
}

async function timeRatio(project: PulumiProject, baseline: PulumiProject): Promise<number> {
  const [ours, theirs]: [number[], number[]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    theirs.push(await timed(baseline));
    ours.push(await timed(project));
  }
  return median(ours) / median(theirs);
}

async function seed(sandbox: ServedSandbox, workers: number, name?: string): Promise<string> {
  const { id } = await sandbox.operator.seedCluster({ workers, ...(name && { name }) });
  const requests = { cpu: "50m", memory: "64Mi" };
  await sandbox.nodes
    .cluster(id)
    .addDeployment({ name: "web", replicas: 10 * workers, requests, budget: { maxUnavailable: "10%" } });
  return id;
}

async function peakMemory(project: PulumiProject): Promise<number> {
  const file = path.join(project.dir, "peak");
  await project.succeed(["preview"], {
    BENCH_PEAK_FILE: file,
    NODE_OPTIONS: `--require ${JSON.stringify(path.join(__dirname, "peak-memory.cjs"))}`,
  });
  const peak = Math.max(...readFileSync(file, "utf8").split("\n").map(Number));
  rmSync(file);
  return peak;
}

async function countCalls(sandbox: ServedSandbox, project: PulumiProject, steps: number): Promise<number> {
  const since = sandbox.history.events.length;
  const { output } = await project.succeed(["preview"]);
  if (stepCount(output) !== steps) throw new Error(`The preview does not list ${steps} steps:\n${output}`);
  return sandbox.history.events.slice(since).filter((event) => event.kind === "call" && event.api === "cloudstack")
    .length;
}

/** A resize of the same workers in one Cluster: one in each named pool, and the rest in the base pool. */
async function callsWithPools(names: string[]): Promise<number> {
  const cluster = (offering: string): string => {
    const args = {
      ...{ zone: "zone-1", kubernetesVersion: "1.33.1", controlPlane: { offering: "cks-2x4" } },
      workers: { offering, size: POOLED_WORKERS - names.length },
      pools: Object.fromEntries(names.map((name) => [name, { offering, size: 1 }])),
    };
    return program(`new cks.Cluster("prod", ${JSON.stringify(args)});`);
  };
  const sandbox = await servedSandbox({ kubernetes: "memory" });
  let project: PulumiProject | undefined;
  try {
    project = await deployed(cluster("cks-2x4"), cluster("cks-4x8"), sandbox.env);
    return await countCalls(sandbox, project, POOLED_WORKERS);
  } finally {
    await project?.close();
    await sandbox.close();
  }
}

export async function measurePools(): Promise<Record<string, number>> {
  const [one, five] = [await callsWithPools([]), await callsWithPools(["a", "b", "c", "d"])];
  if (five > one) throw new Error(`A preview makes ${five} calls with five worker pools, and only ${one} with one.`);
  return { previewCallsOnePool: one, previewCallsFivePools: five };
}

async function measureAt(
  workers: number,
  baseline: PulumiProject,
): Promise<Record<"calls" | "ratio" | "memoryRatio", number>> {
  const sandbox = await servedSandbox({ kubernetes: "memory" });
  let project: PulumiProject | undefined;
  try {
    const id = await seed(sandbox, workers);
    project = await deployed(pool(id, "cks-2x4"), pool(id, "cks-4x8"), sandbox.env);

    const calls = await countCalls(sandbox, project, workers);

    return {
      calls,
      ratio: await timeRatio(project, baseline),
      memoryRatio: (await peakMemory(project)) / (await peakMemory(baseline)),
    };
  } finally {
    await project?.close();
    await sandbox.close();
  }
}

export async function measurePreviews(): Promise<Record<string, number>> {
  const baseline = await deployed(idle(1), idle(2));
  try {
    const [small, large] = [await measureAt(10, baseline), await measureAt(500, baseline)];
    return {
      previewRatio10: small.ratio,
      previewRatio500: large.ratio,
      previewMemoryRatio500: large.memoryRatio,
      previewCalls10: small.calls,
      previewCalls500: large.calls,
    };
  } finally {
    await baseline.close();
  }
}

/** The same TypeScript program through each front end, on a cluster of its own. */
export async function measurePlugin(): Promise<Record<string, number>> {
  const sandbox = await servedSandbox({ kubernetes: "memory" });
  const projects: PulumiProject[] = [];
  const prepare = async (throughPlugin: boolean): Promise<PulumiProject> => {
    const id = await seed(sandbox, 10, throughPlugin ? "plugin" : "dynamic");
    const [before, after] = [pool(id, "cks-2x4", throughPlugin), pool(id, "cks-4x8", throughPlugin)];
    const project = await deployed(before, after, sandbox.env, "typescript");
    projects.push(project);
    await countCalls(sandbox, project, 10);
    return project;
  };
  try {
    return { pluginPreviewRatio: await timeRatio(await prepare(true), await prepare(false)) };
  } finally {
    for (const project of projects) await project.close();
    await sandbox.close();
  }
}
