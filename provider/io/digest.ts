import { createHash } from "node:crypto";

/** A short name that stays the same for the same text. */
export function digest(text: string, length = 12): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}
