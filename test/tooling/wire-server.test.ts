import assert from "node:assert/strict";
import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";
import { generate } from "selfsigned";
import { serve } from "../../sandbox/wire-server";

for (const scheme of ["http", "https"]) {
  describe(`the wire server over ${scheme}`, () => {
    let tls, server;

    before(async () => {
      if (scheme === "http") return;
      const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
      const made = await generate([{ name: "commonName", value: "wire" }], { keyType: "ec", extensions });
      tls = { key: made.private, cert: made.cert };
    });
    afterEach(() => server.close());

    const post = (path, body) =>
      new Promise((resolve, reject) => {
        const options = { method: "POST", ca: tls?.cert, headers: { "X-Asked": "yes" } };
        (tls ? https : http)
          .request(server.url + path, options, resolve)
          .on("error", reject)
          .end(body);
      });

    it("carries a request and its reply", async () => {
      server = await serve(
        async ({ method, path, headers, body }) => ({
          status: 431,
          headers: { "x-told": headers["x-asked"] },
          body: `${method} ${path} ${body}`,
        }),
        { tls },
      );
      const reply = await post("/a?b=c", "żółw");
      assert.deepEqual(
        [reply.statusCode, reply.headers["x-told"], await text(reply)],
        [431, "yes", "POST /a?b=c żółw"],
      );
    });

    it("resets the connection when the handler rejects", async () => {
      server = await serve(() => Promise.reject(new Error("lost")), { tls });
      await assert.rejects(post("/", ""), { code: "ECONNRESET", syscall: "read" });
    });

    it("closes while a request is unanswered", async () => {
      server = await serve(() => new Promise(() => void server.close()), { tls });
      await assert.rejects(post("/", ""), { code: "ECONNRESET" });
    });
  });
}
