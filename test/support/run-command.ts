import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** This process's variables, as a user's shell would have them. */
export function userEnvironment() {
  // What `npm test` and git hooks set would point the nested commands back at the checkout.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(GIT_|npm_config_(local_)?prefix$)/.test(name));
  return { ...Object.fromEntries(inherited), npm_config_prefer_offline: "true" };
}

/** Runs npm, git or the like as a user would, and gives its standard output. Fails with that unless it exits 0. */
export async function runCommand(cwd: string, program: string, ...args: string[]) {
  const env = userEnvironment();
  const result = await promisify(execFile)(program, args, { cwd, env }).catch((error) =>
    assert.fail(error.message + error.stdout),
  );
  return result.stdout;
}
