/** Finds the programs that these tests run, or fails with the way to get them. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { Toolbox } from "../../../scripts/tools/toolbox";

const box = new Toolbox(path.resolve(__dirname, "../../../.tools"), process.env, console.error);

export function installed(program: string, debianPackage: string): string {
  return (
    box.onPath(program) ??
    assert.fail(`This test needs ${program}. On Debian or Ubuntu: apt-get install ${debianPackage}`)
  );
}

/**
 * A file out of Debian packages. They are unpacked and not installed, since installing them would start a service or
 * change what the machine boots. `locate` gives the file's path under the root that they were unpacked to.
 */
export function unpacked(name: string, packages: () => string[], locate: (root: string) => string): Promise<string> {
  const fill = async (prefix: string) => {
    const root = path.join(prefix, "root");
    fs.mkdirSync(path.join(prefix, "bin"), { recursive: true });
    execFileSync("apt-get", ["download", ...packages()], { cwd: prefix, stdio: "pipe" });
    for (const archive of fs.readdirSync(prefix).filter((file) => file.endsWith(".deb"))) {
      await box.run("dpkg-deb", ["--extract", path.join(prefix, archive), root]);
      fs.rmSync(path.join(prefix, archive));
    }
    fs.symlinkSync(path.join("../root", locate(root)), path.join(prefix, "bin", name));
  };
  return box.install(name, name, fill).catch((error) => {
    throw new Error(
      `This test unpacks ${name} from Debian's packages. It needs Debian on x86-64, after \`apt-get update\`.\n${error.message}`,
    );
  });
}
