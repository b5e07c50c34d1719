import { type Cloud, unlessRefused } from "../cloudstack/cloud";
import type { ClusterReply } from "../cloudstack/replies";
import type { Network, Vm } from "../model/snapshot";

/** Where each VM's port 22 can be reached now. CKS renumbers the ports at every size change. */
export async function observeSshAddresses(cloud: Cloud, record: ClusterReply, vms: readonly Vm[]): Promise<Network> {
  if (record.networkid === undefined) return { kind: "direct", ssh: {} };
  const [network] = await cloud.networks({ id: record.networkid });
  if (network?.type === "Shared" || network?.ip4routing) {
    const addresses = vms.flatMap(({ id, privateIp }) =>
      privateIp === undefined ? [] : [[id, { host: privateIp, port: 22 }] as const],
    );
    return { kind: "direct", ssh: Object.fromEntries(addresses) };
  }
  const forwards = (await cloud.forwards(record.networkid)).filter((rule) => rule.privateport === 22);
  return {
    kind: network?.vpcid === undefined ? "isolated" : "vpc",
    ssh: Object.fromEntries(
      forwards.map((rule) => [
        rule.virtualmachineid ?? "",
        { host: rule.ipaddress, port: rule.publicport, ruleId: rule.id },
      ]),
    ),
  };
}

export async function observeNetwork(cloud: Cloud, record: ClusterReply, vms: readonly Vm[]): Promise<Network> {
  const network = await observeSshAddresses(cloud, record, vms);
  if (network.kind !== "isolated" || record.ipaddressid === undefined) return network;
  const rules = await unlessRefused(cloud.firewallRules(record.ipaddressid));
  return {
    ...network,
    firewall: rules?.map((rule) => ({ protocol: rule.protocol, startPort: rule.startport, endPort: rule.endport })),
  };
}
