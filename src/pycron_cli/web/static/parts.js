// The small pieces that several pages share. Each state has a sign or a word beside its colour.

import { adjust, changed, currentQuery, runLink, slotLink } from "./address.js";
import { h } from "./dom.js";
import { moment, relative } from "./times.js";

// A sign and a tone for each kind of record, activity, concern and step.
const LOOKS = {
  success: ["✓", "good"], failed: ["✗", "bad"], cancelled: ["■", "warn"], skipped: ["↷", "warn"],
  missed: ["!", "bad"], running: ["▸", "busy"], waiting: ["…", "warn"], retrying: ["↻", "warn"],
  paused: ["‖", "warn"], muted: ["⊘", "warn"], failing: ["✗", "bad"], flapping: ["⇅", "bad"],
  stuck: ["!", "bad"], overdue: ["!", "bad"], slow: ["…", "warn"], not_run: ["↷", "warn"],
  timeout: ["✗", "bad"], error: ["✗", "bad"], unknown: ["?", "bad"], unsettled: ["!", "bad"],
  overlap: ["↷", "warn"], upstream: ["↷", "warn"], condition: ["↷", "warn"], disabled: ["⊘", "plain"],
};
const look = (state) => LOOKS[state] ?? ["·", "plain"];

export const toneOf = (state) => look(state)[1];
export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sign = (state) => h(`span.sign.${toneOf(state)}`, { "aria-hidden": "true" }, look(state)[0]);

export function badge(state, words = state, title = null) {
  return h(`span.badge.${toneOf(state)}`, { title }, sign(state), words);
}

export function stateBadges({ activity, concerns, holds }) {
  const notes = { ...concerns, ...holds };
  const states = new Set([activity, ...Object.keys(notes)]);
  if (states.size > 1) states.delete("idle");
  return h("span.badges", {}, [...states].map((state) => badge(state, state, notes[state])));
}

/** One of our own sentences, whose commands stand in backticks. */
export function sentence(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

export function empty(title, advice) {
  return h("div.empty", {}, h("strong", {}, title), h("p", {}, sentence(advice)));
}

export function card(title, extras, ...body) {
  return h("section.card", { "aria-label": title }, h("header", {}, h("h2", {}, title), extras), body);
}

export function table(name, headings, rows) {
  const head = h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text)));
  return h(`table.${name}`, {}, h("thead", {}, head), h("tbody", {}, rows));
}

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== false);
  return h("dl.facts", {}, given.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

export const resultLink = (result) =>
  result.run ? runLink(result.job, result.run) : slotLink(result.job, result.slot);

/** Recent results, oldest first. The job's page lists them for the keyboard. */
export function strip(results) {
  if (!results.length) return h("span.quiet", {}, "none yet");
  return h("span.strip", {}, results.map((result) => {
    const title = `${result.job} at ${moment(result.at)}: ${result.words}`;
    const attributes = { href: resultLink(result), title, "aria-label": title, tabindex: -1 };
    return h(`a.${toneOf(result.kind)}`, attributes, look(result.kind)[0]);
  }));
}

/** The cells of a table that say when a job runs. */
export function scheduleCells({ english, when, zone, next }) {
  const detail = [english !== when && when, zone].filter(Boolean).join(" · ");
  return [
    h("td", {}, capital(english), h("small", {}, detail)),
    h("td", {}, next ? [relative(next), h("small", {}, moment(next))] : h("span.quiet", {}, "none")),
  ];
}

export function pager({ page, pages, total }, noun) {
  if (pages < 2) return null;
  const step = (to, words) => h("a.button", { href: to >= 1 && to <= pages && changed({ page: to }) }, words);
  return h("nav.pager", { "aria-label": "Pages" },
    h("span.quiet", {}, `Page ${count(page)} of ${count(pages)}, ${plural(total, noun)}`),
    step(page - 1, "Previous"), step(page + 1, "Next"));
}

const STATES = ["attention", "failing", "overdue", "stuck", "missed", "flapping", "slow", "running",
  "waiting", "retrying", "paused", "muted", "disabled", "idle"];

export function filters(tags) {
  const query = currentQuery();
  const set = (name) => (event) => adjust({ [name]: event.target.value, page: null });
  const choice = (name, label, values) => h("select", { "aria-label": label, onchange: set(name) },
    h("option", { value: "" }, `Any ${name}`),
    [...new Set([...values, query[name] ?? ""])].filter(Boolean).map((value) =>
      h("option", { value, selected: value === query[name] }, value)));
  return h("div.filters", { role: "search" },
    h("input", {
      type: "search", placeholder: "Search  /", "aria-label": "Search jobs", maxlength: 200,
      value: query.q, oninput: set("q"),
    }),
    choice("tag", "Tag", tags), choice("state", "State", STATES));
}

export function noJobs() {
  const { q, tag, state } = currentQuery();
  return q || tag || state
    ? empty("No job matches", "Change the search, or choose any tag and any state.")
    : empty("There are no jobs yet", "`pycron add` adds one to the jobfile.");
}
