import { rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { digest } from "./digest";

// `pulumi up` previews and applies in separate processes, and tells the second nothing of the first. This file is how
// the second learns that the preview could not show a plan.
const noteFor = (urn: string): string =>
  join(tmpdir(), `pulumi-cks-unseen-${digest(`${process.getuid?.()} ${process.cwd()} ${urn}`, 24)}`);

export interface UnseenPlans {
  note(urn: string): void;
  /** When the last preview of the resource had no plan to show. Asking forgets it. */
  take(urn: string): number | undefined;
  peek(urn: string): number | undefined;
}

export const unseenPlans: UnseenPlans = {
  note(urn) {
    rmSync(noteFor(urn), { force: true });
    writeFileSync(noteFor(urn), "", { flag: "wx" });
  },
  peek: (urn) => statSync(noteFor(urn), { throwIfNoEntry: false })?.mtimeMs,
  take(urn) {
    const notedAt = unseenPlans.peek(urn);
    rmSync(noteFor(urn), { force: true });
    return notedAt;
  },
};
