import { z } from "zod";
import type { Version } from "../../model/snapshot";
import { compareVersions } from "../../rules/releases";
import { optional, required } from "../arguments/annotations";
import { cloudShape } from "../arguments/schema";
import { flag, object } from "../arguments/types";
import { byName, defineQuery, findZone, zoneFilter } from "./query";

const version = z.object({
  id: required(z.string(), { text: "The version's id" }),
  name: required(z.string(), { text: "The version's name in CloudStack" }),
  version: required(z.string(), { text: 'The version as `kubernetesVersion` takes it, such as `"1.33.1"`' }),
  minCpus: required(z.number(), { text: "The fewest vCPUs that the version asks of a node" }),
  minMemoryMb: required(z.number(), { text: "The least memory that the version asks of a node" }),
  usable: required(flag, { text: "Whether a cluster can be created with the version, or upgraded to it" }),
  reason: optional(z.string(), { text: "Why the version is not usable" }),
});

function faultOf({ usable, disabled, semantic }: Version): string | undefined {
  if (usable) return undefined;
  return disabled ? `An administrator has disabled ${semantic}` : `The ISO of ${semantic} is not ready`;
}

export const getVersions = defineQuery({
  text: "Lists the Kubernetes versions, newest first",
  args: object({
    zone: zoneFilter,
    minor: optional(z.string().regex(/^\d+\.\d+$/, 'must be a minor version such as "1.33"'), {
      unset: "every minor version",
      text: 'Only the patch releases of this minor version, such as `"1.33"`',
    }),
    includeUnusable: optional(flag, {
      default: false,
      text: "Also lists those that are disabled, or whose ISO is not ready",
    }),
    ...cloudShape,
  }),
  result: z.object({ versions: required(z.array(version), { text: "Newest first" }) }),
  async answer(session, { minor, includeUnusable }, references) {
    const all = await session.cloud.versions((await findZone(session, references))?.id);
    const versions = all
      .filter(({ usable }) => usable || includeUnusable)
      .filter(({ semantic }) => minor === undefined || semantic.startsWith(`${minor}.`))
      .sort((a, b) => compareVersions(b.semantic, a.semantic) || byName(a, b))
      .map((one) => {
        const { id, name, semantic, minCpus, minMemoryMb, usable } = one;
        return { id, name, version: semantic, minCpus, minMemoryMb, usable, reason: faultOf(one) };
      });
    return { versions };
  },
});
