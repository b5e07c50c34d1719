import assert from "node:assert/strict";
import { inspect } from "node:util";
import { type Connection, findCredentials } from "../../../provider/cloudstack/credentials";
import { newAuthority } from "../io/authority";
import { SAVED_FORMS, useScratchFolder } from "../io/scratch-folder";

const urlOf = (cloud: string) => `https://${cloud}.example.com/client/api`;
const valuesOf = (cloud: string) => [urlOf(cloud), `canary-key-${cloud}`, `canary-secret-${cloud}`];
const named = (names: string[], cloud: string, prefix = "") =>
  Object.fromEntries(valuesOf(cloud).map((value, index) => [prefix + names[index], value]));
const terraform = (cloud: string, prefix = "CLOUDSTACK_") => named(["API_URL", "API_KEY", "SECRET_KEY"], cloud, prefix);
const cs = (cloud: string, prefix = "CLOUDSTACK_") => named(["ENDPOINT", "KEY", "SECRET"], cloud, prefix);
const section = (name: string, cloud: string, keys = ["endpoint", "key", "secret"]) =>
  `[${name}]\n${valuesOf(cloud)
    .map((value, index) => `${keys[index]} = ${value}\n`)
    .join("")}`;
const cloudMonkey = (active: string) =>
  `prompt = 🐱\nprofile = ${active}\n\n[localcloud]\nurl = http://localhost:8080/client/api\npassword = canary\napikey =\nsecretkey =\n\n` +
  section("prod", "monkey", ["url", "apikey", "secretkey"]);

