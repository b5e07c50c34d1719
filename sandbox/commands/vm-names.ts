import type { ClusterView, VmView } from "../cloudstack";
import type { ServedSandbox } from "../served-sandbox";

export type Sandbox = Pick<ServedSandbox, "operator" | "nodes" | "clock">;

/** Such as `worker-2`: the VM's role, and its place among the cluster's VMs of that role, oldest first. */
export function shortName({ members }: ClusterView, vm: VmView): string {
  return `${vm.role}-${members.filter(({ role }) => role === vm.role).findIndex(({ id }) => id === vm.id) + 1}`;
}

export function findVm({ operator }: Sandbox, given: string): VmView {
  const found = operator.clusters().flatMap((cluster) =>
    cluster.members.filter((vm) => {
      const short = shortName(cluster, vm);
      return [vm.id, vm.name, short, `${cluster.name}/${short}`].includes(given);
    }),
  );
  const [vm, ...others] = found;
  if (vm === undefined) throw new Error(`No cluster has a VM "${given}". \`cks-sandbox list\` shows the VMs.`);
  if (others.length > 0)
    throw new Error(
      `"${given}" fits several VMs. Give one of these names: ${found.map(({ name }) => name).join(", ")}.`,
    );
  return vm;
}
