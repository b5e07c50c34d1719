import { generate } from "selfsigned";
import type { AdminCredentials } from "../kubernetes/kubeconfig";
import { LOOPBACK } from "./ports";

export interface Certificates {
  admin: AdminCredentials;
  server: { ca: string; cert: string; key: string };
}

/** The name that every API server's certificate covers. */
export const SERVICE_NAME = "kubernetes";

const DNS_NAME = 2;
const IP_ADDRESS = 7;

/** A cluster's own authority, with the two certificates that kubeadm would issue from it. */
export async function issueCertificates(lacksPublicAddress: boolean): Promise<Certificates> {
  const common = { keyType: "ec", algorithm: "sha256", notBeforeDate: new Date(Date.now() - 3600_000) } as const;
  const authority = await generate([{ name: "commonName", value: "kubernetes" }], {
    ...common,
    extensions: [
      { name: "basicConstraints", cA: true, critical: true },
      { name: "keyUsage", keyCertSign: true, digitalSignature: true, critical: true },
    ],
  });
  const issued = { ...common, ca: { key: authority.private, cert: authority.cert } };
  const addresses = ["10.96.0.1", ...(lacksPublicAddress ? [] : [LOOPBACK])];
  const server = await generate([{ name: "commonName", value: "kube-apiserver" }], {
    ...issued,
    extensions: [
      { name: "extKeyUsage", serverAuth: true },
      {
        name: "subjectAltName",
        altNames: [
          { type: DNS_NAME, value: SERVICE_NAME },
          ...addresses.map((ip) => ({ type: IP_ADDRESS, ip }) as const),
        ],
      },
    ],
  });
  const subject = [
    { name: "commonName", value: "kubernetes-admin" },
    { name: "organizationName", value: "system:masters" },
  ];
  const admin = await generate(subject, { ...issued, extensions: [{ name: "extKeyUsage", clientAuth: true }] });
  return {
    admin: { ca: authority.cert, cert: admin.cert, key: admin.private },
    server: { ca: authority.cert, cert: server.cert, key: server.private },
  };
}
