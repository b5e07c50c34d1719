import { createHash } from "node:crypto";
import type { Command } from "../api/command";
import { listReply, matches, PAGING } from "../api/listing";
import { idOf, required, text } from "../api/parameters";
import { listScope, OWNER, ownerFields, ownerFor, SCOPE } from "../api/scope";
import { invalid } from "../errors";
import type { KeyPair } from "../records";

function keyPairReply({ id, name, owner, publicKey }: KeyPair): object {
  const digest = createHash("md5").update(publicKey.split(" ")[1] ?? "", "base64");
  return { id, name, ...ownerFields(owner), fingerprint: digest.digest("hex").replace(/..(?!$)/g, "$&:") };
}

export const keyPairCommands: Command[] = [
  {
    name: "listSSHKeyPairs",
    parameters: { ...PAGING, ...SCOPE, id: idOf("keyPairs"), name: text },
    answer(call) {
      const inScope = listScope(call);
      const pairs = call.cloud.all("keyPairs").filter((pair) => inScope(pair.owner) && matches(call, pair));
      return listReply(call, "sshkeypair", pairs, keyPairReply);
    },
  },
  {
    name: "registerSSHKeyPair",
    parameters: { ...OWNER, name: required(text), publickey: required({ ...text, length: 5120 }) },
    answer(call) {
      const { cloud, args } = call;
      const [owner, name, publicKey] = [ownerFor(call), args.text("name") ?? "", args.text("publickey")?.trim() ?? ""];
      if (!/^(ssh|ecdsa)-\S+ [A-Za-z0-9+/=]+( |$)/.test(publicKey)) invalid("Public key is invalid");
      if (cloud.all("keyPairs").some((pair) => pair.owner === owner && pair.name === name)) {
        invalid(`A key pair with name '${name}' already exists for this account.`);
      }
      return { keypair: keyPairReply(cloud.insert("keyPairs", { name, owner, publicKey })) };
    },
  },
];
