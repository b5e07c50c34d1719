/** Runs work one piece at a time for each key, in the order of arrival. */
export class Mutex {
  readonly #tails = new Map<string, Promise<unknown>>();

  run<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = (this.#tails.get(key) ?? Promise.resolve()).then(work);
    this.#tails.set(
      key,
      result.catch(() => undefined),
    );
    return result;
  }
}
