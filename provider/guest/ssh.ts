import type { Duplex } from "node:stream";
import type { Client, ConnectConfig, ServerHostKeyAlgorithm } from "ssh2";
import { formatDuration, MINUTE, SECOND } from "../model/duration";
import { CksError, NoAnswer } from "../model/errors";
import { LIMITS } from "../model/limits";
import type { Address } from "../model/snapshot";
import { BRING_ONLINE, INSPECT, parseReport, RESET_CPU_MANAGER, RESTART_KUBELET } from "./commands";
import type { OpenGuest } from "./guest";
import type { HostKeyCheck } from "./host-keys";
import type { Login } from "./login";

const COMMAND_TIMEOUT = 2 * MINUTE;
const HOST_KEY_ALGORITHMS: ServerHostKeyAlgorithm[] = [
  "ssh-ed25519",
  "ecdsa-sha2-nistp256",
  "ecdsa-sha2-nistp384",
  "ecdsa-sha2-nistp521",
  "rsa-sha2-512",
  "rsa-sha2-256",
];

export const openOverSsh: OpenGuest = async ({ name, address, login, hostKey, bastionKey }) => {
  const { bastion } = login;
  const jump =
    bastion && bastionKey && (await logIn("the bastion", { ...bastion, username: bastion.user }, login, bastionKey));
  try {
    const sock = jump && (await tunnel(jump, address));
    const client = await logIn(name, { ...address, username: login.user, sock }, login, hostKey);
    return {
      inspect: async () => parseReport(await run(client, name, INSPECT)),
      bringOnline: async () => void (await run(client, name, BRING_ONLINE)),
      restartKubelet: async (reset) => void (await run(client, name, reset ? RESET_CPU_MANAGER : RESTART_KUBELET)),
      etcdHealthy: () => askEtcd(client, name),
      close() {
        client.end();
        jump?.end();
      },
    };
  } catch (error) {
    jump?.end();
    throw error;
  }
};

async function logIn(
  name: string,
  to: ConnectConfig,
  { privateKey, passphrase, agent }: Login,
  hostKey: HostKeyCheck,
): Promise<Client> {
  const client = new (await import("ssh2")).default.Client();
  const wanted = HOST_KEY_ALGORITHMS.filter((algorithm) =>
    hostKey.types?.includes(algorithm.replace(/^rsa-.*/, "ssh-rsa")),
  );
  return new Promise((resolve, reject) => {
    const where = `${name} at ${to.host}:${to.port}`;
    client
      .on("ready", () => resolve(client.setNoDelay(true)))
      .on("close", () => reject(new NoAnswer(`${where} closed the SSH connection.`)))
      .on("error", (error) => {
        // ssh2 reports a dead agent and goes on to the next way of logging in.
        if (error.level === "agent") return;
        if (error.level !== "client-authentication")
          return reject(new NoAnswer(`No SSH connection to ${where} (${error.message}).`));
        reject(
          new CksError(
            "CKS_SSH_FAILED",
            `${where} accepted none of our SSH keys for user ${to.username}.`,
            'Give the private key of the cluster\'s key pair, or set rollout.method to "restart", which needs none.',
          ),
        );
      })
      .connect({
        ...to,
        privateKey,
        passphrase,
        agent,
        keepaliveInterval: 5 * SECOND,
        algorithms: wanted.length > 0 ? { serverHostKey: wanted } : undefined,
        // It must not be async: ssh2 would take the promise for a yes.
        hostVerifier(key: Buffer): boolean {
          try {
            hostKey.verify(key);
            return true;
          } catch (error) {
            reject(CksError.from(error));
            return false;
          }
        },
      });
  });
}

function tunnel(client: Client, { host, port }: Address): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => reject(new NoAnswer(`No SSH tunnel to ${host}:${port} (${String(error)}).`));
    try {
      client.forwardOut("127.0.0.1", 0, host, port, (error, stream) => (error ? fail(error) : resolve(stream)));
    } catch (error) {
      fail(error);
    }
  });
}

async function run(client: Client, name: string, command: string): Promise<string> {
  const lost = new NoAnswer(`The SSH connection to ${name} was lost.`);
  const stream = await new Promise<Duplex & { stderr: NodeJS.ReadableStream }>((resolve, reject) => {
    client.exec(command, (error, channel) => (error ? reject(lost) : resolve(channel)));
  }).catch(() => Promise.reject(lost));
  let errors = "";
  stream.stderr.on("data", (chunk: Buffer) => (errors = (errors + chunk.toString()).slice(-500)));
  const { output, code } = await collect(stream, name);
  // A lost connection closes the channel with no code, while the command runs on.
  if (code === undefined) throw lost;
  if (code !== 0)
    throw new CksError(
      "CKS_SSH_FAILED",
      `A command on ${name} ended with ${code ?? "a signal"}: ${errors.trim().replaceAll("\n", "; ")}`,
    );
  return output;
}

async function askEtcd(client: Client, name: string): Promise<boolean> {
  const stream = await tunnel(client, { host: "127.0.0.1", port: 2379 });
  stream.write("GET /health HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n");
  return /"health"\s*:\s*"?true/.test((await collect(stream, name)).output);
}

function collect(stream: Duplex, name: string): Promise<{ output: string; code?: number | null }> {
  return new Promise((resolve, reject) => {
    let output = "";
    const fail = (error: CksError): void => {
      clearTimeout(deadline);
      reject(error);
      stream.destroy();
    };
    const deadline = setTimeout(
      () => fail(new NoAnswer(`${name} was silent over SSH for ${formatDuration(COMMAND_TIMEOUT)}.`)),
      COMMAND_TIMEOUT,
    );
    stream
      .on("data", (chunk: Buffer) => {
        output += chunk.toString();
        if (output.length > LIMITS.guestOutputBytes)
          fail(
            new CksError("CKS_LIMIT", `${name} printed more than the limit of ${LIMITS.guestOutputBytes / 1024} KiB.`),
          );
      })
      .on("error", (error: Error) => fail(new NoAnswer(`The SSH connection to ${name} failed (${error.message}).`)))
      .on("close", (code?: number | null) => {
        clearTimeout(deadline);
        resolve({ output, code });
      });
  });
}
