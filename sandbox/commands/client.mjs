// `cks-sandbox`: hands its arguments to the running sandbox, which parses them. Plain JavaScript, to start at once.
import { once } from "node:events";
import http from "node:http";
import { json } from "node:stream/consumers";

const [url, ...args] = process.argv.slice(2);
try {
  const request = http.request(url, { method: "POST", agent: false }).end(JSON.stringify(args));
  const [response] = await once(request, "response");
  const { stdout, stderr, exitCode } = await json(response);
  process.stdout.write(stdout);
  process.stderr.write(stderr);
  process.exitCode = exitCode;
} catch {
  console.error("error: The sandbox does not answer. Start it with `npm run sandbox`, and load its new env file.");
  process.exitCode = 1;
}
