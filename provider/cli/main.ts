#!/usr/bin/env node
/** `pulumi-cks`. */
import { system } from "../service/system";
import { commandLine } from ".";
import { COULD_NOT_LOOK } from "./run";

// A reader such as `head` may leave early.
process.stdout.on("error", ({ code, message }: NodeJS.ErrnoException) => {
  if (code === "EPIPE") return;
  console.error(`error: The output could not be written. ${message}`);
  process.exit(COULD_NOT_LOOK);
});

void commandLine(process.argv.slice(2), system, process).then((code) => (process.exitCode = code));
