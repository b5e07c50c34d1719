import type { AsyncCommand, Call, Command, Submission } from "../api/command";
import { equals, listReply, matches, PAGING } from "../api/listing";
import { flag, idOf, idsOf, long, map, type Parameters, required, since, text } from "../api/parameters";
import { listScope, OWNER, requireAccess, SCOPE } from "../api/scope";
import { buildCluster, registerCluster } from "../cks/create";
import { checkCreate } from "../cks/create-checks";
import { addNodes, removeNodes } from "../cks/external-nodes";
import { deleteCluster, startCluster, stopCluster } from "../cks/life-cycle";
import { scaleCluster } from "../cks/scale";
import { checkScale } from "../cks/scale-checks";
import { upgradeCluster } from "../cks/upgrade";
import { ApiError, invalid, refuse } from "../errors";
import type { Cluster, Vm } from "../records";
import type { Task } from "../task";
import { clusterReply, clusterType } from "./cluster-reply";

const CREATE: Parameters = {
  ...OWNER,
  name: required(text),
  zoneid: required(idOf("zones")),
  description: text,
  kubernetesversionid: idOf("versions"),
  size: long,
  serviceofferingid: idOf("offerings"),
  controlnodes: long,
  masternodes: long,
  networkid: idOf("networks"),
  keypair: text,
  noderootdisksize: long,
  externalloadbalanceripaddress: text,
  dockerregistryurl: text,
  dockerregistryusername: text,
  dockerregistrypassword: text,
  clustertype: text,
  nodeofferings: since("nodeTypes", map),
  nodetemplates: since("nodeTypes", map),
  etcdnodes: since("nodeTypes", long),
  hypervisor: since("nodeTypes", text),
  cniconfigurationid: since("nodeTypes", { ...idOf("cniConfigurations"), lenient: true }),
  cniconfigdetails: since("nodeTypes", map),
  asnumber: since("nodeTypes", long),
  enablecsi: since("csi", flag),
  nodeaffinitygroups: since("nodeAffinityGroups", map),
};

const SCALE: Parameters = {
  size: long,
  nodeids: idsOf("vms"),
  serviceofferingid: idOf("offerings"),
  nodeofferings: since("nodeTypes", map),
  autoscalingenabled: flag,
  minsize: long,
  maxsize: long,
};

/** Its job does not say which cluster it acts on, and all its checks run inside the job. */
function clusterJob(name: string, more: Parameters, act: (call: Call, task: Task) => Promise<void>): AsyncCommand {
  const givesCluster = !/^(stop|delete)/.test(name);
  return {
    name,
    javaClass: `kubernetes.cluster.${name.charAt(0).toUpperCase()}${name.slice(1)}Cmd`,
    parameters: { id: required(idOf("clusters")), ...more },
    submit: (call) => ({
      async work(task) {
        await act(call, task);
        return givesCluster
          ? { kubernetescluster: clusterReply(call, call.args.subject("clusters")) }
          : { success: true };
      },
    }),
  };
}

function ownCluster(call: Call, whenGone: string): Cluster {
  const cluster = call.args.subject("clusters");
  if (cluster.removed) refuse(whenGone);
  requireAccess(call, cluster.owner, 530);
  return cluster;
}

function managedCluster(call: Call, verb: string): Cluster {
  const cluster = ownCluster(call, "Invalid Kubernetes cluster ID");
  if (cluster.managed) return cluster;
  return refuse(`${verb} kubernetes cluster is not supported for an externally managed cluster (${cluster.name})`);
}

function namedNodes(call: Call): Vm[] {
  const vms = call.args.rows("vms", "nodeids") ?? [];
  for (const vm of vms) requireAccess(call, vm.owner, 530);
  return vms;
}

/** CKS keeps the text of a validation or permission error, and makes its code 530. */
function asCks<T>(check: () => T): T {
  try {
    return check();
  } catch (error) {
    if (error instanceof ApiError) refuse(error.message);
    throw error;
  }
}

function submitCreate(call: Call): Submission {
  const type = call.args.text("clustertype") ?? "CloudManaged";
  if (type !== "CloudManaged" && type !== "ExternalManaged") invalid(`Unable to resolve cluster type ${type}`);
  const design = asCks(() => checkCreate(call, type === "CloudManaged"));
  const cluster = registerCluster(call.cloud, design);
  return {
    id: cluster.id,
    instance: { type: "KubernetesCluster" },
    async work(task) {
      if (cluster.managed) await buildCluster(task, cluster);
      return { kubernetescluster: clusterReply(call, cluster) };
    },
  };
}

function listClusters(call: Call): object {
  const inScope = asCks(() => listScope(call));
  const clusters = call.cloud
    .all("clusters")
    .filter((cluster) => inScope(cluster.owner) && matches(call, cluster) && equals(call, "state", cluster.state))
    .filter((cluster) => equals(call, "clustertype", clusterType(cluster)));
  return listReply(call, "kubernetescluster", clusters, (cluster) => clusterReply(call, cluster));
}

function getConfig(call: Call): object {
  const { id, name, state, kubeconfig } = ownCluster(call, "Invalid Kubernetes cluster ID specified");
  if (kubeconfig !== undefined) return { clusterconfig: { id, name, configdata: kubeconfig } };
  if (state !== "Starting") refuse(`Config not found for Kubernetes cluster : ${name}`);
  return refuse(`Setup is in progress for Kubernetes cluster : ${name}, config not available at this moment`);
}

export const clusterCommands: Command[] = [
  {
    name: "createKubernetesCluster",
    javaClass: "kubernetes.cluster.CreateKubernetesClusterCmd",
    parameters: CREATE,
    submit: submitCreate,
  },
  {
    name: "listKubernetesClusters",
    parameters: { ...PAGING, ...SCOPE, id: idOf("clusters"), name: text, state: text, clustertype: text },
    answer: listClusters,
  },
  { name: "getKubernetesClusterConfig", parameters: { id: required(idOf("clusters")) }, answer: getConfig },
  clusterJob("scaleKubernetesCluster", SCALE, (call, task) => scaleCluster(task, checkScale(call))),
  clusterJob("upgradeKubernetesCluster", { kubernetesversionid: required(idOf("versions")) }, (call, task) =>
    upgradeCluster(task, managedCluster(call, "Upgrade"), call.args.subject("versions", "kubernetesversionid")),
  ),
  clusterJob("startKubernetesCluster", {}, (call, task) => startCluster(task, managedCluster(call, "Start"))),
  clusterJob("stopKubernetesCluster", {}, (call, task) => stopCluster(task, managedCluster(call, "Stop"))),
  clusterJob("deleteKubernetesCluster", { cleanup: flag, expunge: flag }, (call, task) =>
    deleteCluster(task, ownCluster(call, "Invalid cluster id specified")),
  ),
  {
    ...clusterJob(
      "addNodesToKubernetesCluster",
      { nodeids: required(idsOf("vms")), mountcksisoonvr: flag, manualupgrade: flag },
      (call, task) =>
        addNodes(
          task,
          managedCluster(call, "Add nodes to"),
          namedNodes(call),
          call.args.flag("manualupgrade") ?? false,
        ),
    ),
    needs: "nodeTypes",
  },
  {
    ...clusterJob("removeNodesFromKubernetesCluster", { nodeids: required(idsOf("vms")) }, (call, task) =>
      removeNodes(task, managedCluster(call, "Remove nodes from"), namedNodes(call)),
    ),
    needs: "nodeTypes",
  },
];
