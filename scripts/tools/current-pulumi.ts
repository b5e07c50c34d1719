/** conda-forge's Pulumi is old. A current one is built from the Go modules that `scripts/current-pulumi` pins. */
import fs from "node:fs";
import path from "node:path";
import { addStandInsBeside } from "./stand-ins";
import type { Toolbox } from "./toolbox";
import { keyedName } from "./user-cache";

/** Each has a go.mod of its own, since they build on different releases of Pulumi's libraries. */
const BUILDS = {
  cli: { module: "github.com/pulumi/pulumi/pkg/v3", stamp: "github.com/pulumi/pulumi/sdk/v3/go/common/version" },
  yaml: { module: "github.com/pulumi/pulumi-yaml", stamp: "github.com/pulumi/pulumi-yaml/pkg/version" },
};
type Build = keyof typeof BUILDS;
const BUILD_NAMES = Object.keys(BUILDS) as Build[];
const MODULES = path.resolve(__dirname, "../current-pulumi");

const HOW_TO_GET_GO =
  "Install Go from https://go.dev/dl or with a package manager, put `go` on PATH, and run this again. " +
  "`npm test` and `npm run demo` need no Go.";

/** The version that the build's go.mod pins, such as "v3.280.0". */
export function pinnedVersion(build: Build): string {
  const lines = moduleFile(build, "go.mod").split("\n");
  const words = lines.map((line) =>
    line
      .replace(/^require /, "")
      .trim()
      .split(/\s+/),
  );
  const version = words.find(([module]) => module === BUILDS[build].module)?.[1];
  if (!version) throw new Error(`${path.join(MODULES, build, "go.mod")} does not require ${BUILDS[build].module}.`);
  return version;
}

/** The CLI, with its language hosts beside it. */
export async function ensureCurrentPulumi(checkout: Toolbox, cache: Toolbox): Promise<string> {
  const recipes = BUILD_NAMES.map((build) => [moduleFile(build, "go.mod"), moduleFile(build, "go.sum"), flags(build)]);
  const name = keyedName("current-pulumi", recipes);
  // The engine trusts only plugins beside its own file, and the stand-ins belong to one checkout. So each has a copy.
  const pulumi = await checkout.install(name, "pulumi", async (prefix) => {
    const built = await cache.install(name, "pulumi", (into) => buildAll(cache, into));
    fs.cpSync(path.dirname(built), path.join(prefix, "bin"), { recursive: true, mode: fs.constants.COPYFILE_FICLONE });
  });
  addStandInsBeside(pulumi);
  return pulumi;
}

async function buildAll(box: Toolbox, prefix: string): Promise<void> {
  const needed = /^go (\S+)$/m.exec(moduleFile("cli", "go.mod"))?.[1];
  const go = box.onPath("go");
  if (!go) throw new Error(`A current Pulumi is built with Go ${needed} or later, which is missing. ${HOW_TO_GET_GO}`);
  box.say(`Building Pulumi ${pinnedVersion("cli")} with Go. This is done once, and can take a quarter of an hour...`);
  const bin = path.join(prefix, "bin");
  fs.mkdirSync(bin, { recursive: true });
  for (const build of BUILD_NAMES) {
    const args = ["-C", path.join(MODULES, build), "build", ...flags(build), "-o", bin, "tool"];
    await box.run(go, args, { CGO_ENABLED: "0", GOWORK: "off", GOGC: "400" }).catch((cause: Error) => {
      const needs = `The build needs Go ${needed} or later, and access to Go modules.`;
      throw new Error(`Go could not build ${BUILDS[build].module}. ${needs}\n${cause.message}`, { cause });
    });
  }
}

function flags(build: Build): string[] {
  const version = `${BUILDS[build].stamp}.Version=${pinnedVersion(build)}`;
  // Debug data that the linker strips anyway, and the compiler's own garbage collection, cost a quarter of the build.
  return ["-mod=readonly", "-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false", `-ldflags=-s -w -X ${version}`];
}

function moduleFile(build: Build, name: "go.mod" | "go.sum"): string {
  return fs.readFileSync(path.join(MODULES, build, name), "utf8");
}
