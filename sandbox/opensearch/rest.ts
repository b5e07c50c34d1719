import type { WireRequest, WireResponse } from "../wire";
import type { Copy, SearchState } from "./cluster";

type Body = Record<string, unknown>;

function json(status: number, body: unknown): WireResponse {
  return { status, headers: { "content-type": "application/json; charset=UTF-8" }, body: JSON.stringify(body) };
}

export function failure(status: number, type: string): WireResponse {
  return json(status, { error: { type }, status });
}

/** The calls that emptying a node needs, and the creation of an index. */
export function answer(state: SearchState, request: WireRequest): WireResponse {
  const { pathname, searchParams: query } = new URL(request.path, "http://opensearch.invalid");
  if (request.body !== "" && !request.headers["content-type"]?.startsWith("application/json"))
    return failure(406, "unsupported_content_type");
  if (!state.hasQuorum) return failure(503, "cluster_manager_not_discovered_exception");
  const body = JSON.parse(request.body || "{}") as Body;
  switch (`${request.method} ${pathname}`) {
    case "GET /_cluster/health":
      return json(200, { status: state.health, number_of_nodes: state.nodes.length });
    case "GET /_cat/nodes":
      return table(query, nodeRows(state));
    case "GET /_cat/shards":
      return table(query, shardRows(state));
    case "GET /_cluster/settings":
      return json(200, query.get("flat_settings") === "true" ? state.settings : nestedSettings(state));
    case "PUT /_cluster/settings":
      return putSettings(state, body);
    case "POST /_cluster/allocation/explain":
      return explain(state, body);
  }
  if (request.method !== "PUT" || !/^\/[a-z]+$/.test(pathname)) return failure(400, "no_handler_found");
  const { number_of_shards = 1, number_of_replicas = 1 } = (body.settings ?? {}) as Record<string, number>;
  state.addIndex(pathname.slice(1), number_of_shards, number_of_replicas);
  return json(200, { acknowledged: true });
}

function table(query: URLSearchParams, rows: Body[]): WireResponse {
  if (query.get("format") !== "json")
    return { status: 200, headers: {}, body: rows.map((row) => Object.values(row).join(" ")).join("\n") };
  const columns = query.get("h")?.split(",");
  const narrow = (row: Body): Body => (columns ? Object.fromEntries(columns.map((name) => [name, row[name]])) : row);
  return json(200, rows.map(narrow));
}

function nodeRows({ nodes, options }: SearchState): Body[] {
  return nodes.map(({ name }) => ({ "node.role": options.isManagerEligible(name) ? "dimr" : "dir", name }));
}

function shardRows(state: SearchState): Body[] {
  const whereIs = (copy: Copy): Body => {
    const { on, arriving } = copy;
    if (!state.isServed(copy))
      return { state: arriving ? "INITIALIZING" : "UNASSIGNED", node: arriving?.at.name ?? null };
    return arriving
      ? { state: "RELOCATING", node: `${on?.name} -> 192.0.2.1 kQ3vX9aTR0ysm1Zl7cUe2w ${arriving.at.name}` }
      : { state: "STARTED", node: on?.name };
  };
  return state.copies.map((copy) => {
    return { index: copy.index, shard: String(copy.shard), prirep: copy.primary ? "p" : "r", ...whereIs(copy) };
  });
}

function nestedSettings({ settings }: SearchState): Body {
  const root: Body = { persistent: {}, transient: {} };
  for (const [layer, values] of Object.entries(settings)) {
    for (const [key, value] of Object.entries(values)) {
      const path = [layer, ...key.split(".")];
      const leaf = path.pop() ?? "";
      path.reduce((parent, part) => (parent[part] ??= {}) as Body, root)[leaf] = value;
    }
  }
  return root;
}

function putSettings({ settings }: SearchState, body: Body): WireResponse {
  for (const layer of ["persistent", "transient"] as const) {
    for (const [key, value] of Object.entries((body[layer] ?? {}) as Record<string, string | null>)) {
      if (value === null) delete settings[layer][key];
      else settings[layer][key] = value;
    }
  }
  return json(200, { acknowledged: true });
}

function explain(state: SearchState, { index, shard, primary }: Body): WireResponse {
  const copy = state.copies.find((one) => one.index === index && one.shard === shard && one.primary === primary);
  if (copy === undefined) return failure(400, "illegal_argument_exception");
  if (copy.arriving) return json(200, { explanation: "the shard is in the process of relocating" });
  if (!state.isServed(copy)) return json(200, { allocate_explanation: "cannot allocate" });
  if (!state.excluded.includes(copy.on?.name ?? "")) return json(200, { can_remain_on_current_node: "yes" });
  const others = state.nodes.filter(({ name }) => name !== copy.on?.name);
  return json(200, {
    can_remain_on_current_node: "no",
    move_explanation: "cannot move shard to another node, even though it is not allowed to remain on its current node",
    node_allocation_decisions: others.map((node) => {
      const refusal = state.refusalBy(node, copy);
      return { node_name: node.name, deciders: refusal ? [{ ...refusal, decision: "NO" }] : [] };
    }),
  });
}