describe("finding CloudStack credentials", () => {
  const scratch = useScratchFolder();
  const find = (env = {}, connection: Connection = {}) =>
    findCredentials(connection, { HOME: `${scratch.path}/home`, ...env });
  function assertFinds(cloud: string, env = {}, connection: Connection = {}) {
    const { apiUrl, apiKey, secretKey } = find(env, connection);
    assert.deepEqual([apiUrl, apiKey, secretKey], valuesOf(cloud));
  }
  function assertRefuses(message: RegExp, env = {}, connection: Connection = {}) {
    assert.throws(
      () => find(env, connection),
      (error: Error) => {
        assert.match(error.message, /^CKS_CREDENTIALS/);
        assert.match(error.message, message);
        assert.doesNotMatch(inspect(error), /canary/);
        return true;
      },
    );
  }

  it("names what to set when there are none", () => {
    assertRefuses(/CLOUDSTACK_API_URL, CLOUDSTACK_API_KEY, CLOUDSTACK_SECRET_KEY.*connection\.profile/);
  });

  it("prefers the program's keys, then Terraform's variables, then those of cs, then a file", () => {
    scratch.write("cloudstack.ini", section("cloudstack", "file"));
    const both = { ...terraform("terraform"), ...cs("cs") };
    assertFinds("program", both, named(["apiUrl", "apiKey", "secretKey"], "program"));
    assertFinds("terraform", both);
    assertFinds("cs", cs("cs"));
    assertFinds("file", { CLOUDSTACK_API_KEY: "" });
  });

  it("drops the blanks, quotes and last slash that pasting leaves", () => {
    assertFinds("a", {
      CLOUDSTACK_ENDPOINT: `${urlOf("a")}/\r`,
      CLOUDSTACK_KEY: '"canary-key-a"',
      CLOUDSTACK_SECRET: " canary-secret-a\n",
    });
  });

  it("names a variable whose value cannot be right, without showing it", () => {
    assertRefuses(/CLOUDSTACK_SECRET in the environment holds/, { ...cs("a"), CLOUDSTACK_SECRET: "canary\\n" });
    for (const url of ["canary", "https://me:canary@a.example.com", `${urlOf("a")}?apikey=canary`])
      assertRefuses(/CLOUDSTACK_ENDPOINT in the environment must be a URL/, { ...cs("a"), CLOUDSTACK_ENDPOINT: url });
  });

  it("reads only the prefixed variables with envPrefix", () => {
    scratch.write("cloudstack.ini", section("cloudstack", "file"));
    assertFinds("prod", { ...terraform("a"), ...terraform("prod", "PROD_") }, { envPrefix: "PROD" });
    assertFinds("prod", cs("prod", "PROD_CLOUDSTACK_"), { envPrefix: "PROD_" });
    assertRefuses(/Set PROD_API_URL, PROD_API_KEY, PROD_SECRET_KEY/, terraform("a"), { envPrefix: "PROD" });
  });

  describe("never sends one place's keys to another's URL", () => {
    it("when the environment has only a part", () => {
      scratch.write("cloudstack.ini", section("cloudstack", "file"));
      assertRefuses(/lack CLOUDSTACK_KEY and CLOUDSTACK_SECRET/, { CLOUDSTACK_ENDPOINT: urlOf("a") });
      assertRefuses(/lack CLOUDSTACK_API_URL/, {
        ...terraform("a"),
        CLOUDSTACK_API_URL: "",
        CLOUDSTACK_ENDPOINT: urlOf("b"),
      });
    });

    it("when the program has keys but no URL", () => {
      assertRefuses(/lack apiUrl/, terraform("a"), { apiKey: "canary", secretKey: "canary" });
    });

    it("when the program names another URL than the keys' own", () => {
      assertRefuses(/are for https:..a\.example.*not for connection\.apiUrl/, terraform("a"), { apiUrl: urlOf("b") });
      assertFinds("a", terraform("a"), { apiUrl: `${urlOf("a")}/` });
      assertFinds("a", { ...terraform("a"), CLOUDSTACK_API_URL: undefined }, { apiUrl: urlOf("a") });
    });

    it("when a nearer file has only a part of the profile", () => {
      scratch.write("home/.cloudstack.ini", section("cloudstack", "home"));
      scratch.write("cloudstack.ini", `[cloudstack]\nendpoint = ${urlOf("a")}\n`);
      assertRefuses(/cloudstack\.ini lack key and secret/);
    });
  });

  describe("in files", () => {
    it("prefers CLOUDSTACK_CONFIG, then the working directory, then home, then CloudMonkey", () => {
      scratch.write("home/.cmk/config", cloudMonkey("prod"));
      assertFinds("monkey");
      scratch.write("home/.cloudstack.ini", section("cloudstack", "home"));
      assertFinds("home");
      scratch.write("cloudstack.ini", section("cloudstack", "here"));
      assertFinds("here");
      scratch.write("home/other.ini", section("cloudstack", "named"));
      assertFinds("named", { CLOUDSTACK_CONFIG: "~/other.ini" });
    });

    it("picks the profile by connection.profile, which beats all variables, or by CLOUDSTACK_REGION", () => {
      scratch.write("cloudstack.ini", section("cloudstack", "here") + section("eu.lab", "lab"));
      scratch.write("home/.cloudstack.ini", section("old", "old"));
      assertFinds("lab", { CLOUDSTACK_REGION: "eu.lab" });
      assertFinds("old", { ...terraform("a"), CLOUDSTACK_REGION: "eu.lab" }, { profile: "old" });
      assertRefuses(/named "new".*has cloudstack, eu\.lab; .*has old/, terraform("a"), { profile: "new" });
    });

    it("does not fall back from a CLOUDSTACK_CONFIG that is wrong, or that holds the file's text", () => {
      scratch.write("cloudstack.ini", section("cloudstack", "here"));
      assertRefuses(/has lab/, { CLOUDSTACK_CONFIG: scratch.write("other.ini", section("lab", "lab")) });
      assertRefuses(/named by CLOUDSTACK_CONFIG cannot be read/, { CLOUDSTACK_CONFIG: section("cloudstack", "a") });
    });

    it("inherits from [DEFAULT], as cs does", () => {
      scratch.write(
        "cloudstack.ini",
        `${section("DEFAULT", "a").replace("key-a", "other")}[cloudstack]\nkey = canary-key-a`,
      );
      assertFinds("a");
    });

    it("names CloudMonkey's active profile when there is no such section", () => {
      scratch.write("home/.cmk/config", cloudMonkey("prod."));
      assertRefuses(/named "prod\.".*has localcloud, prod/);
    });

    it("says what a CloudMonkey profile lacks in CloudMonkey's words", () => {
      scratch.write("home/.cmk/config", cloudMonkey("localcloud"));
      assertRefuses(/\[localcloud\].*lack apikey and secretkey/);
      scratch.write("home/.cmk/config", cloudMonkey("prod").replace(urlOf("monkey"), ""));
      assertRefuses(/\[prod\].*lack url\./);
    });

    for (const [form, save] of Object.entries({
      ...SAVED_FORMS,
      "with colons": (text) => text.replaceAll(" = ", ": "),
      "with quoted values": (text) => text.replace(/= (.+)/g, '= "$1"'),
      "with typographic quotes": (text) => text.replace(/= (.+)/g, "= “$1”"),
      "with comments after values": (text) => text.replace(/^.+$/gm, "$& ; noted"),
      "with upper-case keys": (text) => text.replace(/^\w+/gm, (key) => key.toUpperCase()),
    }))
      it(`reads both formats saved ${form}`, () => {
        scratch.write("home/.cmk/config", save(cloudMonkey("prod")));
        assertFinds("monkey");
        scratch.write("cloudstack.ini", save(section("cloudstack", "a") + section("lab", "lab")));
        assertFinds("a");
      });

    it("names the line of a wrapped secret, or of a key that is set twice", () => {
      scratch.write("cloudstack.ini", `${section("cloudstack", "a")}  canary-rest\n`);
      assertRefuses(/Line 5 of .* is neither/);
      scratch.write("cloudstack.ini", section("cloudstack", "a") + section("cloudstack", "b"));
      assertRefuses(/Line 6 of .* a second time/);
    });
  });

  describe("with TLS settings", () => {
    it("verifies unless the keys' own place or the program says otherwise", () => {
      const insecure = (env, connection = {}) => find(env, connection).tls.insecure;
      const off = { ...cs("a"), CLOUDSTACK_DANGEROUS_NO_TLS_VERIFY: "1" };
      assert.equal(insecure(cs("a")), false);
      assert.equal(insecure({ ...off, CLOUDSTACK_DANGEROUS_NO_TLS_VERIFY: "false" }), false);
      assert.equal(insecure(off), true);
      assert.equal(insecure(off, { insecure: false }), false);
      assert.equal(insecure({ ...off, ...cs("b", "PROD_") }, { envPrefix: "PROD" }), false);
      scratch.write("home/.cmk/config", `verifycert = false\n${cloudMonkey("prod")}`);
      assert.equal(insecure({}), true);
    });

    it("takes a CA file from verify, unless the program gives its own", async () => {
      const [theirs, ours] = [(await newAuthority()).ca.trim(), (await newAuthority()).ca.trim()];
      const path = scratch.write("ca.pem", theirs);
      scratch.write("cloudstack.ini", `${section("cloudstack", "a")}verify = ${path}`);
      assert.equal(find().tls.ca.trim(), theirs);
      assert.equal(find({ ...cs("a"), CLOUDSTACK_VERIFY: path }).tls.ca.trim(), theirs);
      assert.equal(find({}, { ca: ours }).tls.ca.trim(), ours);
    });

    it("does not guess at a misspelt verify", () => {
      assertRefuses(/verify setting in the environment cannot be read/, { ...cs("a"), CLOUDSTACK_VERIFY: "flase" });
    });
  });
});
