import { readUserFile, unquote } from "../io/user-files";
import { CksError } from "../model/errors";

/** Settings by section, with lower-case keys. Those before the first section are under "". */
export type Ini = Map<string, Record<string, string>>;

// Written here because INI libraries know neither Python's `key: value` nor section names with dots.
export function readIni(path: string, what: string): Ini {
  const sections: Ini = new Map();
  let section = "";
  for (const [index, raw] of readUserFile(path, what).split("\n").entries()) {
    const line = raw.replace(/(^|\s)[#;].*$/, "").trim();
    const heading = /^\[(.*)\]$/.exec(line);
    const setting = /^([^=:]+)[=:](.*)$/.exec(line);
    if (heading) {
      section = unquote(heading[1]) ?? "";
    } else if (setting) {
      const value = unquote(setting[2]);
      const key = (setting[1] ?? "").trim().toLowerCase();
      const earlier = sections.get(section)?.[key];
      if (value !== undefined && earlier !== undefined && earlier !== value)
        throw new CksError("CKS_CREDENTIALS", `Line ${index + 1} of ${path} sets a key of [${section}] a second time.`);
      sections.set(section, { ...sections.get(section), ...(value === undefined ? {} : { [key]: value }) });
    } else if (line !== "") {
      // Not the line itself: it may be half of a secret.
      throw new CksError("CKS_CREDENTIALS", `Line ${index + 1} of ${path} is neither [section] nor key = value.`);
    }
  }
  return sections;
}
