import { z } from "zod";
import { CksError } from "./errors";
import { POOL_NAME } from "./pools";

// These keys and formats are stored on users' clusters: a change needs a new version and a reader for the old one.
const FORMAT = 1;
export const MARK_PREFIX = "pulumi-cks.io/";

export const CORDON_MARK = `${MARK_PREFIX}cordon`;
export const STEERING_TAINT = `${MARK_PREFIX}restart-pending`;
/** Kubernetes' own label. Any value but a false one excludes the node, so the value can say that the label is ours. */
export const EXCLUSION_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers";
export const OUR_EXCLUSION = "pulumi-cks";
export const AUTOSCALER_MARK = `${MARK_PREFIX}paused`;
/** The autoscaler's own annotation. The API server's note of who set it says whether it is ours. */
export const SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/** The autoscaler's own annotations, by which a pod's owner gives up all of its local data, or the volumes listed. */
export const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
export const SAFE_VOLUMES = `${SAFE_TO_EVICT}-local-volumes`;

/** Keeps pods off a new worker until it is on its pool's offering. */
export const JOINING_TAINT = `${MARK_PREFIX}joining`;
/** Keeps a DaemonSet from putting its pod back on a node that is about to stop. */
export const STOPPING_TAINT = `${MARK_PREFIX}stopping`;
/** A health check that has not passed. It is on the oldest control Node, since the checked node may be gone. */
export const checkMark = (vmId: string): string => `${MARK_PREFIX}check-${vmId}`;
/** A Node's list of the labels and taints that we set. */
export const APPLIED_MARK = `${MARK_PREFIX}applied`;
/** The tag on a named pool's VMs, which is the truth, and the label that their Nodes get from it. */
export const POOL_MARK = `${MARK_PREFIX}pool`;

export const SPARE_TAG = `${MARK_PREFIX}spare`;
export const WORKERS_DUE_TAG = `${MARK_PREFIX}workers-due`;
export const UNRECORDABLE_TAG = `${MARK_PREFIX}unrecordable`;
export const BOUNDS_TAG = `${MARK_PREFIX}bounds`;
/** A tag holds 255 characters, so a long list of ranges takes several. */
export const sshSourcesTag = (part: number | ""): string => `${MARK_PREFIX}ssh-sources-${part}`;
export const UPGRADE_TAG = `${MARK_PREFIX}upgrade`;
/** The label of the budgets and pods that we make for the time of an upgrade's job. */
export const UPGRADE_LABEL = UPGRADE_TAG;
export const LOCK_TAG = `${MARK_PREFIX}lock`;
export const OFFLINE_TAG = `${MARK_PREFIX}offline`;
/** When the first of the control plane's certificates ends, root's kubeconfig included. */
export const CERTIFICATES_TAG = `${MARK_PREFIX}certificates`;
/** Unlike an intent, it outlasts a failed step, since the node's files may be new and not loaded yet. */
export const RENEWING_TAG = `${MARK_PREFIX}renewing`;
export const REBOOTED_TAG = `${MARK_PREFIX}rebooted`;
export const rebootTag = (pool: string): string => `${MARK_PREFIX}reboot-${pool}`;
export const GROWN_TAG = `${MARK_PREFIX}grown`;
const LASTING_TAGS = [POOL_MARK, UNRECORDABLE_TAG, CERTIFICATES_TAG, REBOOTED_TAG, GROWN_TAG];
/** Whether a tag is left from a run that has not finished, or is at a pause. */
export const isPassing = (key: string): boolean =>
  key.startsWith(MARK_PREFIX) && !LASTING_TAGS.includes(key) && !key.startsWith(rebootTag(""));
export const detachedTag = (vmId: string): string => `${MARK_PREFIX}detached-${vmId}`;
export const intentTag = (kind: IntentKind): string => `${MARK_PREFIX}${kind}`;
export const rolloutTag = (pool: string): string => `${MARK_PREFIX}rollout-${pool}`;
export const evacuationTag = (id: string): string => `${MARK_PREFIX}evacuation-${id}`;

export const INTENT_KINDS = ["remove", "restart", "live"] as const;

