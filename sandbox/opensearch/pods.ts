import type { Operator } from "../cloudstack";
import type { Nodes } from "../nodes";

export interface PodSource {
  sandbox: { operator: Operator; nodes: Nodes };
  clusterId: string;
  namespace: string;
}

/** The pods whose process is alive, with their Nodes. A dead kubelet ends no process; a stopped VM ends them all. */
export async function livePods({ sandbox, clusterId, namespace }: PodSource): Promise<Map<string, string>> {
  const pods = await sandbox.nodes.cluster(clusterId).pods(namespace);
  const running = sandbox.operator.cluster(clusterId).members.filter(({ state }) => state === "Running");
  return new Map(
    pods.flatMap(({ name, node = "", phase }) =>
      phase === "Running" && running.some(({ nodeName }) => nodeName === node) ? [[name, node] as const] : [],
    ),
  );
}
