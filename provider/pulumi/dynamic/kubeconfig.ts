import { confirmSaved } from "../../service/apply";
import { type Properties, unknownPaths } from "../../service/arguments/inputs";
import { locate } from "../../service/resolve/locate";
import { newStored } from "../../service/stored";
import { changedAccess, reach, type Reached, readKubeconfig, refreshKubeconfig, renewKubeconfig } from "../kubeconfig";
import { inputsIn, reopen, toOutputs } from "../properties";
import { forEngine } from "../state";
import type { Methods } from "./methods";

const describe = ({ session, record }: Reached, inputs: Properties, read: Properties): Properties =>
  toOutputs(session.context, inputs, newStored(session, record), read);

function changedKeys(olds: Properties, news: Properties): string[] {
  return [...["clusterId", "__urn"].filter((key) => olds[key] !== news[key]), ...changedAccess(olds, news)];
}

/** A Cluster's child. An update makes all of a resource's outputs unknown in preview, so these live apart from it. */
export const kubeconfig: Methods = {
  // When the child itself is updated, as for rotated keys, the preview takes its checked inputs for its outputs.
  async check(context, olds, news) {
    const inputs = inputsIn(news);
    if (olds.clusterId !== news.clusterId || unknownPaths(inputs).length > 0) return { inputs };
    const renewed = await renewKubeconfig(context, String(news.clusterId), inputs, changedKeys(olds, news).length > 0);
    return { inputs: forEngine(inputs, renewed ?? {}, context.secrets) };
  },
  diff(_context, _id, outputs, news) {
    const changed = changedKeys(outputs, news);
    const renewed = Boolean(news.kubeconfig) && news.kubeconfig !== outputs.kubeconfig;
    return Promise.resolve({
      changes: renewed || changed.length > 0,
      replaces: changed.filter((key) => key === "clusterId"),
    });
  },
  async create(context, inputs) {
    const reached = await reach(context, String(inputs.clusterId), inputs);
    // Pulumi calls this only after it has saved the Cluster.
    await confirmSaved(reached.session, reached.record);
    return { id: reached.record.id, outs: describe(reached, inputs, await readKubeconfig(reached)) };
  },
  async update(context, _id, _outputs, news) {
    const reached = await reach(context, String(news.clusterId), news);
    return { outs: describe(reached, news, await readKubeconfig(reached)) };
  },
  async read(context, id, outputs) {
    const { session, stored } = reopen(context, outputs);
    const record = await locate(session, id, stored);
    if (record === undefined) return {};
    const read = await refreshKubeconfig({ session, record });
    return { id, props: read ? describe({ session, record }, outputs, read) : outputs };
  },
  delete: () => Promise.resolve(),
};
