/** Commands and tunnels on an open SSH connection, each with a deadline. */
import type { Client, ClientCallback, ClientChannel } from "ssh2";
import { formatDuration, MINUTE, SECOND } from "../model/duration";
import { CksError, NoAnswer } from "../model/errors";
import { LIMITS } from "../model/limits";
import type { Address } from "../model/snapshot";

const OPEN_TIMEOUT = 20 * SECOND;
const COMMAND_TIMEOUT = 2 * MINUTE;
const ERROR_TAIL_CHARACTERS = 500;

/** The command's output, if it exits with 0. */
export async function run(client: Client, name: string, command: string): Promise<string> {
  const channel = await open(name, "session", (opened) => client.exec(command, opened));
  let errors = "";
  channel.stderr.on("data", (chunk: Buffer) => (errors = (errors + chunk.toString()).slice(-ERROR_TAIL_CHARACTERS)));
  const { output, code } = await collect(channel, name);
  // A lost connection closes the channel with no code, while the command runs on.
  if (code === undefined) throw new NoAnswer(`The SSH connection to ${name} was lost.`);
  if (code !== 0)
    throw new CksError(
      "CKS_SSH_FAILED",
      `A command on ${name} ended with ${code ?? "a signal"}: ${errors.trim().replace(/\s*\n/g, "; ")}`,
    );
  return output;
}

export function tunnel(client: Client, name: string, { host, port }: Address): Promise<ClientChannel> {
  return open(name, `tunnel to ${host}:${port}`, (opened) => client.forwardOut("127.0.0.1", 0, host, port, opened));
}

/** Sends a request through a tunnel, and reads until the other end closes. */
export async function exchange(client: Client, name: string, to: Address, request: string): Promise<string> {
  const channel = await tunnel(client, name, to);
  channel.write(request);
  return (await collect(channel, name)).output;
}

// Keepalives are no deadline: a bastion answers them while it waits for a host that drops its packets.
function open(name: string, what: string, ask: (opened: ClientCallback) => void): Promise<ClientChannel> {
  return new Promise((resolve, reject) => {
    const fail = (why: string): void => {
      clearTimeout(deadline);
      reject(new NoAnswer(`No SSH ${what} on ${name} (${why}).`));
    };
    const deadline = setTimeout(() => fail(`it was silent for ${formatDuration(OPEN_TIMEOUT)}`), OPEN_TIMEOUT);
    try {
      ask((error, channel) => {
        if (error) return fail(error.message);
        clearTimeout(deadline);
        resolve(channel);
      });
    } catch (error) {
      fail((error as Error).message);
    }
  });
}

function collect(channel: ClientChannel, name: string): Promise<{ output: string; code?: number | null }> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const fail = (error: CksError): void => {
      clearTimeout(deadline);
      reject(error);
      channel.destroy();
    };
    const deadline = setTimeout(
      () => fail(new NoAnswer(`${name} was silent over SSH for ${formatDuration(COMMAND_TIMEOUT)}.`)),
      COMMAND_TIMEOUT,
    );
    channel
      .on("data", (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes <= LIMITS.guestOutputBytes) chunks.push(chunk);
        else
          fail(
            new CksError("CKS_LIMIT", `${name} printed more than the limit of ${LIMITS.guestOutputBytes / 1024} KiB.`),
          );
      })
      .on("error", (error: Error) => fail(new NoAnswer(`The SSH connection to ${name} failed (${error.message}).`)))
      .on("close", (code?: number | null) => {
        clearTimeout(deadline);
        resolve({ output: Buffer.concat(chunks).toString(), code });
      });
  });
}
