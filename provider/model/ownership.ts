import { z } from "zod";
import { decodeMark, encodeMark } from "./marks";

// Stored on users' clusters, like the marks.
const OWNER = "pulumi-cks.io/owner ";
export const SAVED = "pulumi-cks.io/saved: this cluster is in a Pulumi stack's state";
export const REPORTED = "pulumi-cks.io/reported: this cluster's unfinished creation was reported to Pulumi";

const owner = z.object({
  n: z.number(),
  stack: z.string(),
  resource: z.string(),
  token: z.string(),
  claim: z.string(),
});

/**
 * `token` stands for the resource through renames, and `claim` for one entry in a stack's state: a replacement has the
 * same token and another claim. The highest `n` is the owner.
 */
export type Owner = z.infer<typeof owner>;

export interface Ownership {
  owner?: Owner;
  /** The ids of the annotations that name an owner, now or earlier. */
  annotationIds: string[];
  /** Pulumi has recorded the cluster's creation, so it is not one that a lost run left half made. */
  saved: boolean;
  /** Its creation failed or timed out, and Pulumi was given its id. */
  reported: boolean;
}

export function ownerAnnotation(fields: Owner): string {
  return OWNER + encodeMark(fields);
}

export function readOwnership(annotations: readonly { id: string; annotation: string }[]): Ownership {
  const marks = annotations.filter(({ annotation }) => annotation.startsWith(OWNER));
  const owners = marks.map(({ annotation }) => decodeMark(owner, OWNER.trim(), annotation.slice(OWNER.length)));
  return {
    owner: owners.sort((a, b) => a.n - b.n || a.claim.localeCompare(b.claim)).at(-1),
    annotationIds: marks.map(({ id }) => id),
    saved: annotations.some(({ annotation }) => annotation === SAVED),
    reported: annotations.some(({ annotation }) => annotation === REPORTED),
  };
}

/** The description is the only thing that is written atomically with a new cluster, so the token goes there. */
export function describeWithToken(description: string, token: string): string {
  return `${description} [pulumi-cks ${token}]`;
}

export function splitDescription(text: string): { description: string; token?: string } {
  const [, description = text, token] = /^([^]*) \[pulumi-cks ([\w-]+)\]$/.exec(text) ?? [];
  return { description, token };
}
