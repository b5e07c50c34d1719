/** conda-forge's Pulumi comes without the two plugins that run Node programs. `scripts/stand-ins` replaces them. */
import fs from "node:fs";
import path from "node:path";
import which from "which";
import { forShell } from "../../sandbox/env-file";

interface Plugin {
  name: string;
  /** Starts the script whose quoted path it is given. */
  launch: (script: string) => string;
  script: string;
}

const PLUGINS: Plugin[] = [
  { name: "language-nodejs", script: "language-host.cjs", launch: (script) => `exec node ${script} "$@"` },
  // No `exec`, as in the official launcher: a provider must not count on being the engine's child.
  { name: "resource-pulumi-nodejs", script: "dynamic-provider.cjs", launch: (script) => `node ${script} "$@"\nexit` },
];

/** For a Pulumi that we installed. There they work whatever PULUMI_HOME is. */
export function addStandInsBeside(pulumi: string): void {
  for (const plugin of PLUGINS) {
    const file = path.join(path.dirname(pulumi), `pulumi-${plugin.name}`);
    if (!fs.existsSync(file) || isStandIn(file, plugin)) write(file, plugin);
  }
}

/** For anyone else's Pulumi. It looks in its plugin cache last, so plugins that we failed to see still win. */
export function addStandInsToHome(pulumi: string, home: string): void {
  const searched = [path.dirname(fs.realpathSync(pulumi)), process.env.PATH].join(path.delimiter);
  for (const plugin of PLUGINS) {
    if (which.sync(`pulumi-${plugin.name}`, { path: searched, nothrow: true })) continue;
    write(path.join(home, "plugins", `${plugin.name}-v0.0.0`, `pulumi-${plugin.name}`), plugin);
  }
}

function isStandIn(file: string, plugin: Plugin): boolean {
  return fs.statSync(file).size < 10_000 && fs.readFileSync(file, "utf8").includes(`stand-ins/${plugin.script}`);
}

function write(file: string, plugin: Plugin): void {
  const script = path.resolve(__dirname, "../stand-ins", plugin.script);
  const text = `#!/bin/sh\n${plugin.launch(forShell(script))}\n`;
  if (fs.existsSync(file) && fs.readFileSync(file, "utf8") === text) return;
  // Renamed into place, since another process may be about to run it.
  const draft = `${file}.${process.pid}`;
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(draft, text, { mode: 0o755 });
  fs.renameSync(draft, file);
}
