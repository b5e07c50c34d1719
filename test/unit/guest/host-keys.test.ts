import assert from "node:assert/strict";
import { createHmac, randomBytes } from "node:crypto";
import { fingerprint, hostKeyCheck } from "../../../provider/guest/host-keys";
import { newKey } from "./keys";

describe("host keys", () => {
  const [key, other] = [newKey(), newKey()];
  const at = (port) => ({ host: "203.0.113.7", port });
  const node = { id: "vm-1", name: "Prod-node-1", address: at(2224), renumbered: false };

  describe("in knownHosts", () => {
    function accepts(knownHosts, host = {}) {
      try {
        hostKeyCheck({ ...node, ...host }, knownHosts, {}).verify(key.raw);
        return true;
      } catch (error) {
        assert.equal(error.code, "CKS_HOST_KEY");
        return false;
      }
    }
    function hashed(name) {
      const salt = randomBytes(20);
      return `|1|${salt.toString("base64")}|${createHmac("sha1", salt).update(name).digest("base64")}`;
    }

    for (const [what, hosts, expected] of [
      ["its address and port", "[203.0.113.7]:2224", true],
      ["its name, in any case", "prod-NODE-1", true],
      ["its VM id", "vm-1", true],
      ["one of several names", "a,prod-node-1,b", true],
      ["its hashed address", hashed("[203.0.113.7]:2224"), true],
      ["its hashed name", hashed("prod-node-1"), true],
      ["a wildcard", "prod-*", true],
      ["a wildcard for one character", "[203.0.113.?]:222?", true],
      ["its address without the port", "203.0.113.7", false],
      ["another port", "[203.0.113.7]:2225", false],
      ["another hashed address", hashed("[203.0.113.8]:2224"), false],
      ["a longer name", "prod-node-11", false],
      ["a name in which a dot would have to be a wildcard", "prod.node.1", false],
      ["a wildcard with its name excepted", "prod-*,!prod-node-1", false],
      ["all hosts but its name", "*,!prod-node-1", false],
      ["all hosts but its address", "*,![203.0.113.7]:2224", false],
      ["all hosts but another", "*,!prod-node-2", true],
      ["a comment", "#prod-node-1,*", false],
      ["a certificate authority", "@cert-authority *", false],
    ])
      it(`${expected ? "pass" : "fail"} under ${what}`, () =>
        assert.equal(accepts(`${hosts} ${key.public}`), expected));

    it("stand under the bare address for port 22", () => {
      assert.ok(accepts(`203.0.113.7 ${key.public}`, { address: at(22) }));
    });

    it("fail when another key is listed, and are not pinned instead", () => {
      const pins = {};
      const check = hostKeyCheck(node, `* ${other.public}`, pins);
      assert.throws(
        () => check.verify(key.raw),
        ({ message }) => message.includes(`Prod-node-1, ${fingerprint(key.raw)}, is not listed`),
      );
      assert.deepEqual(pins, {});
    });

    it("override a pin", () => {
      hostKeyCheck(node, `* ${key.public}`, { "vm-1": fingerprint(other.raw) }).verify(key.raw);
    });

    it("fail once revoked, wherever the line stands", () => {
      const lines = [`prod-node-1 ${key.public}`, `@revoked * ${key.public}`];
      for (const text of [lines.join("\n"), lines.reverse().join("\n")])
        assert.throws(() => hostKeyCheck(node, text, {}).verify(key.raw), /is revoked/);
      assert.ok(accepts(`@revoked * ${other.public}\nprod-node-1 ${key.public}`));
    });

    it("follow a forwarded port down, as a removal moves it, but not up or to another address", () => {
      const moved = { renumbered: true };
      assert.ok(accepts(`[203.0.113.7]:2226 ${key.public}`, moved));
      assert.ok(accepts(`${hashed("[203.0.113.7]:2226")} ${key.public}`, moved));
      assert.ok(!accepts(`[203.0.113.7]:2223 ${key.public}`, moved));
      assert.ok(!accepts(`[203.0.113.8]:2226 ${key.public}`, moved));
    });

    it("do not let one node pass for another that is listed by name", () => {
      assert.ok(!accepts(`prod-node-1 ${other.public}\n[203.0.113.7]:2225 ${key.public}`, { renumbered: true }));
    });

    it("are read with any line ends, indentation and comments", () => {
      const lines = ["\uFEFF# nodes", "", "not an entry", `a ${other.public}`, `  vm-1\t${key.public} root@node`, ""];
      for (const end of ["\n", "\r\n", "\r", "\\n"]) assert.ok(accepts(lines.join(end)), JSON.stringify(end));
      assert.ok(accepts(`vm-1 ${key.public}\r\n`));
    });

    it("ask for the types that are listed for the host", () => {
      const text = `vm-1 ${newKey("ecdsa").public}\nvm-2 ${key.public}\n@revoked * ${other.public}`;
      assert.deepEqual(hostKeyCheck(node, text, {}).types, ["ecdsa-sha2-nistp256"]);
    });
  });

  describe("without knownHosts", () => {
    it("are pinned by VM id, whichever port leads to the VM", () => {
      const pins = {};
      hostKeyCheck(node, undefined, pins).verify(key.raw);
      hostKeyCheck({ ...node, address: at(2223) }, undefined, pins).verify(key.raw);
      hostKeyCheck({ ...node, id: "vm-2" }, undefined, pins).verify(other.raw);
      assert.deepEqual(pins, { "vm-1": fingerprint(key.raw), "vm-2": fingerprint(other.raw) });
    });

    it("fail once changed, naming both, and the pin stays", () => {
      const pins = { "vm-1": fingerprint(key.raw) };
      assert.throws(
        () => hostKeyCheck(node, undefined, pins).verify(other.raw),
        ({ message }) => message.includes(`from ${fingerprint(key.raw)} to ${fingerprint(other.raw)}`),
      );
      assert.deepEqual(pins, { "vm-1": fingerprint(key.raw) });
    });
  });
});
