/** The fenced blocks of a page of the manual, for a test that follows the page. */
import assert from "node:assert/strict";

export interface Block {
  /** The heading above it. */
  section: string;
  language: string;
  text: string;
}

export function blocksOf(page: string): Block[] {
  let section = "";
  return [...page.matchAll(/^#+ (.*)$|^```(\w*)\n([^]*?)^```$/gm)].flatMap(([, heading, language, text]) => {
    section = heading ?? section;
    return heading ? [] : [{ section, language, text }];
  });
}

/** Makes the edit that a `diff` block shows. */
export function applyDiff(source: string, diff: string): string {
  const without = (mark: string) => diff.replace(new RegExp(`^[${mark}].*\n`, "gm"), "").replace(/^./gm, "");
  const [before, after] = [without("+"), without("-")];
  assert.equal(source.split(before).length, 2, `These lines are not in the file exactly once:\n${before}\n${source}`);
  return source.replace(before, () => after);
}

/** Without what differs from run to run: ids, the ends of VM names, and the widths of columns. */
const steady = (line: string) =>
  line
    .replace(/\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\b|(?<=-)[\da-f]{11}\b/g, "ID")
    .replace(/\s+/g, " ")
    .trim();

/** Each line of the excerpt must be a whole line of the output, in the same order. `...` stands for any text. */
export function assertExcerpt(output: string, excerpt: string): void {
  const printed = output.split("\n").map(steady);
  let next = 0;
  for (const line of excerpt.split("\n").map(steady)) {
    if (line === "" || line === "...") continue;
    const parts = line.split(/ ?\.\.\. ?/).map((part) => part.replace(/[^\w ]/g, "\\$&"));
    const pattern = new RegExp(`^${parts.join(".*")}$`);
    next = printed.findIndex((candidate, at) => at >= next && pattern.test(candidate)) + 1;
    assert.ok(next > 0, `The page shows a line that was not printed at that place:\n${line}\n\n${output}`);
  }
}
