import fs from "node:fs";
import path from "node:path";
import { writeCommands } from "./commands";
import { addStandInsToHome } from "./stand-ins";

export interface EnvironmentOptions {
  /** False leaves the package's commands off PATH, where the engine would prefer them to an installed plugin. */
  commands?: boolean;
}

/** The first folder of the PATH that `pulumiEnvironment` gives for `dir`. */
export const commandsFolder = (dir: string): string => path.resolve(dir, "commands");

/** The variables with which `pulumi` runs offline and keeps all its files under `dir`, which this prepares. */
export function pulumiEnvironment(
  tools: { pulumi: string },
  dir: string,
  { commands = true }: EnvironmentOptions = {},
): Record<string, string> {
  const state = path.resolve(dir, "pulumi-state");
  const home = path.resolve(dir, "pulumi-home");
  for (const folder of [state, home]) fs.mkdirSync(folder, { recursive: true });
  addStandInsToHome(tools.pulumi, home);
  const own = commandsFolder(dir);
  if (commands) writeCommands(own);
  return {
    PATH: [...(commands ? [own] : []), searchPath(path.dirname(tools.pulumi))].join(path.delimiter),
    PULUMI_BACKEND_URL: `file://${state}`,
    PULUMI_CONFIG_PASSPHRASE: "sandbox-passphrase",
    PULUMI_HOME: home,
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
    PULUMI_DISABLE_REGISTRY_RESOLVE: "true",
  };
}

function searchPath(pulumiFolder: string): string {
  const folders = (process.env.PATH ?? "").split(path.delimiter).filter(Boolean);
  // Moving a folder like /usr/bin to the front could change which Node runs.
  if (!folders.includes(pulumiFolder)) folders.unshift(pulumiFolder);
  return [...new Set([...folders, path.dirname(process.execPath)])].join(path.delimiter);
}
