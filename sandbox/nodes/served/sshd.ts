import { createServer } from "node:http";
import type { Socket } from "node:net";
import { Duplex } from "node:stream";
import { Server, utils, type AuthContext, type Connection, type ServerChannel } from "ssh2";
import type { Boot, Guest } from "../guest/guest";
import { GuestCommand } from "./guest-command";
import { LOOPBACK } from "./ports";

const USER = "cloud";
const ETCD_CLIENT_PORT = 2379;

/** Speaks SSH on a connection as this guest's sshd. `track` is given each command that it starts. */
export function serveSsh(socket: Socket, guest: Guest, folder: string, track: (work: Promise<void>) => void): void {
  const boot = guest.running;
  if (!boot || !guest.acceptsSsh) return void socket.resetAndDestroy();
  socket.setNoDelay(true);
  socket.once(
    "close",
    guest.onDisconnect(() => socket.destroy()),
  );
  const server = new Server({ hostKeys: [guest.hostKey.private] }, (connection: Connection) => {
    connection.on("error", () => socket.destroy());
    connection.on("authentication", (attempt) => {
      if (isAuthorized(guest, attempt)) attempt.accept();
      else attempt.reject(["publickey"]);
    });
    connection.on("session", (acceptSession) => {
      acceptSession().on("exec", (accept, _reject, { command }) =>
        track(execute(accept(), guest, boot, command, folder)),
      );
    });
    connection.on("tcpip", (accept, reject, { destIP, destPort }) => {
      const toEtcd = [LOOPBACK, "localhost", guest.spec.privateIp].includes(destIP) && destPort === ETCD_CLIENT_PORT;
      if (toEtcd && guest.spec.role === "etcd") serveEtcd(accept(), guest);
      else reject();
    });
  });
  server.injectSocket(socket);
}

function isAuthorized(guest: Guest, attempt: AuthContext): boolean {
  if (attempt.method !== "publickey" || attempt.username !== USER) return false;
  const { key, signature, blob, hashAlgo } = attempt;
  return guest.spec.authorizedKeys.some((line) => {
    const allowed = utils.parseKey(line);
    if (allowed instanceof Error || !allowed.getPublicSSH().equals(key.data)) return false;
    // With no signature the client only asks whether this key would do. `verify` returns an Error for a malformed one.
    return !signature || !blob || allowed.verify(blob, signature, hashAlgo) === true;
  });
}

async function execute(
  channel: ServerChannel,
  guest: Guest,
  boot: Boot,
  command: string,
  folder: string,
): Promise<void> {
  channel.on("error", () => undefined);
  try {
    const { status, stdout, stderr } = await new GuestCommand(guest, boot, command, folder).run(channel);
    channel.stderr.write(stderr);
    channel.write(stdout);
    if (status === null) channel.exit("KILL");
    else channel.exit(status);
  } catch (error) {
    channel.stderr.write(`The sandbox could not run the command: ${String(error)}\n`);
    channel.exit(1);
  }
  channel.end();
}

function serveEtcd(channel: ServerChannel, guest: Guest): void {
  const etcd = createServer((request, response) => {
    response.setHeader("connection", "close");
    if (!/^\/health(\?|$)/.test(request.url ?? "")) return void response.writeHead(404).end("404 page not found\n");
    guest.recordCall("client", "etcdHealth", false);
    const healthy = guest.etcdHealthy;
    response.statusCode = healthy ? 200 : 503;
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ health: String(healthy), reason: healthy ? "" : "RAFT NO LEADER" }));
  });
  // An ssh2 channel has a `server` flag and a `destroy` of its own, both of which Node's HTTP server would trip over.
  etcd.emit("connection", Duplex.from({ readable: channel, writable: channel }));
}
