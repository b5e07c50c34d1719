import { type Annotation, SINCE } from "../../../service/arguments/annotations";

/** The texts link to pages that are not beside a generated SDK, so each link becomes the page's path. */
export function sentences(...parts: (string | false | undefined)[]): string {
  return `${parts.filter(Boolean).join(". ")}.`.replace(
    /\[([^\]]+)\]\(([\w/-]+\.md)?(#[\w-]+)?\)/g,
    (_link, words: string, page: string = "reference.md", heading: string = "") => `${words} (docs/${page}${heading})`,
  );
}

/**
 * Defaults are told here, and never as a schema's `default`. An SDK sends that as if the user had written it, which
 * changes the meaning of `maxSurge` and the timeouts, is refused on a control pool, and is a diff after an import.
 */
export function describeProperty({ text, default: value, unset, needs, fixed }: Annotation, form?: string): string {
  const fallback = value === undefined ? unset : `\`${JSON.stringify(value)}\``;
  return sentences(
    text?.replace(/\b(\d\.\d+)\+$/, (_all, release: string) => needing(release)),
    form,
    fallback && `Default: ${fallback}`,
    needs && needing(SINCE[needs]),
    fixed && "Cannot be changed after the cluster is created",
  );
}

const needing = (release: string): string => `Needs CloudStack ${release} or later`;
