import { spawn } from "node:child_process";
import type { Environment } from "../io/user-files";
import { CksError } from "../model/errors";

export interface CommandResult {
  succeeded: boolean;
  /** The last line that it printed. */
  said: string;
}

export type RunCommand = (argv: readonly string[], env: Environment, timeoutMs: number) => Promise<CommandResult>;

/** Runs a program once, without a shell. */
export const runProgram: RunCommand = ([program = "", ...args], env, timeoutMs) =>
  new Promise((resolve, reject) => {
    const child = spawn(program, args, {
      env,
      stdio: ["ignore", "pipe", "pipe"],
      timeout: Math.min(timeoutMs, 2 ** 31 - 1),
      killSignal: "SIGKILL",
    });
    // An orphaned provider must leave nothing behind that goes on making changes.
    const kill = (): boolean => child.kill("SIGKILL");
    process.once("exit", kill);
    let tail = "";
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (chunk: Buffer) => (tail = (tail + chunk.toString()).slice(-8192)));
    const finish = (code: number | null): void => {
      process.off("exit", kill);
      resolve({ succeeded: code === 0, said: tail.trim().split("\n").at(-1) || `exit code ${code ?? "none, killed"}` });
    };
    child.on("error", (error: NodeJS.ErrnoException) =>
      reject(new CksError("CKS_EVACUATION_FAILED", `The evacuation command ${program} cannot be run (${error.code}).`)),
    );
    // A grandchild can hold the pipes open for ever, so `close` gets only a moment after `exit`.
    child.on("close", finish).on("exit", (code) => setTimeout(finish, 200, code).unref());
  });
