import type { Scope } from "../../cloudstack/cloud";
import { findLogin, type Login } from "../../guest/login";
import type { Observation } from "../../model/findings";
import { compareVersions, OLDEST_RELEASE } from "../../rules/releases";
import { Session } from "../access/session";
import { publicHalf } from "../access/ssh-keys";
import { type Properties, unknownPaths } from "../arguments/inputs";
import { type AccessArgs, accessSchema } from "../arguments/schema";
import type { Context } from "../context";
import type { References } from "./references";
import { refusalFor } from "./resolution";

function known(part: Properties): AccessArgs | undefined {
  const access = accessSchema.safeParse(part).data;
  return unknownPaths(access).length === 0 ? access : undefined;
}

/** Logs in, finds the owner and reads the SSH key, noting each thing that is wrong rather than stopping at the first. */
export async function logIn(
  context: Context,
  references: References,
  scope?: Scope,
): Promise<{ session?: Session; login?: Login }> {
  const { ssh } = references.inputs;
  const login = await readLogin(context, known({ ssh })).catch(
    (error: unknown) => void references.findings.push(refusalFor(error, "unusable-ssh-key", "ssh")),
  );
  return { session: await openSession(context, references, scope), login };
}

/** For whoever needs no SSH key. Undefined when an access argument is unknown, or a finding says what is wrong. */
export async function openSession(
  context: Context,
  references: References,
  scope?: Scope,
): Promise<Session | undefined> {
  const { kubernetes } = references.inputs;
  const access = known({ ...references.inputs, ssh: undefined, kubernetes: undefined });
  if (access === undefined) return undefined;
  try {
    const session = Session.forPlanning(context, { ...access, ...known({ kubernetes }) });
    const fault = await serverFault(session);
    if (fault) return references.refuse({ ...fault, property: "connection" });
    references.findings.push(...session.warnings());
    const owner = scope ?? (await references.scope(session.cloud));
    return owner && session.within(owner);
  } catch (error) {
    references.findings.push(refusalFor(error, "no-access", "connection"));
    return undefined;
  }
}

async function readLogin(context: Context, access: AccessArgs | undefined): Promise<Login | undefined> {
  const login = access && findLogin(access.ssh ?? {}, context.workspace.runtime.env);
  context.secrets.add(login?.privateKey, login?.passphrase);
  if (login) await publicHalf(context, login);
  return login;
}

/** This also proves the keys: with CKS switched off, its commands would fail just as wrong keys do. */
async function serverFault({ cloud, credentials: { apiUrl } }: Session): Promise<Observation | undefined> {
  const { release } = await cloud.server();
  if (compareVersions(release, OLDEST_RELEASE) < 0)
    return {
      code: "unsupported-release",
      message: `CKS_REFUSED: ${apiUrl} runs CloudStack ${release}, and ${OLDEST_RELEASE} is the oldest that is supported.`,
    };
  if ((await cloud.capabilities()).kubernetesserviceenabled !== false) return undefined;
  return {
    code: "service-disabled",
    message: `CKS_REFUSED: The Kubernetes service is switched off on ${apiUrl}.`,
    fix: "Ask the cloud's administrator to set cloud.kubernetes.service.enabled.",
  };
}
