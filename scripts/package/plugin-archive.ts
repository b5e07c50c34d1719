/** The plugin as `pulumi plugin install --file` takes it: one bundle that needs only Node, and its launchers. */
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { build } from "esbuild";
import { create } from "tar";
import manifest from "../../package.json";
import { thirdPartyNotices } from "./notices";

const CHECKOUT = path.resolve(__dirname, "../..");
const PLUGIN = "pulumi-resource-cks";
const BUNDLE = "plugin.cjs";
const NO_NODE = `${PLUGIN} needs Node.js ${manifest.engines.node.replace(">=", "")} or later on PATH.`;

const LAUNCHERS = {
  [PLUGIN]: [
    "#!/bin/sh",
    `command -v node >/dev/null || { echo "${NO_NODE}" >&2; exit 127; }`,
    `exec node "$(dirname "$0")/${BUNDLE}" "$@"\n`,
  ].join("\n"),
  [`${PLUGIN}.cmd`]: `@node "%~dp0${BUNDLE}" %*\r\n`,
};

/** Bundles what dist/ holds, and gives the archive's path. One archive serves every platform. */
export async function writePluginArchive(folder: string): Promise<string> {
  const contents = fs.mkdtempSync(path.join(os.tmpdir(), "cks-archive-"));
  try {
    const sources = await bundle(path.join(contents, BUNDLE));
    for (const [name, text] of Object.entries(LAUNCHERS)) {
      fs.writeFileSync(path.join(contents, name), text, { mode: 0o755 });
    }
    fs.copyFileSync(path.join(CHECKOUT, "LICENSE"), path.join(contents, "LICENSE"));
    fs.writeFileSync(path.join(contents, "THIRD-PARTY-NOTICES"), thirdPartyNotices(sources));
    const file = path.join(folder, `${PLUGIN}-v${manifest.version}.tar.gz`);
    await create({ file, cwd: contents, gzip: true, portable: true }, fs.readdirSync(contents));
    return file;
  } finally {
    fs.rmSync(contents, { recursive: true });
  }
}

/** Gives the files that went in. */
async function bundle(outfile: string): Promise<string[]> {
  const { metafile } = await build({
    absWorkingDir: CHECKOUT,
    entryPoints: [manifest.bin[PLUGIN]],
    outfile,
    bundle: true,
    platform: "node",
    target: "node20",
    // Native parts with which ssh2 is faster. It tries them, and does without.
    external: ["cpu-features", "*.node"],
    // Node reads the whole file at every start. Names stay, for the sake of stack traces.
    minifyWhitespace: true,
    lineLimit: 200,
    // By default esbuild is silent about a module that it cannot follow, which would fail only when it is first used.
    logOverride: { "unsupported-require-call": "error", "unsupported-dynamic-import": "error" },
    metafile: true,
  });
  return Object.keys(metafile.inputs).map((file) => path.join(CHECKOUT, file));
}
