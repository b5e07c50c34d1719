/** Checks that several commands share. */
import type { Cloud } from "../cloud";
import { refuse } from "../errors";
import type { Offering, Version } from "../records";

export const CKS_MINIMUM = "needs minimum 2 vCPUs and 2048 MB RAM";

export function isBelowCksMinimum(offering: Offering): boolean {
  return offering.cpus < 2 || offering.memoryMb < 2048;
}

export function versionShortfall(offering: Offering, version: Version): string | undefined {
  if (offering.cpus < version.minCpus) return `needs minimum ${version.minCpus} vCPUs`;
  if (offering.memoryMb < version.minMemoryMb) return `needs minimum ${version.minMemoryMb} MB RAM`;
  return undefined;
}

export function checkSizeLimit(cloud: Cloud, nodes: number): void {
  const limit = cloud.settings.maxClusterSize;
  if (nodes > limit) refuse(`Maximum cluster size can not exceed ${limit}. Please contact your administrator`);
}

export function checkEndpointUrl(cloud: Cloud): void {
  if (cloud.settings.endpointUrlSet) return;
  refuse("Global setting endpoint.url has to be set to the Management Server's API end point");
}

export function compareVersions(a: string, b: string): number {
  return a.localeCompare(b, "en", { numeric: true });
}

export function supportsHa(version: Version): boolean {
  return compareVersions(version.semantic, "1.16.0") >= 0;
}

export const supportsAutoscaling = supportsHa;
