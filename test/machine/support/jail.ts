/** A made-up machine under bubblewrap, from which nothing can act on the real one's /sys or systemd. */
import fs from "node:fs";
import { installed } from "./programs";
import type { Scratch } from "./scratch";

export const SUDO = '#!/bin/sh\n[ "$1" = -n ] || exit 1\nshift\nexec "$@"';

/** Lays out the files in which Linux shows this much hardware, all online, with memory in blocks of 1 GiB. */
export function setHardware(scratch: Scratch, cpus: number, memoryGb: number, memTotalKb: number): void {
  const all = `0-${cpus - 1}`;
  scratch.write({
    "system/cpu/online": all,
    "system/cpu/present": all,
    "system/memory/block_size_bytes": "40000000",
    meminfo: `MemTotal: ${memTotalKb} kB\nMemFree: ${memTotalKb / 2} kB\nSwapTotal: 0 kB\nSwapFree: 0 kB`,
  });
  for (let cpu = 0; cpu < cpus; cpu++) {
    scratch.write({
      [`system/cpu/cpu${cpu}/topology/core_id`]: "0",
      [`system/cpu/cpu${cpu}/topology/physical_package_id`]: `${cpu}`,
      ...(cpu > 0 && { [`system/cpu/cpu${cpu}/online`]: "1" }),
    });
  }
  for (let block = 0; block < memoryGb; block++) scratch.write({ [`system/memory/memory${block}/online`]: "1" });
}

/**
 * The start of a command line. The real machine is read-only, its /run (and so systemd's sockets) is hidden, and PATH
 * leads only to `bin` in the scratch folder.
 */
export function jail(scratch: Scratch, uid: number): string[] {
  for (const folder of ["bin", "var/lib/kubelet"]) fs.mkdirSync(scratch.path(folder), { recursive: true });
  for (const program of ["sh", "cat", "grep", "rm", "sleep"])
    fs.symlinkSync(installed(program, "coreutils"), scratch.path(`bin/${program}`));
  return [
    installed("bwrap", "bubblewrap"),
    ...["--unshare-user", "--unshare-pid", "--unshare-uts", "--die-with-parent"],
    ...["--uid", `${uid}`, "--gid", `${uid}`, "--hostname", "worker"],
    ...["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"],
    ...["--tmpfs", "/run", "--bind", scratch.path("var"), "/var", "--bind", scratch.root, scratch.root],
    ...["--bind", scratch.path("system"), "/sys/devices/system"],
    ...["--ro-bind", scratch.path("meminfo"), "/proc/meminfo"],
    ...["--chdir", scratch.root, "--setenv", "PATH", scratch.path("bin")],
  ];
}
