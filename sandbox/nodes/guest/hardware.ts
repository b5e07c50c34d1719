import type { MachineSize } from "../../machines";

export const BLOCK_MB = 128;

/** Memory above 3 GiB, and all that is hot-added, is mapped from 4 GiB upward. */
const BLOCKS_BELOW_HOLE = 24;
const FIRST_HIGH_BLOCK = 32;
const HOT_PLUG_GAP = 8;

/** The CPUs and memory blocks that a kernel has seen since its boot, each with whether it is online. */
export class Hardware {
  readonly cpus: boolean[];
  readonly blocks = new Map<number, boolean>();
  readonly #bootBlocks: number;
  readonly #bootTotalKb: number;
  #pluggedMb: number;

  /** `wholeMebibytes` makes MemTotal a number that Kubernetes writes in Mi instead of Ki. */
  constructor({ cpus, memoryMb }: MachineSize, wholeMebibytes: boolean) {
    this.cpus = Array<boolean>(cpus).fill(true);
    this.#pluggedMb = memoryMb;
    this.#bootBlocks = Math.ceil(memoryMb / BLOCK_MB);
    for (let index = 0; index < this.#bootBlocks; index++) {
      this.blocks.set(index < BLOCKS_BELOW_HOLE ? index : index - BLOCKS_BELOW_HOLE + FIRST_HIGH_BLOCK, true);
    }
    // What a real kernel keeps for itself, fitted to boots with 1 to 8 GiB.
    const totalKb = memoryMb * 1024 - (101_112 + 17.5 * memoryMb);
    const unit = wholeMebibytes ? 1024 : 4;
    this.#bootTotalKb = Math.floor(totalKb / unit) * unit;
  }

  get onlineCpus(): number {
    return this.cpus.filter(Boolean).length;
  }

  get onlineMemoryMb(): number {
    return [...this.blocks.values()].filter(Boolean).length * BLOCK_MB;
  }

  /** Hot-added memory counts in full. */
  get memTotalKb(): number {
    return this.#bootTotalKb + (this.onlineMemoryMb - this.#bootBlocks * BLOCK_MB) * 1024;
  }

  /** Adds what is missing to `size`, offline. The memory blocks show only once the returned function is called. */
  plug(size: MachineSize): () => void {
    while (this.cpus.length < size.cpus) this.cpus.push(false);
    const count = Math.max(0, Math.floor((size.memoryMb - this.#pluggedMb) / BLOCK_MB));
    this.#pluggedMb = Math.max(this.#pluggedMb, size.memoryMb);
    return () => {
      const first = Math.max(FIRST_HIGH_BLOCK, Math.max(...this.blocks.keys()) + 1 + HOT_PLUG_GAP);
      for (let index = 0; index < count; index++) this.blocks.set(first + index, false);
    };
  }

  bringAllOnline(): void {
    this.cpus.fill(true);
    for (const block of this.blocks.keys()) this.blocks.set(block, true);
  }
}
