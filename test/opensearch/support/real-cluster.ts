import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tether, type Tethered } from "../../../sandbox/nodes/tether";
import { ensureOpenSearch } from "./programs";

const NAMES = ["data-0", "data-1", "data-2"];
/** OpenSearch refuses to run as root. */
const USER = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : undefined;
const JVM_OPTIONS = ["-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];
const START_WITHIN_MS = 300_000;

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as net.AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** Three real nodes on loopback. */
export class RealCluster {
  readonly nodes = new Map<string, { url: string; process: Tethered; log: string }>();
  readonly #scratch = fs.mkdtempSync(path.join(os.tmpdir(), "cks-opensearch-"));

  async start(): Promise<void> {
    const programs = await ensureOpenSearch();
    const ports = await freePorts(2 * NAMES.length);
    const transports = ports.splice(NAMES.length);
    fs.chmodSync(this.#scratch, 0o755);
    NAMES.forEach((name, at) => this.#launch(programs, name, ports[at], transports[at], transports));
    for (const deadline = Date.now() + START_WITHIN_MS; !(await this.#isFormed()); await sleep(500)) {
      for (const [name, { process, log }] of this.nodes)
        assert.ok(process.child.exitCode === null && Date.now() < deadline, `${name} did not start:\n${log}`);
    }
  }

  /** Resolves with the body of a 200. A string is sent as it is. */
  async call(node: string, method: string, path: string, body?: object | string) {
    const response = await fetch(this.nodes.get(node).url + path, {
      method,
      headers: { "content-type": "application/json" },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    const text = await response.text();
    assert.equal(response.status, 200, text);
    return JSON.parse(text);
  }

  async close(): Promise<void> {
    await Promise.all([...this.nodes.values()].map(({ process }) => process.kill()));
    fs.rmSync(this.#scratch, { recursive: true, force: true, maxRetries: 3 });
  }

  #isFormed(): Promise<boolean> {
    const asked = NAMES.map((name) => this.call(name, "GET", "/_cluster/health?wait_for_nodes=3&timeout=1s"));
    return Promise.allSettled(asked).then((answers) => answers.every(({ status }) => status === "fulfilled"));
  }

  #launch({ opensearch, java }, name: string, http: number, transport: number, seeds: number[]): void {
    const home = path.join(this.#scratch, name);
    const settings = {
      "node.name": name,
      "network.host": "127.0.0.1",
      "http.port": http,
      "transport.port": transport,
      "discovery.seed_hosts": seeds.map((port) => `127.0.0.1:${port}`),
      "cluster.initial_cluster_manager_nodes": NAMES,
      // A developer's nearly full disk must not keep shards from moving.
      "cluster.routing.allocation.disk.threshold_enabled": false,
      "path.data": path.join(home, "data"),
      "path.logs": path.join(home, "logs"),
    };
    const config = path.join(home, "config");
    fs.mkdirSync(config, { recursive: true });
    fs.writeFileSync(path.join(config, "opensearch.yml"), JSON.stringify(settings, null, 2));
    fs.writeFileSync(path.join(config, "jvm.options"), [...JVM_OPTIONS, `-Djava.io.tmpdir=${home}`].join("\n"));
    fs.copyFileSync(path.join(opensearch, "config/log4j2.properties"), path.join(config, "log4j2.properties"));
    if (USER) for (const folder of [home, config]) fs.chownSync(folder, USER.uid, USER.gid);

    const env = { PATH: process.env.PATH, JAVA_HOME: java, OPENSEARCH_PATH_CONF: config, OPENSEARCH_TMPDIR: home };
    const options = { cwd: home, env, ...USER };
    const started = tether([path.join(opensearch, "bin/opensearch")], ["ignore", "pipe", "pipe", "ignore"], options);
    const node = { url: `http://127.0.0.1:${http}`, process: started, log: "" };
    for (const stream of [started.child.stdout, started.child.stderr])
      stream.on("data", (chunk) => (node.log = (node.log + chunk).slice(-4000)));
    this.nodes.set(name, node);
  }
}
