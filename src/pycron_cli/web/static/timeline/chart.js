// The lanes, and what lies across all of them: now, downtime and changes of the clocks.

import { jobLink } from "../address.js";
import { h } from "../dom.js";
import { capital, count, sign } from "../parts.js";
import { moment, wall } from "../times.js";
import { percent, stretch, ticks } from "./axis.js";
import { gestures, laneGestures } from "./gestures.js";

const RUNS = ["success", "failed", "cancelled", "running"];
const MOST_ROWS = 4;

export function chosenMarks({ lanes }, { job, slot }) {
  const instant = Date.parse(slot) / 1000;
  const marks = lanes.find((lane) => lane.name === job)?.marks ?? [];
  return marks.filter((mark) => Math.abs(mark.slot - instant) < 0.002);
}

export function chart(view, query) {
  const labels = ticks(view, innerWidth < 720 ? 4 : query.job ? 9 : 13);
  const chosen = chosenMarks(view, query);
  const at = (instant) => `left:${percent(view, instant)}%`;
  return h("div.chart", gestures(view),
    h("div.lane.axis", {}, h("div.label.quiet", {}, wall((view.start + view.end) / 2).zone),
      h("div.track", {}, labels.map((tick) => h(`span.tick.${tick.isDay ? "day" : ""}`, { style: at(tick.at) }, tick.label)))),
    h("div.backdrop", {},
      h("div.future", { style: stretch(view, view.now, view.end) }),
      labels.map((tick) => h(`div.grid.${tick.isDay ? "day" : ""}`, { style: at(tick.at) })),
      view.downtime.map(({ start, end, words }) => h("div.outage", { style: stretch(view, start, end) },
        end - start > (view.end - view.start) / 500 // a restart is only a sliver, with no room for a label
          && h("span", { title: `${capital(words)}: ${moment(start)} to ${moment(end)}` }, "down"))),
      view.known_from && unknown(view, view.start, view.known_from),
      view.shifts.map((shift) => h("div.line.shift", { style: at(shift.at) }, h("span", {}, shift.words))),
      view.start < view.now && view.now < view.end && h("div.line.now", { style: at(view.now) }, h("span", {}, "now"))),
    h("div.lanes", {}, view.lanes.map((each) => lane(view, each, chosen, query))),
    atOnce(view.parallel),
    h("time-cursor"));
}

const isInView = ({ start, end }, slot) => start <= Date.parse(slot) / 1000 && Date.parse(slot) / 1000 <= end;
const unknown = (view, from, to) => h("div.unknown", { style: stretch(view, from, to) }, "too many runs: zoom in");

function lane(view, job, chosen, query) {
  const rows = stacked(job.marks);
  const depth = Math.max(0, ...rows) + 1;
  const isChosen = job.name === query.job;
  const trouble = Object.keys({ ...job.concerns, ...job.holds })[0];
  return h(`div.lane.${isChosen ? "chosen" : ""}`, { style: `--rows:${depth}` },
    h("div.label", {},
      h("a.name", { href: jobLink(job.name), title: job.name, tabindex: -1 }, job.name),
      h("small", { title: job.english }, trouble && [sign(trouble), ` ${trouble} · `], job.english)),
    h("div.track", { tabindex: 0, role: "group", "aria-label": `Slots of ${job.name}`, "data-job": job.name, ...laneGestures(view, job) },
      h("div.marks", {}, job.marks.map((each, index) => mark(view, each, rows[index], chosen.includes(each)))),
      job.known_until && unknown(view, job.known_until, view.end),
      isChosen && isInView(view, query.slot) && h("div.pin", { style: `left:${percent(view, Date.parse(query.slot) / 1000)}%` })));
}

/** A row for each mark, so that runs which overlap stand one above the other. */
function stacked(marks) {
  const ends = [];
  return marks.map(({ kind, start, end, count }) => {
    if (!RUNS.includes(kind) || count > 1) return 0;
    const free = ends.findIndex((each) => each <= start + 0.1);
    const row = Math.min(free < 0 ? ends.length : free, MOST_ROWS - 1);
    ends[row] = end;
    return row;
  });
}

function mark(view, { kind, start, end, slot, words, forecast, count: number }, row, isChosen) {
  const what = number > 1 ? `the first of ${count(number)} like it ${words}` : words;
  const classes = [kind, forecast && "forecast", number > 1 && "many", isChosen && "chosen"];
  return h(`span.mark.${classes.filter(Boolean).join(".")}`, {
    style: `${stretch(view, start, end)};--row:${row}`,
    title: `${moment(slot)}${forecast ? ", simulated" : ""}: ${what}`,
    "data-slot": number === 1 && (RUNS.includes(kind) || kind === "waiting" || start === end) && slot,
  });
}

function atOnce(peaks) {
  const most = Math.max(...peaks);
  const steps = peaks.map((peak, index) => `V${most - peak}H${index + 1}`).join("");
  return h("div.lane.load", {},
    h("div.label", {}, "At once", h("small", {}, `up to ${count(most)} of these`)),
    h("div.track", {}, h("svg", { viewBox: `0 0 ${peaks.length} ${most || 1}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      h("path", { d: `M0 ${most}${steps}V${most}z` }))));
}
