import { z } from "zod";
import { ROLES } from "../../model/snapshot";
import { required } from "../arguments/annotations";

/** What CloudStack alone tells of a node. */
export const nodeShape = {
  name: required(z.string(), { text: "The VM's name. Its Kubernetes Node has the same name in lower case" }),
  id: required(z.string(), { text: "The VM's id" }),
  role: required(z.enum(ROLES), { text: "An external node is a worker" }),
  state: required(z.string(), { text: "The VM's state in CloudStack, such as `Running` or `Stopped`" }),
  offering: required(z.string(), { text: "The name of the offering that the VM really has" }),
  pool: required(z.string(), { text: "`control`, `etcd`, `worker` for the base pool, or the name of a further pool" }),
  external: required(z.boolean(), { text: "Someone attached the node to the cluster, and `size` does not count it" }),
};
