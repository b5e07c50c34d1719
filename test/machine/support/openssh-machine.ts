/** OpenSSH's server on loopback, on a made-up machine whose `systemctl` only keeps a log. */
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { claimPorts, type PortBlock } from "../../../sandbox/nodes/served/ports";
import { jail, setHardware, SUDO } from "./jail";
import { installed, unpacked } from "./programs";
import { Scratch } from "./scratch";
import { Shell } from "./shell";

export const HOST_KEY_TYPES = ["ed25519", "ecdsa", "rsa"];

export class OpenSshMachine {
  readonly scratch = new Scratch();
  address: { host: string; port: number };
  #ports: PortBlock;
  #server: Shell;

  keygen(...args: string[]): string {
    const options = { cwd: this.scratch.root, stdio: "pipe" } as const;
    return execFileSync(installed("ssh-keygen", "openssh-client"), args, options).toString();
  }

  /** With 2 CPUs and 4 GiB. `cloud` logs in with the key `user`, and each host key is named for its type. */
  async boot(): Promise<void> {
    const { scratch } = this;
    const sshd = await unpacked(
      "sshd",
      () => ["openssh-server", "libwrap0"],
      () => "usr/sbin/sshd",
    );
    const libraries = path.resolve(sshd, "../../lib");
    // From 9.8 the server is several programs, which it looks for where they would be installed.
    const parts = Object.entries({ SshdSessionPath: "sshd-session", SshdAuthPath: "sshd-auth" })
      .filter(([, program]) => fs.existsSync(`${libraries}/openssh/${program}`))
      .map(([option, program]) => `${option} ${libraries}/openssh/${program}`);
    this.#ports = await claimPorts();
    this.address = { host: "127.0.0.1", port: this.#ports.firstSsh };
    for (const type of HOST_KEY_TYPES) this.keygen("-t", type, "-N", "", "-f", type);
    this.keygen("-t", "ed25519", "-N", "", "-f", "user");
    setHardware(scratch, 2, 4, 4021496);
    scratch.write({
      "bin/sudo": SUDO,
      "bin/systemctl": '#!/bin/sh\nif [ "$1" = is-active ]; then echo active; else echo "$*" >>systemctl.log; fi',
      passwd: `cloud:*:1000:1000::${scratch.root}:/bin/sh`,
      sshd_config: [
        `ListenAddress 127.0.0.1:${this.address.port}`,
        ...HOST_KEY_TYPES.map((type) => `HostKey ${scratch.path(type)}`),
        `AuthorizedKeysFile ${scratch.path("user.pub")}`,
        `SetEnv PATH=${scratch.path("bin")}`,
        `PermitOpen 127.0.0.1:${this.address.port}`,
        ...["PidFile none", "UsePAM no", "StrictModes no", "AuthenticationMethods publickey"],
        ...parts,
        ...(parts.length > 0 ? ["PerSourcePenalties no"] : []),
      ].join("\n"),
    });
    this.#server = new Shell([
      ...jail(scratch, 1000),
      ...["--ro-bind", scratch.path("passwd"), "/etc/passwd"],
      ...["--setenv", "LD_LIBRARY_PATH", `${libraries}/x86_64-linux-gnu`],
      ...[sshd, "-D", "-e", "-f", scratch.path("sshd_config")],
    ]);
    await this.#server.expect(/Server listening/);
  }

  async close(): Promise<void> {
    await this.#server?.close();
    await this.#ports?.release();
    this.scratch.remove();
  }
}
