import type { Finding } from "../../model/findings";
import { groupBy } from "../../rules/groups";
import type { Draft } from "../draft";
import type { Goal } from "../goal";
import { checkAllowances } from "./allowances";
import { checkCounts, checkPause, checkRemoveList } from "./arguments";
import { checkAutoscaling } from "./autoscaling";
import { checkDrains } from "./drains";
import { checkFacts } from "./facts";
import { checkFirewall } from "./firewall";
import { checkDetaching, checkDownNodes, checkForeignNodes, checkReachable, checkRecovery } from "./health";
import { checkControlPlane, checkEtcdHealth, checkMethods } from "./methods";
import { checkMemory, checkMoves, checkRecord } from "./offerings";
import { checkPools } from "./pools";
import { checkServerAccess } from "./server-access";
import { checkPower, checkUpgrade } from "./settings";

/** Each reads the finished steps, changes nothing, and returns what it finds. */
const CHECKS: ((draft: Draft, goal: Goal) => Iterable<Finding>)[] = [
  checkFacts,
  checkCounts,
  checkRemoveList,
  checkPause,
  checkPools,
  checkDetaching,
  checkMethods,
  checkControlPlane,
  checkEtcdHealth,
  checkAutoscaling,
  checkUpgrade,
  checkPower,
  checkReachable,
  checkForeignNodes,
  checkDownNodes,
  checkRecovery,
  checkMoves,
  checkRecord,
  checkFirewall,
  checkServerAccess,
  checkAllowances,
  checkDrains,
  checkMemory,
];

const MOST_OF_A_KIND = 10;

/** The checks' findings and the `foreseen` ones, with no more of a kind than a person will read. */
export function runChecks(draft: Draft, goal: Goal, foreseen: readonly Finding[]): Finding[] {
  const all = [...CHECKS.flatMap((check) => [...check(draft, goal)]), ...foreseen];
  const kinds = groupBy(all, ({ code, severity }) => `${code} ${severity}`);
  return [...kinds.values()].flatMap((findings) => {
    const [next, ...rest] = findings.slice(MOST_OF_A_KIND);
    if (next === undefined || rest.length === 0) return findings;
    const message = `${rest.length + 1} more findings of this kind are not shown.`;
    return [...findings.slice(0, MOST_OF_A_KIND), { code: next.code, severity: next.severity, message }];
  });
}
