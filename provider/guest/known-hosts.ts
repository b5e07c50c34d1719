import { createHmac } from "node:crypto";
import type { Address } from "../model/snapshot";

/** One line of an OpenSSH known_hosts file. An alias is given in lower case. */
export interface KnownHost {
  marker?: string;
  type: string;
  key: Buffer;
  includes: (alias: string) => boolean;
  /** By a pattern that starts with `!`. */
  excludes: (alias: string) => boolean;
}

export function hostAlias({ host, port }: Address): string {
  return (port === 22 ? host : `[${host}]:${port}`).toLowerCase();
}

/** Passes over lines that are no entry, as OpenSSH does. A CI variable may hold its line ends as `\n`. */
export function parseKnownHosts(text: string): KnownHost[] {
  return text.split(/\\n|[\r\n]/).flatMap((line) => {
    const [, marker, hosts = "", type = "", key] = /^\s*(?:(@\S+)\s+)?([^#\s]\S*)\s+(\S+)\s+(\S+)/.exec(line) ?? [];
    return key === undefined ? [] : [{ marker, type, key: Buffer.from(key, "base64"), ...matchers(hosts) }];
  });
}

function matchers(hosts: string): Pick<KnownHost, "includes" | "excludes"> {
  const [, salt, hash] = /^\|1\|(.+)\|(.+)$/.exec(hosts) ?? [];
  if (salt !== undefined) {
    return {
      includes: (alias) => createHmac("sha1", Buffer.from(salt, "base64")).update(alias).digest("base64") === hash,
      excludes: () => false,
    };
  }
  const patterns = hosts.split(",");
  return {
    includes: anyOf(patterns.filter((pattern) => !pattern.startsWith("!"))),
    excludes: anyOf(patterns.filter((pattern) => pattern.startsWith("!")).map((pattern) => pattern.slice(1))),
  };
}

function anyOf(patterns: string[]): (alias: string) => boolean {
  const expressions = patterns.map((pattern) => {
    const source = pattern
      .replace(/[^\w*?]/g, "\\$&")
      .replace(/\*+/g, ".*")
      .replaceAll("?", ".");
    return new RegExp(`^${source}$`, "i");
  });
  return (alias) => expressions.some((expression) => expression.test(alias));
}
