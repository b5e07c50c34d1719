/** The options that stand for a resource's access arguments. */
import { Option } from "commander";
import type { Properties } from "../service/arguments/inputs";

/** Each stands for the access argument at its path. */
export const ACCESS = [
  ["--profile <name>", "connection.profile", "a section of a credentials file"],
  ["--project <name>", "project", "the project that owns the cluster (default: look in all)"],
  ["--account <name>", "account", "another account that owns the cluster; needs --domain"],
  ["--domain <name>", "domain", "the domain of --account"],
  ["--env-prefix <prefix>", "connection.envPrefix", "read PREFIX_API_URL and so on"],
  ["--ca <file>", "connection.ca", "the certificates to trust for CloudStack"],
  ["--insecure", "connection.insecure", "do not verify CloudStack's certificate"],
  ["--release <version>", "connection.release", "the version of a CloudStack that hides it"],
  [
    "--kubernetes-server <url>",
    "kubernetes.server",
    "the API server's URL, where CloudStack's does not work from here",
  ],
  ["--ssh-bastion <host>", "ssh.bastion", "a jump host, as [user@]host[:port]"],
] as const;

export function accessIn(options: Properties): Properties {
  const access: Properties = {};
  for (const [flags, path] of ACCESS) {
    const value = options[new Option(flags).attributeName()];
    const [outer = "", inner] = path.split(".");
    if (value !== undefined)
      access[outer] = inner ? { ...(access[outer] as Properties | undefined), [inner]: value } : value;
  }
  return access;
}

/** The service's messages name arguments, and here the user has typed options. */
export function inOptions(message: string): string {
  return ACCESS.reduce(
    (text, [flags, path]) => (path.includes(".") ? text.replaceAll(path, flags.replace(/ .*/, "")) : text),
    message.replace(/^connection: /, ""),
  );
}
