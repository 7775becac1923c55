// One run: its attempts, and the output of the chosen one.

import { changed, jobLink, link, slotLink } from "../address.js";
import { cancelButton, rerunButton } from "../controls.js";
import { h } from "../dom.js";
import "../output/viewer.js";
import { badge, capital, card, count, empty, facts, sign } from "../parts.js";
import { length, moment } from "../times.js";

export const load = (get, { job, run }) => get("run", { job, run });

export function draw({ job, run, unfinished, attempts }, query) {
  const last = attempts.at(-1);
  const chosen = attempts.find((each) => each.attempt === Number(query.attempt)) ?? last;
  const output = `api/jobs/${encodeURIComponent(job)}/runs/${encodeURIComponent(run)}/output`;
  // The scheduler's state may be a moment older than the history.
  const going = last?.kind !== "success" && unfinished;
  return [
    h("div.heading", {},
      h("h1", {}, h("a", { href: jobLink(job) }, job), h("span.quiet", {}, " run "), h("span.id", {}, run)),
      going ? badge(going.phase, going.words) : badge(last.kind),
      h("div.actions", {},
        last && h("a.button", { href: slotLink(job, last.slot) }, "Why"),
        going ? cancelButton(job, run) : rerunButton(job, last.slot))),
    chosen
      ? [
        card("Attempts", null, h("ul.attempts", {}, attempts.map((each) => attemptRow(each, chosen))), measures(chosen)),
        h("run-output", {
          src: link(output, { attempt: chosen.attempt }),
          file: `${job}-${run}-${chosen.attempt}.log`,
          written: chosen.output_bytes,
        }),
      ]
      : empty("It has not started", "Its output will appear here when it does."),
  ];
}

function attemptRow(each, chosen) {
  return h("li", {}, h("a", { href: changed({ attempt: each.attempt }), "aria-current": each === chosen && "true" },
    h("strong", {}, `Attempt ${each.attempt}`), h("span", {}, sign(each.kind), " ", capital(each.words))));
}

function measures(attempt) {
  const ifKnown = (value, spell) => value != null && spell(value);
  return facts([
    ["Slot", [moment(attempt.slot), h("small", {}, attempt.trigger)]],
    ["Started", [moment(attempt.at), h("small", {}, ifKnown(attempt.delay, (late) => `${length(Math.abs(late))} after it was due`))]],
    ["Node", attempt.node],
    ["Exit", attempt.signal ?? attempt.exit_code],
    ["CPU", ifKnown(attempt.cpu, length)],
    ["Peak memory", ifKnown(attempt.peak_memory, (bytes) => `${(bytes / 1e6).toFixed(1)} MB`)],
    ["Output", ifKnown(attempt.output_bytes, (bytes) => [`${count(bytes)} bytes`, h("small", {}, attempt.truncated && "not all kept")])],
  ]);
}
