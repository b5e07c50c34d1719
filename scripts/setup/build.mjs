import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

const SOURCES = ["sdk", "provider", "tsconfig.json", "tsconfig.build.json", "package.json", "package-lock.json"];

/** Goes by content, dist's included: file times say little after a clone or a change of branch. */
export function buildIfStale(root) {
  const stamp = path.join(root, ".tools/build-stamp");
  const sources = digest(root, SOURCES);
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, "utf8") === sources + digest(root, ["dist"])) return;
  console.error("Building dist/...");
  fs.mkdirSync(path.dirname(stamp), { recursive: true });
  const draft = fs.mkdtempSync(path.join(root, ".tools/build-"));
  try {
    compile(root, draft);
    replaceFiles(draft, path.join(root, "dist"));
  } finally {
    fs.rmSync(draft, { recursive: true });
  }
  fs.writeFileSync(stamp, sources + digest(root, ["dist"]));
}

function compile(root, outDir) {
  const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  const args = [tsc, "--project", "tsconfig.build.json", "--outDir", outDir];
  const { status } = spawnSync(process.execPath, args, {
    cwd: root,
    stdio: ["ignore", process.stderr, process.stderr],
  });
  if (status !== 0) throw new Error("The build failed, and dist/ is as it was.");
}

/** File by file, so that a `pulumi` running from dist/ meanwhile never finds one missing or half written. */
function replaceFiles(from, to) {
  const fresh = filesIn(from, ".");
  for (const file of fresh) {
    fs.mkdirSync(path.dirname(path.join(to, file)), { recursive: true });
    fs.renameSync(path.join(from, file), path.join(to, file));
  }
  for (const file of filesIn(to, ".")) if (!fresh.includes(file)) fs.rmSync(path.join(to, file), { force: true });
}

function digest(root, entries) {
  const hash = createHash("sha256");
  for (const file of entries.flatMap((entry) => filesIn(root, entry))) {
    hash.update(`\0${file}\0`).update(fs.readFileSync(path.join(root, file)));
  }
  return hash.digest("hex");
}

/** The files at or under `entry`, relative to `root`. */
function filesIn(root, entry) {
  const stat = fs.statSync(path.join(root, entry), { throwIfNoEntry: false });
  if (!stat?.isDirectory()) return stat ? [entry] : [];
  const names = fs.readdirSync(path.join(root, entry)).sort();
  return names.flatMap((name) => filesIn(root, path.join(entry, name)));
}
