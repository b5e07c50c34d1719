export type { ChangingCall } from "./process";
export { cluster, type Declaration, nodePool, type Result, Stack } from "./stack";
export { describeThrough, describeThroughBoth } from "./front-ends";
export { succeeded, World } from "./world";
export { LIVE, QUICK } from "./pace";
