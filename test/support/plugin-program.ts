import { briskDurations } from "../../sandbox/durations";

/** For tests of the plugin's protocol, to which neither a control plane nor the cloud's pace matters. */
export const HASTY = { kubernetes: "memory", durations: (operation) => briskDurations(operation) / 10 } as const;

/** A CommonJS program in which `cks` stands for a generated SDK, with the schema's aliases. */
export const pluginProgram = (body: string) => `const pulumi = require("@pulumi/pulumi");
const resource = (type, outputs) => class extends pulumi.CustomResource {
  constructor(name, args, opts = {}) {
    const aliases = [{ type: "pulumi-nodejs:dynamic/cks:" + type }];
    const blanks = Object.fromEntries(["nodes", "status", ...outputs].map((key) => [key, undefined]));
    super("cks:index:" + type, name, { ...blanks, ...args }, { aliases, ...opts });
  }
};
const cks = {
  Cluster: resource("Cluster", ["name", "kubeconfig", "endpoint"]),
  NodePool: resource("NodePool", []),
  Provider: class extends pulumi.ProviderResource {
    constructor(name, args) { super("cks", name, args); }
  },
};
${body}
`;
