// The past and the simulated future on one axis.

import { adjust, changed, iso } from "../address.js";
import { h } from "../dom.js";
import { filters, noJobs, pager } from "../parts.js";
import { chart, chosenMarks } from "../timeline/chart.js";
import { move } from "../timeline/gestures.js";
import { moment } from "../times.js";
import { loadWhy, whyPanel } from "../why.js";

const SPANS = { "10m": 600, "1h": 3600, "6h": 21600, "1d": 86400, "7d": 604800, "30d": 2592000 };
const KEY = [
  ["success", "succeeded"], ["failed", "failed"], ["running", "running"], ["cancelled", "cancelled"],
  ["waiting", "waited"], ["skipped", "skipped"], ["missed", "missed"], ["success.forecast", "simulated"],
  ["success.many", "many runs"], ["down", "downtime"], ["dst", "clock change"],
];

export async function load(get, { q, tag, state, page, at, span, job, slot }) {
  const [data, why] = await Promise.all([
    get("timeline", { q, tag, state, page, at, span }),
    job && loadWhy(get, job, slot),
  ]);
  return { ...data, why };
}

export function draw(data, asked) {
  // A click near a slot has chosen that slot.
  const [found] = data.why?.length ? data.why : [];
  const query = found?.slot && !found.preface.length ? { ...asked, slot: iso(found.slot) } : asked;
  const simulated = chosenMarks(data, query).filter((mark) => mark.forecast && mark.count === 1);
  const forecast = simulated.map((mark) => mark.words).join(", then ") || null;
  return [
    h("h1.unseen", {}, "Timeline"),
    h(`div.timeline.${data.why ? "with-why" : ""}`, {},
      h("section.card", {},
        h("header", {}, navigation(data, query), filters(data.tags)),
        h("p.range.quiet", {}, `${moment(data.start)} to ${moment(data.end)}`),
        data.lanes.length ? chart(data, query) : noJobs(),
        pager(data.paging, "job"),
        h("div.legend", {},
          KEY.map(([kind, words]) => h("span", {}, h(`span.mark.${kind}`), words)),
          h("p", {}, "Choose any slot to learn why. Drag to move, and hold Ctrl and scroll to zoom. ",
            "In a lane, the arrow keys go from slot to slot, and + and − zoom."))),
      data.why && whyPanel(data.why, { job: null, slot: null }, forecast)),
  ];
}

function navigation(data, query) {
  const span = Math.round(data.end - data.start);
  const shift = data.next_shift && { at: iso(data.next_shift), span: "1d" };
  return h("div.filters", {},
    h("div.joined", {},
      h("button", { "aria-label": "Earlier", onclick: () => move(data, -0.4) }, "←"),
      h("button", { "aria-pressed": String(!query.at), onclick: () => adjust({ at: null }) }, "Now"),
      h("button", { "aria-label": "Later", onclick: () => move(data, 0.4) }, "→")),
    h("div.joined", { role: "group", "aria-label": "Span" }, Object.entries(SPANS).map(([name, seconds]) =>
      h("button", { "aria-pressed": String(seconds === span), onclick: () => adjust({ span: name }) }, name))),
    shift && h("a.button", { href: changed(shift), title: moment(data.next_shift) }, "Next clock change"));
}
