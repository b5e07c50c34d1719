import type { Cloud } from "../cloud";
import { ApiError } from "../errors";
import type { Account } from "../records";

export class RateLimiter {
  readonly #windows = new Map<Account, { ends: number; calls: number }>();

  constructor(private readonly cloud: Cloud) {}

  charge(account: Account, calls: number): void {
    const limit = this.cloud.settings.rateLimit;
    if (limit === undefined || account.role === "Admin") return;
    const now = this.cloud.clock.now();
    let window = this.#windows.get(account);
    if (window === undefined || window.ends <= now) {
      window = { ends: now + limit.intervalMs, calls: 0 };
      this.#windows.set(account, window);
    }
    window.calls += calls;
    if (window.calls > limit.max) {
      const text = `The given user has reached his/her account api limit, please retry after [${window.ends - now}] ms.`;
      throw new ApiError(429, text);
    }
  }
}
