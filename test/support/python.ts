/** Python programs on the shared libraries. Each project keeps its generated SDK in a folder of its own. */
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { ensurePythonLibraries } from "../../scripts/tools/python-libraries";

const HOW_TO_GET_HOST =
  "There is no pulumi-language-python. Run `npm run test:current` with micromamba, mamba or conda on PATH, " +
  "and it will be installed from conda-forge.";

/** The variables with which `pulumi` runs Python programs, and finds what is installed in `packages`. */
export async function pythonEnvironment(pulumi: string, packages: string) {
  assert.ok(fs.existsSync(path.join(path.dirname(pulumi), "pulumi-language-python")), HOW_TO_GET_HOST);
  return { PULUMI_PYTHON_CMD: path.join(await ensurePythonLibraries(), "python"), PYTHONPATH: packages };
}

/** Runs `python -m`, and fails with its output unless the exit code is 0. */
export async function runPythonModule(project: { dir: string; env: NodeJS.ProcessEnv }, ...args: string[]) {
  const { dir: cwd, env } = project;
  const { stdout } = await promisify(execFile)(env.PULUMI_PYTHON_CMD, ["-m", ...args], { cwd, env }).catch((error) =>
    assert.fail(error.message + error.stdout),
  );
  return stdout;
}

/** `pip install`, with no download, and no change to the shared libraries. */
export async function installPythonPackage(project: { dir: string; env: NodeJS.ProcessEnv }, folder: string) {
  const offline = ["--no-index", "--no-deps", "--no-build-isolation"];
  await runPythonModule(project, "pip", "install", ...offline, "--target", project.env.PYTHONPATH, folder);
}
