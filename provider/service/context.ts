import type { RolloutEvent } from "../execute/events";
import type { RunCommand } from "../hooks/command/program";
import type { AskAgent } from "../guest/agent";
import type { OpenGuest } from "../guest/guest";
import type { Clock } from "../io/clock";
import type { Send } from "../io/http";
import type { Siblings } from "../io/siblings";
import type { UnseenPlans } from "../io/unseen-plans";
import type { Environment } from "../io/user-files";
import type { Holder } from "../model/marks";
import type { Secrets } from "./secrets";
import type { Workspace } from "./workspace";

/** The provider's whole world, passed in so that scenario tests can run it on virtual time. */
export interface Runtime {
  /** Whoever started the run. Its signal is aborted when the user asks to stop. */
  engine: { isAlive(): Promise<boolean>; signal: AbortSignal };
  clock: Clock;
  env: Environment;
  send: Send;
  openGuest: OpenGuest;
  askAgent: AskAgent;
  runCommand: RunCommand;
  unseenPlans: UnseenPlans;
  /** Absent where this is the only process of its run. */
  siblings?: Siblings;
}

/** The one way out for a resource's text. */
export interface Reporter {
  /** A `progress` message is replaced by the next one. */
  log(kind: "progress" | "info" | "warning", ...lines: string[]): void;
  event(event: RolloutEvent): void;
}

/** What a front end gives to each call of the service. */
export interface Context {
  workspace: Workspace;
  /** The resource's lasting address. Tokens, default names and the names of plan files are made from it. */
  urn: string;
  holder: Holder;
  secrets: Secrets;
  reporter: Reporter;
}
