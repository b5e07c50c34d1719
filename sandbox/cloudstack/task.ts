import type { Cloud } from "./cloud";

/** A thread of the management server. When that stops, the task goes no further than its current wait. */
export class Task {
  readonly #epoch: number;
  /** Jobs count their deadline from their start. */
  readonly deadline: number;

  constructor(readonly cloud: Cloud) {
    this.#epoch = cloud.epoch;
    this.deadline = cloud.clock.now() + cloud.waits.job;
  }

  async wait<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } finally {
      if (this.cloud.epoch !== this.#epoch) await new Promise(() => undefined);
    }
  }

  sleep(ms: number): Promise<void> {
    return this.wait(this.cloud.clock.sleep(ms));
  }

  /** The time that a job takes when it has no duration of its own. */
  pause(): Promise<void> {
    return this.sleep(this.cloud.durations("job"));
  }

  /** Whether `check` holds before the deadline. A check that throws does not hold. */
  async until(
    check: () => Promise<boolean> | boolean,
    { deadline = this.deadline, every = this.cloud.waits.poll } = {},
  ): Promise<boolean> {
    for (;;) {
      const holds = Promise.resolve()
        .then(check)
        .catch(() => false);
      if (await this.wait(holds)) return true;
      if (this.cloud.clock.now() >= deadline) return false;
      await this.sleep(every);
    }
  }
}
