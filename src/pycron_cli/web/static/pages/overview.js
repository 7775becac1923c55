// What needs attention, and then every job.

import { jobLink, link, runLink } from "../address.js";
import { h } from "../dom.js";
import { badge, capital, card, count, filters, noJobs, pager, scheduleCells, sign, stateBadges, strip, table } from "../parts.js";

export const load = (get, { q, tag, state, page }) => get("overview", { q, tag, state, page });

export function draw(data) {
  const headings = ["Job", "State", "Recent results", "Schedule", "Next slot"];
  return [
    h("h1.unseen", {}, "Overview"),
    attention(data),
    tiles(data),
    card("Jobs", filters(data.tags),
      data.jobs.length ? table("jobs", headings, data.jobs.map(row)) : noJobs(),
      pager(data.paging, "job")),
  ];
}

function attention({ troubled, undelivered, counts }) {
  if (!troubled.length && !undelivered.length) {
    return h("section.card.calm", {}, sign("success"), "No job needs attention.");
  }
  const more = counts.attention > troubled.length
    && h("a", { href: link("", { state: "attention" }) }, `All ${count(counts.attention)} jobs`);
  return card("Needs attention", more, h("ul.attention", {},
    troubled.map((job) => h("li", {},
      h("span.badges", {}, Object.keys(job.concerns).map((concern) => badge(concern))),
      h("a.name", { href: jobLink(job.name) }, job.name),
      h("span.words", {}, capital(Object.values(job.concerns).join("; "))),
      job.last_run && h("a", { href: runLink(job.name, job.last_run) }, "Last run"))),
    undelivered.map((words) => h("li", {},
      h("span.badges", {}, badge("missed", "undelivered")), h("span.name", {}, "Alerts"),
      h("span.words", {}, capital(words))))));
}

function tiles({ total, counts }) {
  const tile = (number, words, state) => h("a.tile", { href: link("", { state }) },
    h(`strong.${state === "attention" && number ? "bad" : ""}`, {}, count(number)), words);
  return h("nav.tiles", { "aria-label": "Jobs by state" },
    tile(total, "jobs"), tile(counts.attention ?? 0, "in trouble", "attention"),
    ["running", "waiting", "paused"].map((state) => tile(counts[state] ?? 0, state, state)));
}

function row(job) {
  return h("tr", {},
    h("td", {}, h("a.name", { href: jobLink(job.name) }, job.name),
      job.tags.map((tag) => h("a.tag", { href: link("", { tag }), tabindex: -1 }, tag)),
      h("small", {}, job.description)),
    h("td", {}, stateBadges(job)),
    h("td", {}, strip(job.recent)),
    scheduleCells(job));
}
