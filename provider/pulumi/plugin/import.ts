import { randomUUID } from "node:crypto";
import { digest } from "../../io/digest";
import { printable } from "../../model/text";
import type { Properties } from "../../service/arguments/inputs";
import type { Context } from "../../service/context";
import { describe } from "../../service/describe";
import { declareExisting } from "../../service/inventory/declare";
import type { Declaration } from "../../service/resolve/resolution";
import { newClaim, newStored } from "../../service/stored";
import { readKubeconfig } from "../kubeconfig";
import type { Resource } from "../operations";
import { declarationOf, toOutputs } from "../properties";
import { outputsOf } from "../state";

/** The state of a resource for what exists. It only reads, since Pulumi does this in previews too. */
export async function importResource(
  kind: Declaration["kind"],
  context: Context,
  given: string,
  owner: Properties,
): Promise<Resource & { inputs: Properties }> {
  const { session, record, id, args } = await declareExisting(context, kind, given, owner);
  const isCluster = kind === "cluster";
  const inputs = {
    ...(isCluster && { name: printable(record.name) }),
    ...args,
    // Random, so that no mark of a stack with the same names is taken for this resource's.
    ...(isCluster && { __token: `${digest(context.urn)}-${randomUUID().slice(-12)}`, __adopted: record.id }),
    __imported: true,
    __stackId: context.workspace.stackId(),
  };
  const stored = { ...newStored(session, record), ...(isCluster && { claim: newClaim() }) };
  const description = await describe(session, declarationOf(kind, inputs), record);
  const outputs = toOutputs(context, { ...inputs, __urn: context.urn, __secrets: [] }, stored, {
    ...outputsOf({ description }),
    ...(isCluster && (await readKubeconfig({ session, record }))),
  });
  return { id, inputs, outputs };
}