const intent = z.object({ from: z.string(), boot: z.string().optional() });
/** `stack` is the project's and the stack's name. `id` is random, and is written only once the stack's state has it. */
export const stackMark = z.object({ stack: z.string(), id: z.string().optional() });
const holder = stackMark.extend({ resource: z.string(), run: z.string() });
/** Resources that were added at different times can have different ids. Each has met the `first` id of its run. */
const lock = holder.extend({ first: z.string().optional() });
const rollout = z.object({
  fromSize: z.number(),
  toSize: z.number(),
  fromOffering: z.string(),
  toOffering: z.string(),
  /** How many workers the rollout replaces. */
  replaces: z.number().optional(),
  /** It changes labels or taints, which nothing else shows while the Nodes cannot be read. */
  relabels: z.boolean().optional(),
});
const evacuation = z.object({ role: z.string(), node: z.string(), vm: z.string(), hook: z.string(), name: z.string() });
const offline = stackMark.extend({ from: z.record(z.string(), z.string()) });
const workersDue = z.object({
  after: z.object({ name: z.string(), createdAt: z.number() }),
  at: z.number(),
  count: z.number(),
  spares: z.number(),
  job: z.string().optional(),
  pool: z.string().regex(POOL_NAME).optional(),
});
/** `vm` tells a copy from the original. The first tags lacked it, as do those that are written by hand. */
const poolTag = z.object({ name: z.string().regex(POOL_NAME), vm: z.string().optional() });
const unrecordable = z.object({ offering: z.string() });
const certificates = z.object({ until: z.number() });
const renewing = certificates.extend({ boot: z.string().optional() });
const rebooted = z.object({ for: z.string(), boot: z.string().optional() });
const reboot = z.object({ for: z.string(), after: z.object({ name: z.string(), createdAt: z.number() }).optional() });
const grown = z.object({ built: z.number(), from: z.number(), to: z.number(), seen: z.number().optional() });
const sshSources = z.object({ ranges: z.array(z.string()) });
const upgrade = z.object({ to: z.string(), job: z.string(), had: z.number().optional() });
const guardLimit = z.union([z.object({ minAvailable: z.number() }), z.object({ maxUnavailable: z.number() })]);
const bounds = z.object({ min: z.number(), max: z.number() });
const applied = z.object({
  labels: z.array(z.string()),
  taints: z.array(z.object({ key: z.string(), value: z.string().optional(), effect: z.string() })),
});
const healthCheck = z.object({
  vm: z.string(),
  node: z.string(),
  pool: z.string(),
  /** When the node first went out, by the API server's clock. */
  at: z.number(),
  boot: z.string().optional(),
  /** The incarnation of each DaemonSet's pod and static pod that was Ready on the node. */
  residents: z.record(z.string(), z.string()),
  /** How many pods were steadily Ready, of each workload that the drain moves. */
  counts: z.record(z.string(), z.number()),
  /** The workloads for whose pods the plan said that there may be no room. */
  mayWait: z.array(z.string()),
  failed: z.boolean().optional(),
});
const pause = z.object({ resource: z.string(), replicas: z.number() });

/** What we set out to do to a VM, with the offering and boot id that it had then. */
export type Intent = z.infer<typeof intent>;
export type IntentKind = (typeof INTENT_KINDS)[number];
export type Intents = Partial<Record<IntentKind, Intent>>;
export type StackMark = z.infer<typeof stackMark>;
/** Who is at work. `stackIds` are all the ids that the run has met in its stack's state. */
export type Holder = z.infer<typeof holder> & { stackIds?: ReadonlySet<string> };
/** Where a batched rollout began, which the nodes no longer show once it is under way. */
export type RolloutMark = z.infer<typeof rollout>;
/** Something that a hook must undo: `name` is the excluded OpenSearch node, or empty for a command. */
export type EvacuationMark = z.infer<typeof evacuation>;
/** A growth asked for `at`, whose VMs have no tags yet: the first `count` workers newer than `after`, of which the last are `spares`. */
export type WorkersDue = z.infer<typeof workersDue>;
/** The keys of the labels that we set on a Node, and the taints. */
export type Applied = z.infer<typeof applied>;
/** What must be Ready again before a node counts as finished. */
export type HealthCheck = z.infer<typeof healthCheck>;
/** A pool's `rebootFor`, and the newest VM that was there when the value was first applied. */
export type RebootMark = z.infer<typeof reboot>;

