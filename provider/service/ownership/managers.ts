import { type Finding, refusal } from "../../model/findings";
import { describeNodesOf } from "../../model/pools";
import type { Named } from "../../model/snapshot";
import type { Target } from "../resolve/resolution";

/** Notes the resource as the manager of its pools, and refuses each that another resource of the program has. */
export function declaredTwice({ session, spec }: Target, cluster: Named): Finding[] {
  const { workspace, urn, holder } = session.context;
  return spec.pools.flatMap(({ id, retired }) => {
    const first = workspace.manager(cluster.id, id, { urn, resource: holder.resource, retiring: retired });
    if (first === undefined || first.urn === urn) return [];
    const nodes = `${describeNodesOf(id)} of ${cluster.name}`;
    const [leaving, coming] = retired ? [holder.resource, first.resource] : [first.resource, holder.resource];
    return refusal({
      code: "pool-declared-twice",
      ...(first.retiring || retired
        ? {
            message: `"${leaving}" would remove the ${nodes}, which "${coming}" declares.`,
            fix: `To move the pool and keep them, run once with CKS_TAKE_OVER=${cluster.id}.`,
          }
        : {
            message: `"${first.resource}" and "${holder.resource}" both manage the ${nodes}.`,
            fix: "Keep one of them.",
          }),
    });
  });
}
