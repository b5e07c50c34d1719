import { isIP } from "node:net";
import type { Call } from "../api/command";
import { ownerFor, requireAccess } from "../api/scope";
import { SYSTEM_TEMPLATE } from "../catalogue";
import { estimateFindsRoom, quotaExcess } from "../compute/limits";
import { overlaps } from "../compute/networks";
import { refuse } from "../errors";
import type { ClusterDesign, Network, Version } from "../records";
import { totalSize } from "./create";
import { recordedCount, ROLES, storedOffering } from "./members";
import { nodeAffinityGroups, nodeOfferings, nodeTemplates } from "./node-maps";
import {
  checkEndpointUrl,
  checkSizeLimit,
  CKS_MINIMUM,
  isBelowCksMinimum,
  supportsHa,
  versionShortfall,
} from "./requirements";

/** All that is refused before a cluster exists, in the server's order. Names are not checked at all. */
export function checkCreate(call: Call, managed: boolean): ClusterDesign {
  const { cloud, args } = call;
  if (managed) checkEndpointUrl(cloud);
  const design = readDesign(call, managed);
  if (!managed) return design;

  if (design.controlNodes < 1) refuse(`Invalid cluster control nodes count: ${design.controlNodes}`);
  if (design.size < 1) refuse(`Invalid cluster size: ${args.text("size") ?? null}`);
  checkSizeLimit(cloud, design.size + design.controlNodes);
  checkZone(design);
  checkOfferings(design, checkVersion(design));
  const keyPair = args.text("keypair");
  if (keyPair !== undefined && design.keyPair === undefined) {
    refuse(`Given SSH key pair with name: ${keyPair} was not found for the account ${design.owner.name}`);
  }
  checkRegistryAndBalancer(call, design);
  const hypervisor = args.text("hypervisor") ?? cloud.hypervisor;
  if (hypervisor.toLowerCase() !== cloud.hypervisor.toLowerCase() || !estimateFindsRoom(cloud, totalSize(design))) {
    refuse(`Creating Kubernetes cluster failed due to insufficient capacity in zone : ${design.zone.name}`);
  }
  design.templates = nodeTemplates(call);
  if (!cloud.find("templates", SYSTEM_TEMPLATE).ready) {
    refuse(`Not able to find the System or Routing template in ready state for the zone ${design.zone.id}`);
  }
  if (design.network !== undefined) checkNetwork(call, design, design.network);
  else if (quotaExcess(cloud, design.owner, { networks: 1 }) !== undefined) {
    refuse(`Unable to create network for the Kubernetes cluster: ${design.name}`);
  }
  return design;
}

function readDesign(call: Call, managed: boolean): ClusterDesign {
  const { cloud, args } = call;
  const [name, owner, rootDiskGb] = [args.text("name") ?? "", ownerFor(call), args.number("noderootdisksize") ?? 8];
  if (rootDiskGb < 8) refuse("Provided node root disk size is lesser than default size of 8GB");
  return {
    name,
    description: args.text("description") ?? name,
    owner,
    zone: args.subject("zones", "zoneid"),
    managed,
    version: args.row("versions", "kubernetesversionid"),
    size: args.number("size") ?? 0,
    controlNodes: args.number("controlnodes") ?? 1,
    etcdNodes: args.number("etcdnodes") ?? 0,
    offering: args.row("offerings", "serviceofferingid"),
    offerings: nodeOfferings(call),
    templates: {},
    affinityGroups: nodeAffinityGroups(call),
    network: args.row("networks", "networkid"),
    keyPair: cloud.all("keyPairs").find((pair) => pair.owner === owner && pair.name === args.text("keypair")),
    cni: args.row("cniConfigurations", "cniconfigurationid"),
    csi: args.flag("enablecsi") ?? false,
    rootDiskGb,
  };
}

function checkZone({ zone, network }: ClusterDesign): void {
  if (!zone.enabled) refuse(`Cannot perform this operation, zone ID: ${zone.id} is currently disabled`);
  if (zone.edge && network === undefined) {
    refuse("Kubernetes clusters cannot be created on an edge zone without an existing network");
  }
}

function checkVersion({ version, zone, controlNodes }: ClusterDesign): Version {
  if (version === undefined) refuse("Unable to find given Kubernetes version in supported versions");
  const subject = `Kubernetes version ID: ${version.id}`;
  if (!version.enabled) refuse(`${subject} is in Disabled state`);
  if (version.zone !== undefined && version.zone !== zone)
    refuse(`${subject} is not available for zone ID: ${zone.id}`);
  if (controlNodes > 1 && !supportsHa(version)) {
    refuse("HA support is available only for Kubernetes version 1.16.0 and above");
  }
  if (!version.isoReady) refuse(`ISO associated with ${subject} is not in Ready state for datacenter ID: ${zone.id}`);
  return version;
}

function checkOfferings(design: ClusterDesign, version: Version): void {
  for (const role of ROLES.filter((other) => recordedCount(design, other) > 0)) {
    const offering = storedOffering(design, role);
    if (offering === undefined) {
      refuse("When serviceofferingid is not specified, service offerings for each node type must be specified");
    }
    const unsuitable = `Given service offering ID: ${offering.id} for ${role.toUpperCase()} nodes is not suitable:`;
    if (offering.custom) refuse(`${unsuitable} Custom service offerings are not supported for creating clusters`);
    if (isBelowCksMinimum(offering)) refuse(`${unsuitable} Kubernetes cluster template(CoreOS) ${CKS_MINIMUM}`);
    const shortfall = versionShortfall(offering, version);
    if (shortfall !== undefined) refuse(`${unsuitable} Kubernetes version ID: ${version.id} ${shortfall}`);
  }
}

function checkRegistryAndBalancer({ cloud, args }: Call, { network }: ClusterDesign): void {
  const url = args.text("dockerregistryurl");
  const given = [url, args.text("dockerregistryusername"), args.text("dockerregistrypassword")].filter(Boolean).length;
  if (given > 0 && given < 3)
    refuse("All the docker private registry parameters (username, password, url) are required");
  if (url !== undefined && !URL.canParse(url)) refuse("Invalid docker registry url specified");

  const balancer = args.text("externalloadbalanceripaddress");
  if (balancer !== undefined && isIP(balancer) === 0) refuse("Invalid external load balancer IP address");
  if (balancer !== undefined && network?.kind !== "shared") {
    refuse("externalloadbalanceripaddress parameter must be specified along with a Shared type of network");
  }
  if (given > 0 && !cloud.settings.experimentalFeatures) {
    refuse("Private registry for the Kubernetes cluster is an experimental feature");
  }
}

function checkNetwork(call: Call, design: ClusterDesign, network: Network): void {
  const subject = `Network ID: ${network.id}`;
  if (network.removed) refuse("Unable to find network with given ID");
  if (network.kind !== "shared") requireAccess(call, network.owner, 530);
  if (network.address === undefined) {
    if (design.controlNodes === 1 || call.args.text("externalloadbalanceripaddress") !== undefined) return;
    refuse(`Multi-control node, HA Kubernetes cluster with ${subject} needs an external load balancer IP address`);
  }
  if (call.cloud.all("clusters").some((cluster) => cluster.network === network)) {
    refuse(`${subject} is already under use by another Kubernetes cluster`);
  }
  const needed = [
    { start: 6443, end: 6443 },
    { start: 2222, end: 2222 + design.size + design.controlNodes - 1 },
  ];
  if (network.address.firewall.some(({ ports }) => ports && needed.some((range) => overlaps(range, ports)))) {
    refuse(`${subject} has conflicting firewall rules to provision Kubernetes cluster`);
  }
}
