/** The package's own commands, as a global installation would put them on PATH. */
import fs from "node:fs";
import path from "node:path";
import { forShell } from "../../sandbox/env-file";

const CHECKOUT = path.resolve(__dirname, "../..");

/** Writes a launcher into `folder` for each `bin` of package.json, which runs it from this checkout's dist/. */
export function writeCommands(folder: string): void {
  const manifest = fs.readFileSync(path.join(CHECKOUT, "package.json"), "utf8");
  const { bin = {} } = JSON.parse(manifest) as { bin?: Record<string, string> };
  fs.mkdirSync(folder, { recursive: true });
  for (const [name, script] of Object.entries(bin)) {
    // Not a link, since the compiler does not make its output executable.
    const launcher = `#!/bin/sh\nexec node ${forShell(path.join(CHECKOUT, script))} "$@"\n`;
    fs.writeFileSync(path.join(folder, name), launcher, { mode: 0o755 });
  }
}
