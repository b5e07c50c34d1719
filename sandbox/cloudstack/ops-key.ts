import { utils } from "ssh2";

export interface SshKey {
  publicKey: string;
  privateKey: string;
}

let key: SshKey | undefined;

/** The key behind key pair `ops`, made once for the process. */
export function opsKey(): SshKey {
  while (key === undefined) {
    const pair = utils.generateKeyPairSync("ed25519");
    // About one in three hundred of the keys that ssh2 makes is one that it cannot read back.
    const readable = [pair.private, pair.public].every((half) => !(utils.parseKey(half) instanceof Error));
    if (readable) key = { publicKey: pair.public, privateKey: pair.private };
  }
  return key;
}
