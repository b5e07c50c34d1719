import { askOverSocket } from "../guest/agent";
import { openOverSsh } from "../guest/ssh";
import { runProgram } from "../hooks/command/program";
import { systemClock } from "../io/clock";
import { sendOverNetwork } from "../io/http";
import { unseenPlans } from "../io/unseen-plans";
import type { Runtime } from "./context";

/** The real world, for every front end. */
export const system: Omit<Runtime, "engine"> = {
  clock: systemClock,
  env: process.env,
  send: sendOverNetwork,
  openGuest: openOverSsh,
  askAgent: askOverSocket,
  runCommand: runProgram,
  unseenPlans,
};
