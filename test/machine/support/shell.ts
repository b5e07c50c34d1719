import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { tether, type Tethered } from "../../../sandbox/nodes/tether";

/** Asks until the answer is truthy, and returns it. */
export async function eventually<T>(ask: () => T | Promise<T>, failure: () => string, timeoutMs = 120_000): Promise<T> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(50)) {
    const answer = await ask();
    if (answer) return answer;
  }
  assert.fail(failure());
}

/** A program whose standard input leads to a shell on another machine. */
export class Shell {
  readonly #program: Tethered;
  #output = "";

  constructor(command: string[]) {
    this.#program = tether(command, ["pipe", "pipe", "pipe", "ignore"], { env: {} });
    const { stdout, stderr } = this.#program.child;
    for (const stream of [stdout, stderr]) stream.on("data", (chunk) => (this.#output += chunk));
  }

  /** Waits for output that matches, and consumes all so far. */
  async expect(pattern: RegExp): Promise<RegExpExecArray> {
    const found = await eventually(
      () => {
        const ending = this.#program.child.exitCode ?? this.#program.child.signalCode;
        assert.equal(ending, null, `It has ended with ${ending}:\n${this.#output}`);
        return pattern.exec(this.#output);
      },
      () => `Nothing like ${pattern} came:\n${this.#output}`,
    );
    this.#output = "";
    return found;
  }

  /** The command's output. Fails unless it exits with 0. */
  async run(command: string): Promise<string> {
    this.#program.child.stdin.write(`{ ${command}\n} </dev/null 2>&1; echo "[exit $?]"\n`);
    const [, output, code] = await this.expect(/^([^]*)\[exit (\d+)\]\r?\n/);
    assert.equal(code, "0", `${command}\nended with ${code}: ${output}`);
    return output;
  }

  close(): Promise<void> {
    return this.#program.kill();
  }
}
