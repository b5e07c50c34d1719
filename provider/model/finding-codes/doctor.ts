/** What only the `pulumi-cks` command finds. */
export const DOCTOR_CODES = [
  "call-forbidden",
  "calls-unknown",
  "cluster-in-alert",
  "etcd-unhealthy",
  "node-down",
  "pool-left-out",
  "release-untested",
  "reply-unexpected",
  "ssh-unreachable",
] as const;
