import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:net";

export const LOOPBACK = "127.0.0.1";

// Below the range that systems hand out by themselves, so that a port is still free after its server was down.
const FIRST_PORT = 10_240;
const BLOCKS = 35;
const BLOCK_SIZE = 640;

/** One cluster's ports. CloudStack counts SSH ports upward from the first, so they have to be consecutive. */
export interface PortBlock {
  front: number;
  apiserver: number;
  etcdClient: number;
  etcdPeer: number;
  firstSsh: number;
  firstEtcdSsh: number;
  last: number;
  release(): Promise<void>;
}

export async function listen(server: Server, port: number): Promise<void> {
  await once(server.listen(port, LOOPBACK), "listening");
}

export function stopListening(server: Server): Promise<void> {
  return new Promise((resolve) => server.close(() => resolve()));
}

/** Listening on a block's first port claims it, against other sandboxes too. */
export async function claimPorts(): Promise<PortBlock> {
  const start = randomInt(BLOCKS);
  for (let tried = 0; tried < BLOCKS; tried++) {
    const first = FIRST_PORT + ((start + tried) % BLOCKS) * BLOCK_SIZE;
    const last = first + BLOCK_SIZE - 1;
    const claim = await occupy(first);
    if (!claim) continue;
    const release = (): Promise<void> => stopListening(claim);
    if (await allFree(first + 1, last)) {
      const servers = { front: first + 1, apiserver: first + 2, etcdClient: first + 3, etcdPeer: first + 4 };
      return { ...servers, firstSsh: first + 10, firstEtcdSsh: last - 19, last, release };
    }
    await release();
  }
  throw new Error(`There are no ${BLOCK_SIZE} free ports in a row on ${LOOPBACK} for another cluster.`);
}

function occupy(port: number): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy());
  return listen(server, port).then(
    () => server,
    () => undefined,
  );
}

async function allFree(first: number, last: number): Promise<boolean> {
  for (let port = first; port <= last; port++) {
    const server = await occupy(port);
    if (!server) return false;
    await stopListening(server);
  }
  return true;
}
