import fs from "node:fs";
import os from "node:os";
import path from "node:path";

/** A temporary folder. */
export class Scratch {
  readonly root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "cks-machine-")));

  path(name: string): string {
    return path.join(this.root, name);
  }

  read(name: string): string {
    return fs.existsSync(this.path(name)) ? fs.readFileSync(this.path(name), "utf8") : "";
  }

  /** Writes in place, so that a bind mount of the file follows. A script becomes executable. */
  write(files: Record<string, string>): void {
    for (const [name, text] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
      fs.writeFileSync(this.path(name), `${text}\n`, { mode: text.startsWith("#!") ? 0o700 : 0o600 });
    }
  }

  remove(): void {
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