/** What a VM's tags say of the work that its restarts have done. */
export interface UpkeepMarks {
  /** The boot that a control node was in, and the end of its certificates, before a run renewed them. */
  renewing?: z.infer<typeof renewing>;
  /** The `rebootFor` that it was last rebooted for, and the boot that this ended. */
  rebooted?: z.infer<typeof rebooted>;
  /** In GB: its root disk as it was built, before and after its last growth, and what Kubernetes saw of it before. */
  grown?: z.infer<typeof grown>;
}
export type AutoscalerPause = z.infer<typeof pause>;

/** Clusters cannot be tagged, so their marks are tags on the oldest control VM. */
export interface ClusterMarks {
  lock?: z.infer<typeof lock>;
  /** The stack that stopped the cluster and still has to start it, with each role's offering before that. */
  offline?: z.infer<typeof offline>;
  rollouts: Partial<Record<string, RolloutMark>>;
  workersDue?: WorkersDue;
  /** The base pool's autoscaling bounds, while the server's are out of step with the named pools' sizes. */
  bounds?: z.infer<typeof bounds>;
  /** The offering that the cloud had no room to record. No run tries that again. */
  unrecordable?: z.infer<typeof unrecordable>;
  /** The source ranges that the SSH rule had before a size change, until it has them again. With none, there was no rule. */
  sshSources?: string[];
  /** CKS's job for this version has been asked for, and no Node had a cordon then. So many nodes `had` the version already. */
  upgrade?: z.infer<typeof upgrade>;
  certificates?: z.infer<typeof certificates>;
  /** By pool. */
  reboots: Partial<Record<string, RebootMark>>;
  evacuations: EvacuationMark[];
  /** VMs that are being taken out of the cluster, and still have to be destroyed. */
  detached: string[];
}

/** Whether a mark was set by the stack that `me` speaks for. Names decide only where the mark has no id. */
export function isOwnStack(mark: (StackMark & { first?: string }) | undefined, me: Holder): boolean {
  if (mark?.id === undefined) return mark?.stack === me.stack;
  return [mark.id, mark.first].some((id) => id !== undefined && (id === me.id || me.stackIds?.has(id)));
}

/** The part of a holder by which its stack knows a mark for its own. */
export function stackOf({ stack, id }: Holder): StackMark {
  return { stack, id };
}

/** Names a stack that is not known to be ours. Without an id of our own, one of the same name may still be. */
export function describeStack({ stack }: StackMark, me: Holder): string {
  if (stack !== me.stack) return `stack ${stack}`;
  return me.id === undefined ? `stack ${stack} (perhaps on another backend)` : `another stack named ${stack}`;
}

export type Tags = Readonly<Record<string, string>>;

export function encodeMark(fields: object): string {
  return JSON.stringify({ v: FORMAT, ...fields });
}

export function decodeMark<T>(schema: z.ZodType<T>, key: string, text: string): T {
  try {
    const value: unknown = JSON.parse(text);
    z.object({ v: z.literal(FORMAT) }).parse(value);
    return schema.parse(value);
  } catch {
    throw new CksError(
      "CKS_STATE_FORMAT",
      `The mark ${key} is not in a format that this version reads: ${text}`,
      "Upgrade pulumi-cks, or remove the mark if someone wrote it by hand.",
    );
  }
}

function read<T>(schema: z.ZodType<T>, tags: Tags, key: string): T | undefined {
  const text = tags[key];
  return text === undefined ? undefined : decodeMark(schema, key, text);
}

export function readIntents(tags: Tags): Intents {
  return Object.fromEntries(INTENT_KINDS.map((kind) => [kind, read(intent, tags, intentTag(kind))]));
}

