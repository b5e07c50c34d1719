import { createHmac } from "node:crypto";
import type { Cloud } from "../cloud";
import { ApiError } from "../errors";
import type { User } from "../records";
import type { RawParameters } from "./request";

const EXPIRES = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)$/;
const FURTHEST_EXPIRY_MS = 15 * 60_000;

export const UNVERIFIED = "unable to verify user credentials and/or request signature";

/** The user whose key the request names, if it has not expired. The signature is checked later. */
export function identify(cloud: Cloud, parameters: Map<string, string>): User {
  const user = cloud.all("users").find((candidate) => candidate.apiKey === parameters.get("apikey"));
  if (user === undefined || !parameters.has("signature") || !isFresh(cloud, parameters)) {
    throw new ApiError(401, UNVERIFIED);
  }
  return user;
}

function isFresh(cloud: Cloud, parameters: Map<string, string>): boolean {
  if (parameters.get("signatureversion") !== "3") return !cloud.settings.enforcePost;
  const expires = parameters.get("expires") ?? "";
  if (!EXPIRES.test(expires)) return false;
  const left = Date.parse(expires) - cloud.clock.now();
  return left >= 0 && !(cloud.settings.enforcePost && left > FURTHEST_EXPIRY_MS);
}

export function verifySignature(raw: RawParameters, user: User): void {
  const isSignature = (name: string): boolean => name.toLowerCase() === "signature";
  const names = [...raw.keys()].sort();
  const signed = names.filter((name) => !isSignature(name)).map((name) => `${name}=${javaEncode(raw.get(name) ?? "")}`);
  const expected = createHmac("sha1", user.secretKey).update(signed.join("&").toLowerCase()).digest("base64");
  if (raw.get(names.find(isSignature) ?? "") !== expected) throw new ApiError(401, UNVERIFIED);
}

/** Java's URLEncoder, which leaves fewer characters alone than JavaScript does. */
function javaEncode(value: string): string {
  return encodeURIComponent(value).replace(/[!'()~]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
}
