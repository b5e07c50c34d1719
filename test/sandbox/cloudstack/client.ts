import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { inProcessSandbox } from "../../../sandbox";

export const MINUTE = 60_000;

export function signed(parameters, secretKey) {
  const encode = (value) => new URLSearchParams({ v: value }).toString().slice(2).replaceAll("+", "%20");
  const names = Object.keys(parameters).sort();
  const text = names.map((name) => `${name}=${encode(parameters[name])}`).join("&");
  return { ...parameters, signature: createHmac("sha1", secretKey).update(text.toLowerCase()).digest("base64") };
}

export function wireRequest(parameters, method = "POST") {
  const form = new URLSearchParams(parameters).toString();
  return method === "GET"
    ? { method, path: `/client/api?${form}`, headers: {}, body: "" }
    : { method, path: "/client/api", headers: { "content-type": "application/x-www-form-urlencoded" }, body: form };
}

/** A sandbox, with a client that shares no code with it. */
export function cloud(options = {}) {
  const sandbox = inProcessSandbox(options);
  const { clock, operator } = sandbox;
  const deliver = (request) => clock.run(sandbox.dispatch(sandbox.env.CLOUDSTACK_API_URL, request));

  function client(keys) {
    const sign = (command, parameters) =>
      signed({ command, response: "json", apiKey: keys.apiKey, ...parameters }, keys.secretKey);
    const send = (command, parameters = {}, method = "POST") => deliver(wireRequest(sign(command, parameters), method));
    const ask = async (command, parameters = {}, method = "POST") =>
      Object.values(JSON.parse((await send(command, parameters, method)).body))[0];

    async function finish(jobid) {
      for (let pause = 1000; ; pause = Math.min(pause * 2, 10_000)) {
        const job = await ask("queryAsyncJobResult", { jobid });
        if (job.jobstatus !== 0) return job;
        await clock.advance(pause);
      }
    }

    /** The reply, or the job's result. Either may be an error. */
    async function attempt(command, parameters = {}) {
      const reply = await ask(command, parameters);
      return reply.jobid ? (await finish(reply.jobid)).jobresult : reply;
    }

    async function ok(command, parameters = {}) {
      const result = await attempt(command, parameters);
      assert.equal(result.errortext, undefined);
      return result;
    }

    async function refused(command, parameters, text, code = 530) {
      const result = await attempt(command, parameters);
      assert.match(result.errortext ?? "it succeeded", text);
      assert.equal(result.errorcode, code);
    }

    return { sign, send, ask, finish, ok, refused };
  }

  const offering = (name) => operator.idOf("offerings", name);
  return {
    ...sandbox,
    ...client(operator.keys()),
    deliver,
    client,
    as: (account) => client(operator.keys(account)),
    offering,
    /** `nodeofferings`, from roles and offering names. */
    byRole: (offerings) =>
      Object.fromEntries(
        Object.entries(offerings).flatMap(([role, name], index) => [
          [`nodeofferings[${index}].node`, role],
          [`nodeofferings[${index}].offering`, offering(name)],
        ]),
      ),
    creation: (more = {}) => ({
      name: "web",
      zoneid: operator.idOf("zones", "zone-1"),
      kubernetesversionid: operator.idOf("versions", "v1.33.1"),
      serviceofferingid: offering("cks-2x4"),
      size: 1,
      ...more,
    }),
  };
}

/** The same, with one Running cluster. */
export async function withCluster(options = {}, shape = {}) {
  const world = cloud(options);
  const { operator } = world;
  const seeded = await operator.seedCluster(shape);
  const { id } = seeded;
  return {
    ...world,
    id,
    control: seeded.controls[0],
    workers: seeded.workers,
    kubernetes: world.nodes.cluster(id),
    view: () => operator.cluster(id),
    offerings: () => operator.cluster(id).members.map((vm) => vm.offering),
    workerIds: () => operator.cluster(id).workers.map((vm) => vm.id),
    scale: (parameters) => world.ok("scaleKubernetesCluster", { id, ...parameters }),
    scaleFails: (parameters, text) => world.refused("scaleKubernetesCluster", { id, ...parameters }, text),

    async takeDown(vm) {
      await operator.stopVm(vm.id);
      await operator.awaitState(id, "Alert");
      await world.clock.advance(MINUTE);
    },

    /** Stops, scales and starts each VM, as a client does that resizes nodes itself. */
    async moveVms(vms, name) {
      for (const vm of vms) {
        await operator.stopVm(vm.id);
        await world.ok("scaleVirtualMachine", { id: vm.id, serviceofferingid: world.offering(name) });
        await operator.startVm(vm.id);
      }
      await world.clock.advance(MINUTE);
      await operator.awaitState(id, "Running");
    },
  };
}
