/** Debian's cloud kernel under QEMU, with busybox for a system and no udev to bring anything online. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { SUDO } from "./jail";
import { installed, unpacked } from "./programs";
import { Scratch } from "./scratch";
import { Shell } from "./shell";

// Behind the pipe the shell is not interactive, so it neither prompts nor echoes.
// Not `cat`: busybox's splices, and so holds the pipe's lock while it waits for the terminal.
const INIT = `#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
dmesg -n 1; stty -echo
echo booted
dd bs=4096 | sh`;

function kernel(): Promise<string> {
  const current = () =>
    /Depends: (linux-\S+)/.exec(execFileSync("apt-cache", ["depends", "linux-image-cloud-amd64"]).toString()).slice(1);
  const image = (root) => `boot/${fs.readdirSync(`${root}/boot`).find((name) => name.startsWith("vmlinuz"))}`;
  return unpacked("vmlinuz", current, image);
}

async function initramfs(scratch: Scratch): Promise<string> {
  const busybox = await unpacked(
    "busybox",
    () => ["busybox-static"],
    (root) => (fs.existsSync(`${root}/bin`) ? "bin/busybox" : "usr/bin/busybox"),
  );
  scratch.write({ "root/init": INIT, "root/bin/sudo": SUDO, "root/bin/systemctl": "#!/bin/sh\necho active" });
  fs.copyFileSync(busybox, scratch.path("root/bin/busybox"));
  const cwd = scratch.path("root");
  const input = fs.readdirSync(cwd, { recursive: true }).sort().join("\n");
  const archive = execFileSync(busybox, ["cpio", "-o", "-H", "newc"], {
    cwd,
    input,
    stdio: "pipe",
    maxBuffer: 2 ** 26,
  });
  fs.writeFileSync(scratch.path("initramfs"), archive);
  return scratch.path("initramfs");
}

export class VirtualMachine {
  shell: Shell;
  readonly #scratch = new Scratch();
  #devices = 0;

  /** With one CPU and 1 GiB. */
  async boot(): Promise<void> {
    this.shell = new Shell([
      installed("qemu-system-x86_64", "qemu-system-x86"),
      ...["-accel", "tcg", "-machine", "pc", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"],
      ...["-smp", "1,maxcpus=4,sockets=4,cores=1,threads=1", "-m", "1G,slots=4,maxmem=8G"],
      ...["-kernel", await kernel(), "-initrd", await initramfs(this.#scratch)],
      // `lpj` spares each new CPU a timing loop that takes seconds under emulation.
      ...["-append", "console=ttyS0 quiet panic=-1 lpj=4000000 memhp_default_state=offline", "-serial", "stdio"],
      ...["-qmp", `unix:${this.#scratch.path("qmp")},server=on,wait=off`],
    ]);
    await this.shell.expect(/booted\r\n/);
  }

  addCpu(socket: number): Promise<void> {
    const place = { "socket-id": socket, "core-id": 0, "thread-id": 0 };
    return this.#tellQemu("device_add", { driver: "qemu64-x86_64-cpu", id: `cpu${socket}`, ...place });
  }

  async addDimm(megabytes: number): Promise<void> {
    const memdev = `ram${this.#devices++}`;
    await this.#tellQemu("object-add", { "qom-type": "memory-backend-ram", id: memdev, size: megabytes * 2 ** 20 });
    await this.#tellQemu("device_add", { driver: "pc-dimm", id: `dimm-${memdev}`, memdev });
  }

  async close(): Promise<void> {
    await this.shell?.close();
    this.#scratch.remove();
  }

  async #tellQemu(execute: string, parameters: object): Promise<void> {
    const socket = connect(this.#scratch.path("qmp"));
    for (const request of [{ execute: "qmp_capabilities" }, { execute, arguments: parameters, id: "ours" }])
      socket.write(JSON.stringify(request));
    try {
      for await (const line of createInterface(socket)) {
        const { id, error } = JSON.parse(line);
        assert.equal(error, undefined, line);
        if (id === "ours") return;
      }
      assert.fail(`QEMU did not answer ${execute}.`);
    } finally {
      socket.destroy();
    }
  }
}
