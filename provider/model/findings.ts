import { DOCTOR_CODES } from "./finding-codes/doctor";
import { PLAN_CODES } from "./finding-codes/plan";
import { RUN_CODES } from "./finding-codes/run";
import { SERVICE_CODES } from "./finding-codes/service";
import { printable } from "./text";

/** Stable: users match on these. docs/findings.md has a row for each. */
export const FINDING_CODES = [...SERVICE_CODES, ...PLAN_CODES, ...RUN_CODES, ...DOCTOR_CODES] as const;
export type FindingCode = (typeof FINDING_CODES)[number];

/** Something that a check has found. With one of severity `error`, nothing is changed. */
export interface Finding {
  code: FindingCode;
  severity: "error" | "warning";
  /** The argument at fault. */
  property?: string;
  /** The names of the VMs that it is about. */
  nodes?: string[];
  /** What is the matter, and why. */
  message: string;
  /** What to do about it. */
  fix?: string;
}

export type Observation = Omit<Finding, "severity">;

export const refusal = (what: Observation): Finding => ({ ...what, severity: "error" });
export const warning = (what: Observation): Finding => ({ ...what, severity: "warning" });

export const refusalsIn = (findings: readonly Finding[]): Finding[] =>
  findings.filter(({ severity }) => severity === "error");
export const warningsIn = (findings: readonly Finding[]): Finding[] =>
  findings.filter(({ severity }) => severity === "warning");

export function describeFinding({ code, severity, property, message, fix }: Finding): string {
  const lead = severity === "error" && property ? `${property}: ` : "";
  return printable(`${lead}${message}${fix ? ` ${fix}` : ""} [${code}]`);
}
