// Usage: node scripts/bootstrap.mjs [--no-build] [SCRIPT [ARGUMENT...]]
// Brings node_modules and dist/ up to date, then runs a TypeScript file. It starts with nothing but Node.
import { runMain } from "node:module";
import path from "node:path";
import { buildIfStale } from "./setup/build.mjs";
import { installIfStale } from "./setup/dependencies.mjs";

const root = path.resolve(import.meta.dirname, "..");
const parent = process.ppid;
const args = process.argv.slice(2);
const build = args[0] !== "--no-build";
const [script, ...scriptArgs] = build ? args : args.slice(1);

try {
  // Not for `prepare`, which npm runs in the middle of an installation of its own.
  if (script || process.env.npm_lifecycle_event === "build") installIfStale(root);
  if (build) buildIfStale(root);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}

if (script) {
  endWithParent();
  // In this process, so that the signals that npm passes on reach the script.
  await import("tsx");
  process.argv = [process.execPath, path.resolve(root, script), ...scriptArgs];
  runMain();
}

/** npm cannot pass on a SIGKILL. */
function endWithParent() {
  const watch = setInterval(() => {
    if (process.ppid === parent) return;
    clearInterval(watch);
    process.kill(process.pid, "SIGTERM");
  }, 250).unref();
}
