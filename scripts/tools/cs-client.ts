/** `cs`, a CloudStack client in Python that we did not write, checks the sandbox. */
import path from "node:path";
import type { Toolbox } from "./toolbox";
import { ensureVirtualEnvironment } from "./virtual-environment";

const CLIENT = { name: "cs", requirements: ["cs==5.2.0"], program: "cs" };

/** Gives the client's program. */
export async function ensureCsClient(env = process.env, say: Toolbox["say"] = console.error): Promise<string> {
  return path.join(await ensureVirtualEnvironment(CLIENT, env, say), CLIENT.program);
}
