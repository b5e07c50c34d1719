// Preloaded into every Node process of a run. The engine kills its provider, so the peak is written as it grows.
const { appendFileSync } = require("node:fs");

if (process.argv.some((argument) => argument.includes("dynamic-provider"))) {
  setInterval(() => appendFileSync(process.env.BENCH_PEAK_FILE, `${process.resourceUsage().maxRSS}\n`), 10).unref();
}
