// What `pycron why` says of a slot, as a panel.

import { adjust, jobLink, runLink } from "./address.js";
import { rerunButton } from "./controls.js";
import { h } from "./dom.js";
import { badge, capital, sentence, sign } from "./parts.js";
import { Refusal } from "./server.js";
import { moment, now, relative, wall } from "./times.js";

const NOT_OVER = ["running", "waiting", "retrying", "booked", "upcoming", "unsettled", "none"];

/** A refusal is shown in the panel, and leaves the page around it standing. */
export function loadWhy(get, job, time) {
  return get("why", { job, time }).catch((error) => {
    if (error instanceof Refusal) return { refusal: error.message };
    throw error;
  });
}

/** `closing` is the change of address that closes it. */
export function whyPanel(chain, closing, forecast = null) {
  const close = h("button", { onclick: () => adjust(closing) }, "Close");
  return h("aside.card.why", { "aria-label": "Why", "aria-live": "polite" },
    h("header", {}, h("h2", {}, "Why"), close),
    chain.refusal
      ? h("p.body", {}, sentence(`${capital(chain.refusal)}.`))
      : chain.map((found, index) => answer(found, index > 0, index ? null : forecast)));
}

function answer({ job, slot, fate, preface, records, remarks, output }, isCause, forecast) {
  const run = records.findLast((record) => record.run)?.run;
  const paragraphs = (lines) => lines.map((line) => h("p", {}, sentence(line)));
  return h("div.body", {},
    h("h3", {}, isCause && h("span.quiet", {}, "because of"), h("a", { href: jobLink(job) }, job), badge(fate)),
    paragraphs(preface),
    slot != null && h("p.quiet", {}, `${preface.length ? "Nearest slot" : "Slot"}: ${moment(slot)}, ${relative(slot)}`),
    h("ol.records", {}, records.map((record) => h("li", {},
      h("time.quiet", { title: moment(record.written) }, wall(record.written).clock),
      sign(record.kind), h("span", {}, record.words)))),
    paragraphs(remarks),
    forecast && h("p", {}, h("strong", {}, "In the simulation: "), `${forecast}.`),
    output !== "" && h("pre", {}, output),
    h("div.actions", {},
      run && h("a.button", { href: runLink(job, run) }, "Open the run"),
      slot < now() && !NOT_OVER.includes(fate) && rerunButton(job, slot)));
}
