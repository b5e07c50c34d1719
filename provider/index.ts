import { createProviders, type ResourceKind } from "./pulumi/dynamic";
import { connectToEngine } from "./pulumi/dynamic/engine";
import type { Provider } from "./pulumi/dynamic/methods";
import { system } from "./service/system";

let providers: Record<ResourceKind, Provider> | undefined;

/** Called by the one-line stub in users' state, so its name and its argument never change. */
export function load(kind: ResourceKind): Provider {
  providers ??= createProviders({ ...system, ...connectToEngine() });
  return providers[kind];
}
