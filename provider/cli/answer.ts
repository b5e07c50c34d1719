import type { Finding } from "../model/findings";
import type { Layout } from "./layout";

/** What a command has found. `draw` gets the data back with its secrets hidden. */
export interface Answer<Data> {
  /** What `--json` prints. */
  data: Data;
  draw(data: Data, layout: Layout): string;
  /** For standard error, where the output is meant for a file. */
  notes?(data: Data): Finding[];
  exitCode?: number;
}
