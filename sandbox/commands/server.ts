import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { forShell } from "../env-file";
import type { ServedSandbox } from "../served-sandbox";
import { serve, type WireServer } from "../wire-server";
import { runCommand } from "./program";

/** Takes commands on a loopback port, and writes the `cks-sandbox` that sends them into `folder`. */
export async function serveCommands(sandbox: ServedSandbox, folder: string): Promise<WireServer> {
  // Other users and web pages can reach the port, but cannot read the launcher.
  const secretPath = `/${randomUUID()}`;
  const server = await serve(async (request) => {
    if (request.path !== secretPath) return { status: 404, headers: {}, body: "" };
    const outcome = await runCommand(sandbox, JSON.parse(request.body) as string[]);
    return { status: 200, headers: {}, body: JSON.stringify(outcome) };
  });
  const words = [process.execPath, path.join(__dirname, "client.mjs"), server.url + secretPath].map(forShell);
  writeFileSync(path.join(folder, "cks-sandbox"), `#!/bin/sh\nexec ${words.join(" ")} "$@"\n`, { mode: 0o700 });
  return server;
}
