import fs from "node:fs";
import path from "node:path";

const PACKAGE_FOLDER = /^.*[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/;
const LEGAL_FILE = /^(licen[cs]e|copying|notice)/i;

interface Manifest {
  name: string;
  version: string;
  license?: string;
}

/** The licences and notices of the packages that these files belong to. */
export function thirdPartyNotices(files: string[]): string {
  const folders = new Set(files.flatMap((file) => PACKAGE_FOLDER.exec(file)?.[0] ?? []));
  const notices = [...new Set([...folders].map(noticeOf))].sort();
  return ["This plugin includes the following packages.\n", ...notices].join(`\n${"=".repeat(80)}\n`);
}

function noticeOf(folder: string): string {
  const read = (file: string): string => fs.readFileSync(path.join(folder, file), "utf8").trim();
  const { name, version, license } = JSON.parse(read("package.json")) as Manifest;
  const texts = fs
    .readdirSync(folder)
    .filter((file) => LEGAL_FILE.test(file))
    .map(read);
  if (!license && texts.length === 0) throw new Error(`${name} states no licence, so it cannot be bundled.`);
  return `${[`${name} ${version}${license ? ` (${license})` : ""}`, ...texts].join("\n\n")}\n`;
}
