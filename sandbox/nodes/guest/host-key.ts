import { utils } from "ssh2";

/** Both in OpenSSH's formats. The public one reads `ssh-ed25519 AAAA...`. */
export interface HostKey {
  public: string;
  private: string;
}

export function newHostKey(): HostKey {
  // About one in three hundred of the keys that ssh2 makes cannot be read back.
  for (;;) {
    const pair = utils.generateKeyPairSync("ed25519");
    if (!(utils.parseKey(pair.private) instanceof Error)) return { ...pair, public: pair.public.trim() };
  }
}
