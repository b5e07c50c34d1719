import fs from "node:fs";
import path from "node:path";
import type { Toolbox } from "./toolbox";

export const LAUNCHER_VERSION = "3.265.0";

/**
 * Has Pulumi's npm launcher fetch the CLI, and links `bin` to it. The launcher itself is not used again: it would
 * download anew for each PULUMI_HOME, and signals meant for the CLI would stop at it.
 */
export async function installThroughLauncher(box: Toolbox, prefix: string): Promise<void> {
  box.say("Installing the Pulumi CLI with its npm launcher...");
  const home = path.resolve(box.env.PULUMI_HOME || path.join(prefix, "home"));
  const version = box.env.PULUMI_VERSION || LAUNCHER_VERSION;
  fs.mkdirSync(prefix);
  try {
    await box.run("npm", ["install", "--prefix", prefix, "--no-audit", "--no-fund", `pulumi@${LAUNCHER_VERSION}`]);
    await box.run(path.join(prefix, "node_modules/.bin/pulumi"), ["version"], {
      PULUMI_HOME: home,
      PULUMI_SKIP_UPDATE_CHECK: "true",
    });
  } catch (cause) {
    const advice = "Put pulumi on PATH, or put micromamba, mamba or conda there and it will come from conda-forge.";
    throw new Error(`The Pulumi CLI could not be installed. ${advice}\n${(cause as Error).message}`, { cause });
  }
  fs.symlinkSync(path.relative(prefix, path.join(home, "versions", version, "bin")), path.join(prefix, "bin"));
}
