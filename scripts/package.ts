// Usage: package.ts [FOLDER]. Writes the npm tarball and the plugin's archive, by default into release/.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { writePluginArchive } from "./package/plugin-archive";

const CHECKOUT = path.resolve(__dirname, "..");

function writeNpmTarball(folder: string): string {
  const args = ["pack", "--json", "--pack-destination", folder];
  const report = execFileSync("npm", args, { cwd: CHECKOUT, encoding: "utf8" });
  const [{ filename }] = JSON.parse(report) as [{ filename: string }];
  return path.join(folder, filename);
}

async function main([folder = path.join(CHECKOUT, "release")]: string[]): Promise<void> {
  // npm runs this in the checkout, and says where the user was.
  const destination = path.resolve(process.env.INIT_CWD ?? ".", folder);
  fs.mkdirSync(destination, { recursive: true });
  console.log(writeNpmTarball(destination));
  console.log(await writePluginArchive(destination));
}

main(process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
