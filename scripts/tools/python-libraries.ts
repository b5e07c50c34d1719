/** What a Python program needs to run on a generated SDK, and to be checked. */
import type { Toolbox } from "./toolbox";
import { ensureVirtualEnvironment } from "./virtual-environment";

const LIBRARIES = {
  name: "pulumi-python",
  requirements: ["pulumi==3.272.0", "parver==1.0.1.post0", "setuptools==84.2.1", "mypy==2.5.0", "ruff==0.17.8"],
  program: "ruff",
};

/** Gives the folder of `python`, `mypy` and `ruff`. */
export function ensurePythonLibraries(env = process.env, say: Toolbox["say"] = console.error): Promise<string> {
  return ensureVirtualEnvironment(LIBRARIES, env, say);
}
