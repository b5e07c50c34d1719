import { realisticDurations } from "../../../sandbox/durations";

/** A cloud that is ten times as fast needs a tenth of the polls, which is what thousands of runs spend their time on. */
export const QUICK = { durations: (operation) => realisticDurations(operation) / 10, lingerMs: 4000 };

/** A quick cloud that can resize running VMs. */
export const LIVE = { ...QUICK, release: "4.23", liveScaling: true } as const;
