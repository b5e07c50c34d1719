#!/usr/bin/env node
/** `pulumi-cks`. */
import { system } from "../service/system";
import { commandLine } from ".";

// A reader such as `head` may leave early.
process.stdout.on("error", () => undefined);

void commandLine(process.argv.slice(2), system, process).then((code) => (process.exitCode = code));
