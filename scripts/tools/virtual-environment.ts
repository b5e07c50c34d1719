import path from "node:path";
import { Toolbox } from "./toolbox";
import { keyedName, userCacheFolder } from "./user-cache";

export interface PythonPackages {
  name: string;
  /** For pip, pinned. */
  requirements: string[];
  /** A program that the environment must have. */
  program: string;
}

const HOW_TO_GET_PYTHON =
  "These tests need Python 3 with its venv module, as `python3` on PATH. " +
  "On Debian or Ubuntu: apt-get install python3-venv";

/** Installs the packages from PyPI into a virtual environment in the user's cache, and gives its `bin` folder. */
export async function ensureVirtualEnvironment(
  { name, requirements, program }: PythonPackages,
  env: NodeJS.ProcessEnv,
  say: Toolbox["say"],
): Promise<string> {
  const box = new Toolbox(userCacheFolder(env), env, say);
  const python = box.onPath("python3");
  if (!python) throw new Error(HOW_TO_GET_PYTHON);
  // A virtual environment works only with the interpreter that made it.
  const interpreter = await box.run(python, ["-c", "import sys; print(sys.base_prefix, sys.version)"]);
  const installed = await box.install(keyedName(name, [...requirements, interpreter]), program, async (prefix) => {
    say(`Installing ${requirements.join(", ")} from PyPI...`);
    await box.run(python, ["-m", "venv", prefix]).catch((cause: Error) => {
      throw new Error(`${HOW_TO_GET_PYTHON}\n${cause.message}`, { cause });
    });
    // Compiling every module would take longer than the installation, and few of them are ever loaded.
    const install = ["-m", "pip", "install", "--quiet", "--no-compile"];
    await box.run(path.join(prefix, "bin/python"), [...install, ...requirements]);
  });
  return path.dirname(installed);
}
