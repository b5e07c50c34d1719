/** The management server reaches a cluster as any client does, through the rules on its public address. */
import type { PortRule, Snapshot } from "../../model/snapshot";
import { type Finding, type Observation, refusal, warning } from "../../model/findings";
import { has, type Trait } from "../../model/traits";
import type { Draft } from "../draft";
import { title } from "../render";

type Port = "ssh" | "api";

function rulesFor({ network }: Snapshot, port: number): PortRule[] | undefined {
  return network.firewall?.filter(
    ({ protocol, ports }) =>
      ["tcp", "all"].includes(protocol) && (ports === undefined || (ports.start <= port && port <= ports.end)),
  );
}

const numberOf = ({ network }: Snapshot, port: Port): number =>
  port === "ssh" ? network.firstSshPort : network.apiPort;

/** What to do to let the server in, if the port is closed. */
function closure(snapshot: Snapshot, port: Port): string | undefined {
  const { network, members } = snapshot;
  const number = numberOf(snapshot, port);
  const controls = members.filter(({ role }) => role === "control");
  const forwarded = network.forwards.some(
    ({ start, vmId }) => start === number && controls.some(({ id }) => id === vmId),
  );
  if (port === "ssh" && !forwarded && controls[0])
    return `Forward port ${number} of the cluster's address to port 22 of ${controls[0].name}.`;
  if (rulesFor(snapshot, number)?.length !== 0) return undefined;
  const range =
    port === "ssh" ? `s ${number}-${number + members.filter(({ role }) => role !== "etcd").length - 1}` : ` ${number}`;
  return `Add a firewall rule for TCP port${range} to the cluster's address, with a source range that includes the management server.`;
}

/** The closed ports that keep the cluster from leaving Alert. */
export function closedPorts(snapshot: Snapshot, ports: readonly Port[] = ["ssh", "api"]): Observation[] {
  if (isExempt(snapshot)) return [];
  return ports.flatMap((port) => {
    const fix = closure(snapshot, port);
    const message = `The cluster cannot leave Alert while port ${numberOf(snapshot, port)} is closed to the management server.`;
    return fix === undefined ? [] : { code: "port-closed", message, fix };
  });
}

/** A job under way has revoked the rules that it is about to make again. */
const isExempt = ({ network, jobRunning }: Snapshot): boolean => network.kind === "direct" || jobRunning;

const NEEDS: Record<Port, Trait> = { ssh: "needsServerSsh", api: "needsServerApi" };

export function* checkServerAccess({ snapshot, steps }: Draft): Iterable<Finding> {
  if (isExempt(snapshot)) return;
  // A growth makes the SSH rule and the forwards anew, open to everywhere.
  const growth = steps.findIndex(({ action }) => action === "grow");
  for (const port of ["ssh", "api"] as const) {
    const step = (port === "ssh" && growth >= 0 ? steps.slice(0, growth) : steps).find(has(NEEDS[port]));
    const [number, fix] = [numberOf(snapshot, port), closure(snapshot, port)];
    const rules = rulesFor(snapshot, number) ?? [];
    const purpose = step && (has("restarts")(step) ? "end the Alert that a restart causes" : title(step).join(" "));
    const lead = `CloudStack's management server must reach the cluster to ${purpose}`;
    if (fix !== undefined && step)
      yield refusal({ code: "port-closed", message: `${lead}, and port ${number} is closed.`, fix });
    else if (fix !== undefined && snapshot.cluster.state === "Alert") yield* closedPorts(snapshot, [port]).map(warning);
    else if (step && rules.length > 0 && rules.every(({ sources }) => sources !== undefined))
      yield warning({
        code: "port-restricted",
        message: `Port ${number} of the cluster is open only to ${rules.map(({ sources }) => sources).join(", ")}. ${lead}, so that range must include the management server's address, which these keys cannot read.`,
      });
  }
}