/** Whoever puts a lost tag back by hand writes the bare name. */
export function readPoolTag(tags: Tags, vmName: string): z.infer<typeof poolTag> | undefined {
  const text = tags[POOL_MARK]?.trim();
  if (text === undefined) return undefined;
  return POOL_NAME.test(text) ? { name: text } : decodeMark(poolTag, `${POOL_MARK} of ${vmName}`, text);
}

export function readUpkeep(tags: Tags): UpkeepMarks {
  return {
    renewing: read(renewing, tags, RENEWING_TAG),
    rebooted: read(rebooted, tags, REBOOTED_TAG),
    grown: read(grown, tags, GROWN_TAG),
  };
}

/** Whoever renews the certificates by hand writes the bare date. */
function readCertificates(tags: Tags): ClusterMarks["certificates"] {
  const day = z.iso.date().safeParse(tags[CERTIFICATES_TAG]).data;
  return day === undefined ? read(certificates, tags, CERTIFICATES_TAG) : { until: Date.parse(day) };
}

export function readGuardLimit(annotations: Tags): z.infer<typeof guardLimit> | undefined {
  return read(guardLimit, annotations, UPGRADE_LABEL);
}

export function readApplied(annotations: Tags): Applied | undefined {
  return read(applied, annotations, APPLIED_MARK);
}

export function readHealthChecks(annotations: Tags): HealthCheck[] {
  return Object.entries(annotations).flatMap(([key, text]) =>
    key.startsWith(checkMark("")) ? decodeMark(healthCheck, key, text) : [],
  );
}

export function readAutoscalerPause(annotations: Tags): AutoscalerPause | undefined {
  return read(pause, annotations, AUTOSCALER_MARK);
}

export function readClusterMarks(tags: Tags): ClusterMarks {
  const under = (prefix: string): [string, string][] => Object.entries(tags).filter(([key]) => key.startsWith(prefix));
  const ranges = under(sshSourcesTag("")).map(([key, text]) => decodeMark(sshSources, key, text).ranges);
  return {
    sshSources: ranges.length > 0 ? ranges.flat() : undefined,
    lock: read(lock, tags, LOCK_TAG),
    offline: read(offline, tags, OFFLINE_TAG),
    workersDue: read(workersDue, tags, WORKERS_DUE_TAG),
    unrecordable: read(unrecordable, tags, UNRECORDABLE_TAG),
    certificates: readCertificates(tags),
    bounds: read(bounds, tags, BOUNDS_TAG),
    upgrade: read(upgrade, tags, UPGRADE_TAG),
    reboots: Object.fromEntries(
      under(rebootTag("")).map(([key, text]) => [key.slice(rebootTag("").length), decodeMark(reboot, key, text)]),
    ),
    rollouts: Object.fromEntries(
      under(rolloutTag("")).map(([key, text]) => [key.slice(rolloutTag("").length), decodeMark(rollout, key, text)]),
    ),
    detached: under(detachedTag("")).map(([key]) => key.slice(detachedTag("").length)),
    evacuations: under(evacuationTag("")).map(([key, text]) => decodeMark(evacuation, key, text)),
  };
}

// A cluster's note of a VM that we destroyed and could not expunge. Ordinary users cannot list such a VM.

// Stored on users' clusters, like the marks.
const PREFIX = "pulumi-cks.io/unexpunged ";

// Anyone in the account can write an annotation, and the id goes into a command that a person will paste.
const note = z.object({ id: z.guid(), name: z.string() });
type Unexpunged = z.infer<typeof note>;

export function unexpungedAnnotation({ id, name }: Unexpunged): string {
  return PREFIX + encodeMark({ id, name });
}

/** It serves only to explain an error, so a note that cannot be read is passed over. */
export function readUnexpunged(annotations: readonly { annotation: string }[]): Unexpunged[] {
  return annotations.flatMap(({ annotation }) => {
    try {
      return annotation.startsWith(PREFIX) ? [note.parse(JSON.parse(annotation.slice(PREFIX.length)))] : [];
    } catch {
      return [];
    }
  });
}

export function expungeCommand({ id }: Pick<Unexpunged, "id">): string {
  return `\`cmk expunge virtualmachine id=${id}\``;
}
