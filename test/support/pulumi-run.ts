import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { EventEmitter, once } from "node:events";

export interface PulumiResult {
  /** Null when a signal ended the CLI. */
  code: number | null;
  stdout: string;
  /** Standard output and standard error, in the order of arrival. */
  output: string;
}

/** A `pulumi` command under way. */
export class PulumiRun {
  readonly pid: number;
  readonly done: Promise<PulumiResult>;
  /** What it has printed so far. */
  output = "";
  #ended = false;
  #child: ChildProcess;
  #news = new EventEmitter();
  #plugins: RunningProcess[] = [];

  constructor(pulumi: string, args: string[], cwd: string, env: NodeJS.ProcessEnv) {
    const child = (this.#child = spawn(pulumi, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"] }));
    this.pid = child.pid!;
    let stdout = "";
    child.stdout.on("data", (text) => (stdout += text));
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        this.output += text;
        this.#news.emit("news");
      });
    }
    this.done = once(child, "close")
      .then(([code]) => ({ code, stdout, output: this.output }))
      .finally(() => {
        this.#ended = true;
        this.#news.emit("news");
      });
  }

  /** Resolves once the output matches, and rejects if the command ends first. */
  async waitFor(pattern: RegExp): Promise<void> {
    while (this.output.search(pattern) < 0) {
      if (this.#ended) throw new Error(`pulumi ended without printing ${pattern}:\n${this.output}`);
      await once(this.#news, "news");
    }
  }

  /** Signals the CLI alone, as a CI runner does. Prefer it to using `pid`: it notes the plugins left behind. */
  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<PulumiResult> {
    if (!this.#ended) {
      this.#plugins = descendants(this.pid, runningProcesses());
      this.#child.kill(signal);
    }
    return this.done;
  }

  /** The processes that the CLI had started when it was killed, and that still run. */
  orphans(): RunningProcess[] {
    if (this.#plugins.length === 0) return [];
    // The start time tells a process from a later one with the same id.
    return runningProcesses().filter((now) =>
      this.#plugins.some((then) => then.pid === now.pid && then.started === now.started),
    );
  }

  /** Ends the CLI and all that it started. */
  async end(): Promise<void> {
    await this.kill();
    for (const { pid } of this.orphans()) {
      try {
        process.kill(pid, "SIGKILL");
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
      }
    }
  }
}

export interface RunningProcess {
  pid: number;
  parent: number;
  started: string;
  command: string;
}

function runningProcesses(): RunningProcess[] {
  const table = execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat=,lstart=,args="], { encoding: "utf8" });
  return [...table.matchAll(/^ *(\d+) +(\d+) +(\S+) +(.+? \d{4}) +(.*)$/gm)]
    .filter(([, , , state]) => !state!.startsWith("Z"))
    .map(([, pid, parent, , started, command]) => ({ pid: Number(pid), parent: Number(parent), started, command }));
}

function descendants(pid: number, all: RunningProcess[]): RunningProcess[] {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendants(child.pid, all)]);
}
