import type { Clock } from "../clock";
import type { WireRequest, WireResponse } from "../wire";
import { type ClusterOptions, SearchState } from "./cluster";
import { livePods, type PodSource } from "./pods";
import { answer, failure } from "./rest";

export { EXCLUDED } from "./cluster";
export { livePods, type PodSource } from "./pods";

export interface OpenSearchOptions extends PodSource, Partial<ClusterOptions> {
  clock: Clock;
  /** `user:password`, if requests need one. */
  login?: string;
}

const LOOK_EVERY_MS = 1000;

/** An OpenSearch with one node for each live pod of a namespace. */
export class SimulatedOpenSearch {
  readonly state: SearchState;
  #stopped = false;

  static async start(options: OpenSearchOptions): Promise<SimulatedOpenSearch> {
    const search = new SimulatedOpenSearch(options);
    await search.#follow();
    return search;
  }

  private constructor(private readonly options: OpenSearchOptions) {
    const { moveMs = 20_000, isManagerEligible = (): boolean => true } = options;
    this.state = new SearchState({ moveMs, isManagerEligible });
  }

  async handle(request: WireRequest): Promise<WireResponse> {
    const { login } = this.options;
    if (login !== undefined && request.headers.authorization !== `Basic ${Buffer.from(login).toString("base64")}`)
      return failure(401, "security_exception");
    await this.#look();
    return answer(this.state, request);
  }

  /** Needed only on a real clock, before the sandbox is closed. */
  stop(): void {
    this.#stopped = true;
  }

  async #follow(): Promise<void> {
    if (this.#stopped) return;
    await this.#look();
    this.options.clock.after(LOOK_EVERY_MS, () => void this.#follow());
  }

  async #look(): Promise<void> {
    const nodes = [...(await livePods(this.options))].map(([name, machine]) => ({ name, machine }));
    this.state.advance(nodes, this.options.clock.now());
  }
}
