import type * as Encoding from "@exodus/bytes/encoding-lite.js" with { "resolution-mode": "import" };

// Its path is written out each time, so that the plugin's bundler can follow it.
let library: typeof Encoding | undefined;

/** Each front end awaits this first. The library is an ES module, which Node 21 and 22.0 to 22.11 cannot `require`. */
export async function prepareDecoder(): Promise<void> {
  if (!process.features.require_module) library ??= await import("@exodus/bytes/encoding-lite.js");
}

/** The WHATWG "decode" algorithm: UTF-8, unless a byte-order mark says otherwise. */
export function decodeText(bytes: Uint8Array): string {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  library ??= require("@exodus/bytes/encoding-lite.js") as typeof Encoding;
  return library.legacyHookDecode(bytes);
}
