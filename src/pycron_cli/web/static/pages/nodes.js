// The nodes of a cluster.

import { runLink } from "../address.js";
import { h } from "../dom.js";
import { badge, card, empty, facts, strip } from "../parts.js";
import { length } from "../times.js";

const STATES = { member: ["success", "member"], silent: ["failed", "not answering"], left: ["failed", "not a member now"] };

export const load = (get) => get("nodes");

export function draw({ cluster, nodes }) {
  if (!cluster) {
    return empty("No nodes to show", "They are known to a running scheduler whose jobfile has a `[cluster]` table.");
  }
  return [h("div.heading", {}, h("h1", {}, h("span.quiet", {}, "Cluster "), cluster)), h("div.nodes", {}, nodes.map(node))];
}

function node({ name, is_this, state, same_jobfile, skew, running, recent }) {
  const clock = () => Math.abs(skew) < 1
    ? "in step"
    : badge("missed", `${length(Math.abs(skew))} ${skew > 0 ? "ahead of" : "behind"} etcd`);
  const runs = running.slice(0, 20).map(({ job, run }) => h("a", { href: runLink(job, run) }, job));
  return card(name, h("span.badges", {}, is_this && badge("idle", "this node"), badge(...STATES[state])), facts([
    ["Jobfile", same_jobfile != null && (same_jobfile ? "the same" : badge("missed", "different"))],
    ["Clock", skew != null && clock()],
    ["Running", runs.length ? h("span.badges", {}, runs, running.length > runs.length && "and more") : "nothing"],
    ["Recent results", state === "silent" ? "unknown" : strip(recent)],
  ]));
}
