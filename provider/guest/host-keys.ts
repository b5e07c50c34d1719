import { createHash, createHmac } from "node:crypto";
import { CksError } from "../model/errors";
import type { Address } from "../model/snapshot";

export interface HostKeyCheck {
  /** The key types that could pass, when only some can. */
  types?: string[];
  /** Throws unless the key is the one expected. */
  verify(key: Buffer): void;
}

export interface Host {
  /** What a pin is kept under: never the port, which CKS gives to another node after a removal. */
  id: string;
  name: string;
  address: Address;
  renumbered: boolean;
}

// A removal moves every later node down one port, so an entry may stand under a higher one.
const PORT_DRIFT = 100;

export function fingerprint(key: Buffer): string {
  return `SHA256:${createHash("sha256").update(key).digest("base64").replace(/=+$/, "")}`;
}

/** Checks against `knownHosts` where given. Otherwise the first key seen is written to `pins`. */
export function hostKeyCheck(host: Host, knownHosts: string | undefined, pins: Record<string, string>): HostKeyCheck {
  return knownHosts === undefined ? pinned(host, pins) : listed(host, knownHosts);
}

function pinned({ id, name }: Host, pins: Record<string, string>): HostKeyCheck {
  return {
    verify(key) {
      const seen = fingerprint(key);
      if ((pins[id] ??= seen) === seen) return;
      throw new CksError(
        "CKS_HOST_KEY",
        `The SSH host key of ${name} has changed from ${pins[id]} to ${seen}. No command was run on it.`,
        "If the change is genuine, list the new key in ssh.knownHosts.",
      );
    },
  };
}

function listed({ id, name, address, renumbered }: Host, knownHosts: string): HostKeyCheck {
  const ports = Array.from({ length: renumbered ? PORT_DRIFT : 1 }, (_, offset) => address.port + offset);
  const aliases = [id, name, ...ports.map((port) => (port === 22 ? address.host : `[${address.host}]:${port}`))].map(
    (alias) => alias.toLowerCase(),
  );
  const entries = knownHosts.split(/\\n|[\r\n]/).flatMap((line) => {
    const [, marker, hosts = "", type = "", key = ""] =
      /^\s*(?:(@\S+)\s+)?([^#\s]\S*)\s+(\S+)\s+(\S+)/.exec(line) ?? [];
    return key !== "" && aliases.some((alias) => matches(hosts, alias))
      ? [{ marker, type, key: Buffer.from(key, "base64") }]
      : [];
  });
  const trusted = entries.filter(({ marker }) => marker === undefined);
  return {
    types: trusted.length > 0 ? trusted.map(({ type }) => type) : undefined,
    verify(key) {
      const revoked = entries.some((entry) => entry.marker === "@revoked" && entry.key.equals(key));
      if (!revoked && trusted.some((entry) => entry.key.equals(key))) return;
      throw new CksError(
        "CKS_HOST_KEY",
        `The SSH host key of ${name}, ${fingerprint(key)}, is ${revoked ? "revoked" : "not listed for it"} in ssh.knownHosts. No command was run on it.`,
        `If the key is genuine, list it under ${name}.`,
      );
    },
  };
}

function matches(hosts: string, alias: string): boolean {
  const [, salt, hash] = /^\|1\|(.+)\|(.+)$/.exec(hosts) ?? [];
  if (salt !== undefined)
    return createHmac("sha1", Buffer.from(salt, "base64")).update(alias).digest("base64") === hash;
  const hits = hosts.split(",").filter((pattern) => {
    const source = pattern
      .replace(/^!/, "")
      .replace(/[^\w*?]/g, "\\$&")
      .replace(/\*+/g, ".*")
      .replaceAll("?", ".");
    return new RegExp(`^${source}$`, "i").test(alias);
  });
  return hits.length > 0 && !hits.some((pattern) => pattern.startsWith("!"));
}
