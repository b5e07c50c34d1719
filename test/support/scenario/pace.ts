import { realisticDurations } from "../../../sandbox/durations";

/** A cloud that is ten times as fast needs a tenth of the polls, which is what thousands of runs spend their time on. */
export const QUICK = { durations: (operation) => realisticDurations(operation) / 10, lingerMs: 4000 };
