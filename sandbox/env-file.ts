import { lstatSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";

/** Makes way for the file, so that whoever waits for it cannot read the one of an earlier run. */
export function clearEnvFile(file: string): void {
  if (lstatSync(file, { throwIfNoEntry: false })?.isFile() === false) throw new Error(`${file} is not a plain file.`);
  rmSync(file, { force: true });
}

/** `NAME=value` lines, quoted only where a shell would misread them. The file appears whole or not at all. */
export function writeEnvFile(file: string, variables: Record<string, string>): void {
  const lines = Object.entries(variables).map(([name, value]) => `${name}=${forShell(value)}\n`);
  const draft = `${file}.${process.pid}.tmp`;
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(draft, lines.join(""), { mode: 0o600 });
  renameSync(draft, file);
}

export function forShell(value: string): string {
  return /^[\w@%+=:,./-]*$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`;
}
