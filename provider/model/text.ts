// Control characters, line separators and bidirectional overrides.
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** One harmless line: a name from a user or a server cannot move the cursor or forge a line of the plan. */
export function printable(text: string): string {
  // Pulumi reads `<{%...%}>` in a message as a colour.
  return text.replace(UNPRINTABLE, "\uFFFD").replaceAll("<{%", "<{ %");
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

export function names(things: readonly { name: string }[]): string {
  return things.map((thing) => thing.name).join(", ");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
