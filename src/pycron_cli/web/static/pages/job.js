// One job: what it is doing, its durations, its history and its settings.

import { changed, jobLink, link, runLink, slotLink, workflowLink } from "../address.js";
import { cancelButton, holdButton, triggerButton } from "../controls.js";
import { h } from "../dom.js";
import { badge, capital, card, count, empty, facts, sign, stateBadges, table } from "../parts.js";
import { durationPlot } from "../plot.js";
import { length, moment, relative } from "../times.js";

export const load = (get, { job, until, skip, failed }) => get("job", { job, until, skip, failed });

export function draw(data, query) {
  const { name, job, page, stats, unfinished } = data;
  const isLinked = page && page.upstreams.length + page.followers.length > 0;
  return [
    h("div.heading", {}, h("h1", {}, name), job ? stateBadges(job) : badge("disabled", "removed"),
      h("div.actions", {},
        h("a.button", { href: link("timeline", { q: name }) }, "Timeline"),
        isLinked && h("a.button", { href: workflowLink(name) }, "Workflow"),
        job && [triggerButton(name), holdButton(name, "pause", job.holds.paused), holdButton(name, "mute", job.holds.muted)],
        (data.backfilling || unfinished.length > 1) && cancelButton(name))),
    h("section.card", {}, job && notes(job), summary(data)),
    h("div.columns", {},
      h("div.stack", {},
        h("div", { hidden: !unfinished.length }, card("In hand", null, inHand(name, unfinished))),
        card("Durations", null, durationPlot(data.durations, stats)),
        history(data.history, query)),
      card("Settings", page && h("span.quiet", {}, page.source), settings(page))),
  ];
}

function notes({ description, concerns, holds }) {
  const lines = Object.entries({ ...concerns, ...holds });
  return h("div.notes", {}, description !== "" && h("p", {}, description),
    lines.map(([state, words]) => h("p", {}, sign(state), " ", capital(words))));
}

function summary({ job, page, stats }) {
  const names = (list) => list?.length > 0 && h("span.badges", {}, list.map((each) => h("a", { href: jobLink(each) }, each)));
  const next = page?.coming[0] ?? job?.next;
  return facts([
    ["Schedule", job && [capital(job.english), h("small", {}, job.zone)]],
    ["Next slot", next && [relative(next), h("small", {}, moment(next))]],
    ["Attempts", stats && [count(stats.runs), h("small", {}, `${count(stats.skipped)} slots skipped`)]],
    // Rounded down, so that 100% means every one.
    ["Succeeded", stats?.runs > 0 && `${Math.floor(stats.success_rate * 1000) / 10}%`],
    ["Median", stats?.duration_p50 != null && [length(stats.duration_p50), h("small", {}, `95% within ${length(stats.duration_p95)}`)]],
    ["Follows", names(page?.upstreams)],
    ["Followers", names(page?.followers)],
  ]);
}

function inHand(name, runs) {
  return h("ul.attention", {}, runs.slice(0, 20).map(({ run, phase, words }) => h("li", {},
    h("a.id", { href: runLink(name, run) }, run),
    h("span.words", {}, sign(phase), " ", capital(words)), cancelButton(name, run))));
}

function history({ rows, older }, { failed, until }) {
  const newest = { until: null, skip: null };
  const toggle = h("a.button", { href: changed({ ...newest, failed: failed ? null : 1 }) },
    failed ? "Show all" : "Only failures");
  const row = (result) => h("tr", {},
    h("td", {}, h("a", { href: slotLink(result.job, result.slot), title: "Why, on the timeline" }, moment(result.at))),
    h("td", {}, sign(result.kind), " ", result.attempt > 1 && `attempt ${result.attempt} `, result.words),
    h("td", {}, result.run && h("a.id", { href: runLink(result.job, result.run), title: `on ${result.node}` }, result.run)));
  return card("History", toggle,
    rows.length
      ? table("history", ["Time", "Result", "Run"], rows.map(row))
      : empty(failed ? "No failures" : "No runs yet", "Runs appear here as they end. The timeline shows what is to come."),
    (older || until) && h("nav.pager", { "aria-label": "Pages" },
      h("a.button", { href: until && changed(newest) }, "Newest"),
      h("a.button", { href: older && changed(older) }, "Older")));
}

function settings(page) {
  if (!page) return empty("No settings", "The jobfile lacks this job, or cannot be read. `pycron check` says which.");
  return table("settings", ["Key", "Value", "From"], page.settings.map(({ key, value, origin, line }) =>
    h("tr", {}, h("td", {}, key), h("td", {}, h("code", {}, value)),
      h("td.quiet", {}, line ? `${origin === "job" ? "" : `[${origin}] `}line ${line}` : origin))));
}
