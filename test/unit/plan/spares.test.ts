import { CANARY, huge, large, small, SPARE } from "./clusters";
import { itPlans, itRefuses, restarts } from "./tables";

const roll = { offering: large, size: 3, ...SPARE };
const quota = (vms: number) => ({ quota: { owner: "account acme", vms } });

describe("a roll with spares", () => {
  itPlans([
    ["adds the spare first, and removes it last", { pool: roll }, ["grow n1", restarts("w1", "w2", "w3"), "remove n1"]],
    ["adds none when there is nothing to roll", { pool: { ...roll, offering: small } }, []],
    [
      "adds none for a live resize",
      { release: "4.23.0", workers: 2, pool: { ...roll, size: 2, method: "live", maxUnavailable: 1 } },
      ["live w1 on large + live w2 on large"],
    ],
    [
      "resizes a spare that CKS builds smaller than both offerings",
      { release: "4.20.3", workers: ["large", "large"], pool: { ...roll, size: 2, offering: huge } },
      ["grow n1", "restart n1 on huge + restart w1 on huge + restart w2 on huge", "remove n1"],
    ],
    ["keeps the spare at a pause", { pool: { ...roll, ...CANARY } }, ["grow n1", restarts("w1")]],
    [
      "goes on with the spare that an earlier run added",
      { workers: ["large", "up", "up", "spare"], pool: roll },
      [restarts("w2", "w3"), "remove w4"],
    ],
    [
      "takes no cordoned leaver for a spare while it waits for its batch",
      {
        release: "4.23.0",
        workers: ["up", "cordoned by a colleague", "stopped"],
        pool: { ...roll, ...CANARY, method: "restart", size: 1, remove: ["w2", "w3"] },
      },
      ["remove-down w3", "grow n1", restarts("w1"), "remove n1"],
    ],
    ["removes a spare that is left over", { workers: ["large", "large", "large", "spare"], pool: roll }, ["remove w4"]],
    [
      "keeps a spare for good when the pool is to grow",
      { workers: ["up", "up", "up", "spare"], pool: { size: 4 } },
      ["keep w4"],
    ],
    [
      "gives a named pool a spare of its own",
      { named: { gpu: 2 }, pools: { gpu: { ...roll, size: 2 } } },
      ["grow n-gpu1", "label n-gpu1", restarts("gpu1", "gpu2"), "remove n-gpu1"],
    ],
    [
      "grows the workers before it drains a control node",
      { controls: 3, controlPlane: { offering: large }, pool: { size: 4 } },
      ["grow n1", restarts("c1", "c2", "c3")],
    ],
  ]);

  itRefuses([
    [
      "a spare that the quota has no room for",
      { snapshot: quota(0), nodePool: roll },
      { "quota-short": /^rollout\.maxSurge: The quota .* short by 1 VM.*includes 1 spare worker/ },
    ],
    [
      "a spare that the quota has no room for, where the leaver that waits is cordoned",
      {
        release: "4.23.0",
        snapshot: quota(0),
        workers: ["up", "up", "cordoned by a colleague"],
        pool: { ...roll, ...CANARY, method: "restart", size: 2, remove: ["w3"] },
        marks: { rollouts: { worker: { fromSize: 4, toSize: 2, fromOffering: "small", toOffering: "large" } } },
      },
      { "quota-short": /short by 1 VM/ },
    ],
    [
      "a spare beside etcd nodes, where the second size change would strand the cluster",
      { isolated: {}, etcds: 3, nodePool: roll },
      { "firewall-rule": /Adding a spare and removing it are two size changes/ },
    ],
    [
      "a spare beside an external node",
      { isolated: {}, workers: ["up", "up", "up", "external"], nodePool: roll },
      { "firewall-rule": /Remove rollout\.maxSurge, or detach/ },
    ],
  ]);
});
