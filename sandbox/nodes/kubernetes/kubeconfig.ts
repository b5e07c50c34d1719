import { stringify } from "yaml";
import type { Address } from "../../machines";

/** All in PEM. */
export interface AdminCredentials {
  ca: string;
  cert: string;
  key: string;
}

/** kubeadm's admin file. */
export function kubeconfigFor({ host, port }: Address, admin: AdminCredentials, tlsServerName?: string): string {
  const base64 = (pem: string): string => Buffer.from(pem).toString("base64");
  const cluster = {
    "certificate-authority-data": base64(admin.ca),
    server: `https://${host}:${port}`,
    "tls-server-name": tlsServerName,
  };
  const user = { "client-certificate-data": base64(admin.cert), "client-key-data": base64(admin.key) };
  const context = "kubernetes-admin@kubernetes";
  const config = {
    apiVersion: "v1",
    clusters: [{ cluster, name: "kubernetes" }],
    contexts: [{ context: { cluster: "kubernetes", user: "kubernetes-admin" }, name: context }],
    "current-context": context,
    kind: "Config",
    preferences: {},
    users: [{ name: "kubernetes-admin", user }],
  };
  return stringify(config, { indentSeq: false, lineWidth: 0 });
}
