import type { Finding } from "../../model/findings";

/** One of our assumptions, held against this cloud. */
export interface Check {
  subject: string;
  outcome: "ok" | "warning" | "error" | "skipped";
  /** What was seen. */
  text: string;
  findings: Finding[];
}

export function judged(subject: string, text: string, findings: Finding[] = []): Check {
  const worst = findings.find(({ severity }) => severity === "error") ?? findings[0];
  return { subject, outcome: worst?.severity ?? "ok", text, findings };
}

export const skipped = (subject: string, text: string): Check => ({ subject, outcome: "skipped", text, findings: [] });
