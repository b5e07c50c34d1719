/** A real kubelet and containerd on a made-up machine, whose only way out leads to one API server. */
import { once } from "node:events";
import fs from "node:fs";
import { connect, createServer, type Server } from "node:net";
import path from "node:path";
import { kubeconfigFor, type AdminCredentials } from "../../../sandbox/nodes/kubernetes/kubeconfig";
import { jail, setHardware, SUDO } from "./jail";
import { installed, unpacked } from "./programs";
import { Scratch } from "./scratch";
import { Shell } from "./shell";

const KUBELET = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  featureGates: { KubeletInUserNamespace: true },
  containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
  enableServer: false,
  healthzPort: 0,
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failCgroupV1: false,
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  localStorageCapacityIsolation: false,
  resolvConf: "",
  kubeReserved: { cpu: "500m" },
  // Often, so that a test can see reports that are new and still stale.
  nodeStatusUpdateFrequency: "1s",
  nodeStatusReportFrequency: "1s",
};

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.conf_dir = "/var/cni"`;

const SYSTEMCTL = `#!/bin/sh
running() { [ -e /run/kubelet.pid ] && kill -0 "$(cat /run/kubelet.pid)" 2>/dev/null; }
stop() { if running; then kill "$(cat /run/kubelet.pid)"; fi; while running; do sleep 0.1; done; }
start() {
  running && return
  kubelet --config=kubelet.json --kubeconfig=kubeconfig >>kubelet.log 2>&1 &
  echo $! >/run/kubelet.pid
}
case "$*" in
  "is-active kubelet") if running; then echo active; else echo failed; exit 3; fi ;;
  "stop kubelet") stop ;;
  "start kubelet") start ;;
  "restart kubelet") stop; start ;;
  *) exit 1 ;;
esac`;

// The machine has a network of its own, so the API server is reached through a socket file.
const RELAY = `const net = require("node:net");
net.createServer((near) => {
  const far = net.connect("api.sock");
  near.on("error", () => far.destroy()).pipe(far).on("error", () => near.destroy()).pipe(near);
}).listen(6443, "127.0.0.1");`;

export class KubeletMachine {
  readonly scratch = new Scratch();
  shell: Shell;
  #relay: Server;

  /** With 2 CPUs and 4 GiB. Its Node is called `worker`. */
  async boot(api: { program: string; port: number; admin: AdminCredentials }, cpuManagerPolicy: string) {
    const { scratch } = this;
    const beside = path.join(path.dirname(api.program), "kubelet");
    const kubelet = fs.existsSync(beside) ? beside : installed("kubelet", "kubelet (from Kubernetes' repository)");
    const containerd = await unpacked(
      "containerd",
      () => ["containerd"],
      () => "usr/bin/containerd",
    );
    setHardware(scratch, 2, 4, 4021496);
    scratch.write({
      "bin/sudo": SUDO,
      "bin/systemctl": SYSTEMCTL,
      "kubelet.json": JSON.stringify({ ...KUBELET, cpuManagerPolicy }),
      kubeconfig: kubeconfigFor({ host: "127.0.0.1", port: 6443 }, api.admin),
      "containerd.toml": CONTAINERD,
      "var/cni/lo.conflist": JSON.stringify({ cniVersion: "0.3.1", name: "lo", plugins: [{ type: "loopback" }] }),
      "relay.cjs": RELAY,
    });
    for (const [name, target] of Object.entries({ kubelet, containerd, node: process.execPath }))
      fs.symlinkSync(target, scratch.path(`bin/${name}`));

    this.#relay = createServer((near) => {
      const far = connect(api.port, "127.0.0.1").on("error", () => near.destroy());
      near.on("error", () => far.destroy());
      near.pipe(far).pipe(near);
    });
    await once(this.#relay.listen(scratch.path("api.sock")), "listening");

    const asRoot = ["--unshare-net", "--cap-add", "ALL", "--ro-bind", "/dev/null", "/dev/kmsg"];
    this.shell = new Shell([...jail(scratch, 0), ...asRoot, "sh"]);
    await this.shell.run("node relay.cjs >relay.log 2>&1 & containerd -c containerd.toml >containerd.log 2>&1 &");
    await this.shell.run("until [ -S /run/containerd/containerd.sock ]; do kill -0 $! || exit 1; sleep 0.1; done");
    await this.shell.run("systemctl start kubelet");
  }

  async close(): Promise<void> {
    await this.shell?.close();
    this.#relay?.close();
    this.scratch.remove();
  }
}
