/** Time as the sandbox sees it: real for the CLI and end-to-end tests, virtual for scenario tests. */
export interface Clock {
  now(): number;
  sleep(ms: number): Promise<void>;
  /** Runs `action` later, and returns the way to call it off. It does not keep a process alive. */
  after(ms: number, action: () => void): () => void;
}

export const realClock: Clock = {
  now: () => Date.now(),
  sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms).unref()),
  after(ms, action) {
    const timer = setTimeout(action, ms).unref();
    return () => clearTimeout(timer);
  },
};

interface Timer {
  at: number;
  action: () => void;
}

const GIVE_UP_AFTER_MS = 14 * 24 * 3600_000;

/** Jumps to the next timer whenever nothing else can run. Only for work that does no real I/O. */
export class VirtualClock implements Clock {
  #now: number;
  #timers: Timer[] = [];

  constructor(start = Date.UTC(2026, 0, 1)) {
    this.#now = start;
  }

  now(): number {
    return this.#now;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  after(ms: number, action: () => void): () => void {
    const timer = { at: this.#now + Math.max(0, ms), action };
    this.#timers.splice(this.#timers.findLastIndex((other) => other.at <= timer.at) + 1, 0, timer);
    return () => {
      this.#timers = this.#timers.filter((other) => other !== timer);
    };
  }

  /** Advances time until `work` settles. */
  async run<T>(work: Promise<T>): Promise<T> {
    const limit = this.#now + GIVE_UP_AFTER_MS;
    const progress = { settled: false };
    const settle = (): boolean => (progress.settled = true);
    work.then(settle, settle);
    for (;;) {
      await new Promise(setImmediate);
      if (progress.settled) return work;
      if (this.#now > limit) throw new Error("Still waiting after two weeks of virtual time.");
      const next = this.#timers.shift();
      if (next === undefined) continue;
      this.#now = next.at;
      next.action();
    }
  }

  advance(ms: number): Promise<void> {
    return this.run(this.sleep(ms));
  }
}
