/** One provider of a stack, default or explicit: its configuration, and what it serves once it has that. */
import { CksError } from "../../model/errors";
import { describeFinding } from "../../model/findings";
import type { Properties } from "../../service/arguments/inputs";
import type { Runtime } from "../../service/context";
import { Workspace } from "../../service/workspace";
import { serve } from "../call";
import { type Engine, REFUSED } from "../reporter";
import { type Config, readConfig, withOwner } from "./config";
import { invoke } from "./functions";
import { Resources } from "./resources";
import { open } from "./wire";

export class Plugin {
  readonly #workspace: Workspace;
  #configured?: { config: Config; resources: Resources };
  /** When a preview last passed over all of this provider's resources. */
  #unseenAt?: number;

  constructor(private readonly runtime: Runtime & { engine: Engine }) {
    const { unseenPlans } = runtime;
    this.#workspace = new Workspace({
      ...runtime,
      unseenPlans: { note: (urn) => unseenPlans.note(urn), take: (urn) => unseenPlans.take(urn) ?? this.#unseenAt },
    });
  }

  async checkConfig(urn: string, given: Properties): Promise<{ inputs: Properties; refusal?: string }> {
    const { unseenPlans, engine } = this.runtime;
    // A project of this name keeps its own configuration under `cks:` too.
    const { inputs, findings, isKnown } = readConfig(given, urn.split("::")[1] === "cks");
    if (isKnown) this.#unseenAt ??= unseenPlans.take(urn);
    else {
      // The engine now asks nothing more of us, and previews each resource without a plan.
      unseenPlans.note(urn);
      const text =
        "No plan can be shown until this provider's configuration is known. No node that exists now will be disrupted.";
      await engine.log(urn, "info", text);
    }
    return { inputs, refusal: findings.length > 0 ? REFUSED + findings.map(describeFinding).join("\n") : undefined };
  }

  configure(given: Properties): void {
    const config = readConfig(given, true);
    // An import or a refresh comes with no check, and the variables must not stand in for a setting that is wrong.
    if (config.findings.length > 0) throw new CksError("CKS_REFUSED", ...config.findings.map(describeFinding));
    this.#workspace.connection = config.connection;
    this.#configured = { config, resources: new Resources(this.#workspace, this.runtime.engine, config) };
  }

  get resources(): Resources {
    return this.#ready().resources;
  }

  invoke(token: string, given: Properties): ReturnType<typeof invoke> {
    const { config } = this.#ready();
    const { plain, secretPaths } = open(withOwner(given, config));
    const call = { urn: "", saved: {}, news: plain, marked: secretPaths, hidden: config.secrets };
    return serve(this.#workspace, this.runtime.engine, call, async (context) => {
      const answer = await invoke(context, token, plain);
      if ("result" in answer) return answer;
      return { failures: answer.failures.map((one) => ({ ...one, reason: context.secrets.redact(one.reason) })) };
    });
  }

  #ready(): { config: Config; resources: Resources } {
    if (this.#configured) return this.#configured;
    throw new CksError("CKS_REFUSED", "The engine has not configured this provider.");
  }
}
