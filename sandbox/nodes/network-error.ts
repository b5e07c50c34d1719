/** An error with a `code`, as Node's sockets raise them. */
export function networkError(code: string, what: string): Error & { code: string } {
  return Object.assign(new Error(`${code}: ${what}`), { code });
}
