import { ownedBy, type KubeNode } from "../kubernetes/objects";
import type { Store } from "../kubernetes/store";
import type { Connection } from "./connection";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

/** Renews the Lease of each Node whose kubelet is alive. On real time, since the controller manager keeps that. */
export class Leases {
  readonly #beating = new Set<string>();
  readonly #renewing = new Set<string>();
  readonly #timer: NodeJS.Timeout;

  constructor(
    private readonly connection: Connection,
    private readonly store: Store,
    periodMs: number,
  ) {
    this.#timer = setInterval(() => this.#beating.forEach((name) => this.#beat(name)), periodMs).unref();
  }

  heartbeat(name: string, beating: boolean): void {
    if (beating) this.#beating.add(name);
    else this.#beating.delete(name);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #beat(name: string): void {
    const node = this.store.get("nodes", { name });
    if (!node || this.#renewing.has(name)) return;
    this.#renewing.add(name);
    // A renewal that fails is made up for by the next.
    const done = (): boolean => this.#renewing.delete(name);
    this.#renew(node).then(done, done);
  }

  async #renew(node: KubeNode): Promise<void> {
    const { name } = node.metadata;
    // The API wants six fractional digits.
    const renewTime = new Date().toISOString().replace("Z", "000Z");
    const body = JSON.stringify({
      metadata: { name, ownerReferences: ownedBy("nodes", node) },
      spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime },
    });
    const send = (method: string, path: string, type: string): Promise<{ status: number }> =>
      this.connection.request({ method, path, headers: { "content-type": type }, body });
    const { status } = await send("PATCH", `${LEASES}/${name}`, "application/merge-patch+json");
    if (status === 404) await send("POST", LEASES, "application/json");
  }
}
