export type { ChangingCall } from "./process";
export { cluster, type Declaration, nodePool, type Result, Stack } from "./stack";
export { namedBy, succeeded, World } from "./world";
export { QUICK } from "./pace";
