import { opsKey, type Operator } from "./cloudstack";

export type ClientEnvironment = Record<
  "CLOUDSTACK_API_URL" | "CLOUDSTACK_API_KEY" | "CLOUDSTACK_SECRET_KEY" | "CKS_SSH_PRIVATE_KEY",
  string
>;

/** What a client needs to work as account `acme`, with the keys that it has now. */
export function clientEnvironment(apiUrl: string, operator: Operator): ClientEnvironment {
  const { apiKey, secretKey } = operator.keys();
  return {
    CLOUDSTACK_API_URL: apiUrl,
    CLOUDSTACK_API_KEY: apiKey,
    CLOUDSTACK_SECRET_KEY: secretKey,
    CKS_SSH_PRIVATE_KEY: opsKey().privateKey,
  };
}
