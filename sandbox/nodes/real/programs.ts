import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { kubeconfigFor } from "../kubernetes/kubeconfig";
import { SERVICE_NAME, type Certificates } from "../served/certificates";
import { LOOPBACK, type PortBlock } from "../served/ports";
import { tether, type Tethered } from "../tether";

/** Paths of the real programs. */
export interface KubernetesPrograms {
  etcd: string;
  apiserver: string;
  scheduler: string;
  controllerManager: string;
}

export interface PlaneSite {
  folder: string;
  ports: PortBlock;
  certificates: Certificates;
}

const START_TIMEOUT_MS = 120_000;
const POLL_MS = 100;
const LOG_TAIL_CHARACTERS = 2000;
const CONTROLLERS =
  "deployment,replicaset,daemonset,statefulset,job,disruption,nodelifecycle,taint-eviction-controller," +
  "podgc,garbagecollector,namespace,serviceaccount";
const CLIENT_FLAGS = {
  kubeconfig: "kubeconfig",
  "secure-port": 0,
  "leader-elect": false,
  "kube-api-qps": 200,
  "kube-api-burst": 400,
};

/** The four processes of a control plane. */
export class ControlPlaneProcesses {
  readonly #running: (Tethered & { name: string; log: string })[] = [];

  constructor(
    private readonly programs: KubernetesPrograms,
    private readonly site: PlaneSite,
  ) {}

  /** `answers` tells whether a GET of a path succeeds. */
  async start(graceMs: number, answers: (path: string) => Promise<boolean>): Promise<void> {
    this.#writeFiles();
    this.#startStorageAndApi();
    await this.#waitFor("its API server", () => answers("/readyz"));
    this.#run(this.programs.scheduler, CLIENT_FLAGS);
    this.#run(this.programs.controllerManager, {
      ...CLIENT_FLAGS,
      controllers: CONTROLLERS,
      "node-monitor-period": "1s",
      "node-monitor-grace-period": `${graceMs}ms`,
      "node-startup-grace-period": `${graceMs}ms`,
      "node-eviction-rate": 100,
    });
    await this.#waitFor("its controllers", () => answers("/api/v1/namespaces/default/serviceaccounts/default"));
  }

  /** With SIGKILL: an API server with open watches takes long over a polite request. */
  async kill(): Promise<void> {
    await Promise.all(this.#running.map((program) => program.kill()));
  }

  #writeFiles(): void {
    const { folder, ports, certificates } = this.site;
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const files = {
      "ca.crt": certificates.server.ca,
      "apiserver.crt": certificates.server.cert,
      "apiserver.key": certificates.server.key,
      "sa.key": privateKey.export({ type: "sec1", format: "pem" }),
      kubeconfig: kubeconfigFor({ host: LOOPBACK, port: ports.apiserver }, certificates.admin, SERVICE_NAME),
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(path.join(folder, name), content);
  }

  #startStorageAndApi(): void {
    const { ports } = this.site;
    const [clients, peers] = [`http://${LOOPBACK}:${ports.etcdClient}`, `http://${LOOPBACK}:${ports.etcdPeer}`];
    this.#run(this.programs.etcd, {
      "data-dir": "etcd",
      "unsafe-no-fsync": true,
      "listen-client-urls": clients,
      "advertise-client-urls": clients,
      "listen-peer-urls": peers,
      "initial-advertise-peer-urls": peers,
      "initial-cluster": `default=${peers}`,
    });
    this.#run(this.programs.apiserver, {
      "etcd-servers": clients,
      "bind-address": LOOPBACK,
      "secure-port": ports.apiserver,
      // Without these two it needs a default route, and complains of a loopback endpoint.
      "advertise-address": LOOPBACK,
      "endpoint-reconciler-type": "none",
      "tls-cert-file": "apiserver.crt",
      "tls-private-key-file": "apiserver.key",
      "client-ca-file": "ca.crt",
      "authorization-mode": "RBAC",
      "service-account-key-file": "sa.key",
      "service-account-signing-key-file": "sa.key",
      "service-account-issuer": "https://kubernetes.default.svc",
      "service-cluster-ip-range": "10.96.0.0/16",
      "disable-admission-plugins": "ServiceAccount",
    });
  }

  #run(program: string, flags: Record<string, string | number | boolean>): void {
    const command = [program, ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)];
    // No proxy or ETCD_* variable of the user's may reach it.
    const options = { cwd: this.site.folder, env: { PATH: process.env.PATH } };
    const running = { ...tether(command, ["ignore", "ignore", "pipe", "ignore"], options), name: program, log: "" };
    running.child.stderr?.on("data", (chunk: Buffer) => {
      running.log = (running.log + chunk.toString()).slice(-LOG_TAIL_CHARACTERS);
    });
    this.#running.push(running);
  }

  async #waitFor(what: string, isUp: () => Promise<boolean>): Promise<void> {
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!(await isUp())) {
      await sleep(POLL_MS);
      const dead = this.#running.find(({ child }) => child.exitCode !== null || child.signalCode !== null);
      if (dead) await dead.ended;
      if (dead) throw new Error(`Kubernetes did not start, because ${dead.name} ended:\n${dead.log}`);
      if (Date.now() > deadline) throw new Error(`Kubernetes did not start ${what}:\n${this.#running.at(-1)?.log}`);
    }
  }
}
