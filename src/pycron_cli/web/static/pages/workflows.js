// The list of workflows.

import { workflowLink } from "../address.js";
import { h } from "../dom.js";
import { badge, card, empty, pager, plural, scheduleCells, table } from "../parts.js";
import { moment } from "../times.js";
import { STEP_WORDS } from "./workflow.js";

export const load = (get, { page }) => get("workflows", { page });

export function draw({ workflows, paging }) {
  return [
    h("h1.unseen", {}, "Workflows"),
    card("Workflows", null,
      workflows.length
        ? table("jobs.workflows", ["Workflow", "Steps", "Latest slot", "Schedule", "Next slot"], workflows.map(row))
        : empty("No job follows another", 'In the jobfile, `after_success = "JOB"` makes one do so.'),
      pager(paging, "workflow")),
  ];
}

function row({ names, steps, first, slot, states }) {
  return h("tr", {},
    h("td", {}, h("a.name", { href: workflowLink(names[0]) }, names[0]),
      h("small", {}, `with ${names.slice(1).join(", ")}`, steps > names.length && " and more")),
    h("td", {}, plural(steps, "step")),
    h("td", {},
      Object.entries(states).map(([state, number]) => [badge(state, `${number} ${STEP_WORDS[state]}`), " "]),
      h("small", {}, slot && moment(slot))),
    first && scheduleCells(first)); // a scheduler knows no job that it has yet to load
}
