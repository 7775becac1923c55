// The list of workflows.

import { workflowLink } from "../address.js";
import { h } from "../dom.js";
import { badge, card, empty, pager, plural, table } from "../parts.js";
import { STEP_WORDS } from "./workflow.js";

export const load = (get, { page }) => get("workflows", { page });

export function draw({ workflows, paging }) {
  const row = ({ first, steps, when, states }) => h("tr", {},
    h("td", {}, h("a.name", { href: workflowLink(first[0]) }, first.slice(0, 3).join(", "), first.length > 3 && " and more"),
      h("small", {}, `${plural(steps, "step")} · ${when}`)),
    h("td", {}, h("span.badges", {}, Object.entries(states).map(([state, number]) =>
      badge(state, `${number} ${STEP_WORDS[state]}`)))));
  return [
    h("h1.unseen", {}, "Workflows"),
    card("Workflows", null,
      workflows.length
        ? table("workflows", ["Begins with", "Latest slot"], workflows.map(row))
        : empty("No job follows another", 'In the jobfile, `after_success = "JOB"` makes one do so.'),
      pager(paging, "workflow")),
  ];
}
