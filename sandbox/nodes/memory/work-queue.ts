import { coalesce } from "../pace";

/** The controllers' pending work. It runs right after the change that caused it, and not while the API is down. */
export class WorkQueue {
  readonly #tasks = new Map<string, () => void>();
  #running = false;

  readonly #wake = coalesce(() => {
    if (!this.#running) return;
    // A Map's iterator also visits what the tasks add.
    for (const [key, task] of this.#tasks) {
      this.#tasks.delete(key);
      task();
    }
  });

  /** A task replaces a waiting one of the same key. */
  add(key: string, task: () => void): void {
    this.#tasks.set(key, task);
    this.#wake();
  }

  setRunning(running: boolean): void {
    this.#running = running;
    this.#wake();
  }
}
