import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

export function installIfStale(root) {
  if (dependenciesAreCurrent(root)) return;
  console.error("Installing dependencies with `npm ci`...");
  const args = ["ci", "--include=dev", "--no-audit", "--no-fund"];
  const { status, error } = spawnSync("npm", args, { cwd: root, stdio: ["ignore", process.stderr, process.stderr] });
  if (status !== 0) throw new Error(`\`npm ci\` failed${error ? `: ${error.message}` : "."}`);
}

/** Compares the lock file with npm's own record of the tree, which every kind of install writes last. */
export function dependenciesAreCurrent(root) {
  const record = path.join(root, "node_modules/.package-lock.json");
  if (!fs.existsSync(record)) return false;
  const installed = packagesIn(record);
  return Object.entries(packagesIn(path.join(root, "package-lock.json"))).every(([folder, wanted]) => {
    if (folder === "") return true;
    if (!installed[folder]) return wanted.optional === true;
    return installed[folder].version === wanted.version && fs.existsSync(path.join(root, folder));
  });
}

function packagesIn(lockFile) {
  return JSON.parse(fs.readFileSync(lockFile, "utf8")).packages;
}
