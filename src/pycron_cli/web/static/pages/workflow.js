// A workflow's graph, with each step's state for one slot.

import { adjust, changed, iso } from "../address.js";
import { h } from "../dom.js";
import { card, sign, toneOf } from "../parts.js";
import { length, moment } from "../times.js";
import { loadWhy, whyPanel } from "../why.js";

export const STEP_WORDS = {
  success: "succeeded", failed: "failed", running: "running", waiting: "waiting",
  upcoming: "to come", not_run: "did not run", none: "no slot yet",
};
const [WIDTH, HEIGHT] = [156, 54];
const DASHES = { after_failure: "6 4", after_done: "2 4" };

export async function load(get, { job, slot, step }) {
  const data = await get("workflow", { job, slot });
  const chosen = data.steps.find((each) => each.job === step);
  return { ...data, why: chosen && (await loadWhy(get, step, chosen.slot && iso(chosen.slot))) };
}

export function draw({ slot, earlier, later, steps, why }, query) {
  const to = (instant, words) => h("a.button", { href: instant && changed({ slot: iso(instant) }) }, words);
  const onchange = (event) => adjust({ slot: event.target.value });
  const chooser = h("div.filters", {},
    h("input", { "aria-label": "Slot", placeholder: "yesterday 02:30", maxlength: 200, onchange }),
    to(earlier, "← Earlier"), to(later, "Later →"),
    h("a.button", { href: query.slot && changed({ slot: null }) }, "Latest"));
  return [
    h("div.heading", {}, h("h1", {}, h("span.quiet", {}, "Workflow of "), query.job)),
    card(slot ? `Slot of ${moment(slot)}` : "No slot yet", chooser,
      h("div.scroller", {}, graph(steps, query.step)),
      h("p.legend", {}, "A solid line follows a success, a dashed one a failure, and a dotted one any end. Choose a step to learn why.")),
    why && whyPanel(why, { step: null }),
  ];
}

/** A step stands one layer past its last upstream, and beside any longer line that passes. */
function layOut(steps, isUpright) {
  const [places, taken] = [new Map(), new Set()];
  for (const step of steps) {
    const above = step.upstreams.map((name) => places.get(name));
    const layer = Math.max(-1, ...above.map((each) => each.layer)) + 1;
    const first = Math.min(layer - 1, ...above.map((each) => each.layer)) + 1;
    const crossed = Array.from({ length: layer - first + 1 }, (_, offset) => first + offset);
    let row = above.length ? Math.min(...above.map((each) => each.row)) : 0;
    while (crossed.some((each) => taken.has(`${each} ${row}`))) row++;
    for (const each of crossed) taken.add(`${each} ${row}`);
    const [x, y] = isUpright ? [row * (WIDTH + 14), layer * (HEIGHT + 36)] : [layer * (WIDTH + 48), row * (HEIGHT + 22)];
    places.set(step.job, { layer, row, x, y });
  }
  return places;
}

/** It keeps to the follower's row, and is drawn from there so that lines that merge share their dashes. */
function edge(from, to, isUpright) {
  if (isUpright) {
    const [x, y, end] = [from.x + WIDTH / 2, from.y + HEIGHT, to.x + WIDTH / 2];
    return `M${end} ${to.y}V${y + 28}C${end} ${y + 10} ${x} ${y + 18} ${x} ${y}M${end - 4} ${to.y - 6}l4 6l4 -6`;
  }
  const [x, y, end] = [from.x + WIDTH, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
  return `M${to.x} ${end}H${x + 40}C${x + 16} ${end} ${x + 24} ${y} ${x} ${y}M${to.x - 6} ${end - 4}l6 4l-6 4`;
}

function graph(steps, chosen) {
  const isUpright = matchMedia("(max-width: 720px)").matches;
  const places = layOut(steps, isUpright);
  const extent = (axis) => Math.max(...[...places.values()].map((place) => place[axis]));
  const node = ({ job, when, kind, state, result }) => {
    const isSpared = kind === "after_failure" && state === "not_run"; // which is good news
    const { x, y } = places.get(job);
    return h(`a.step.${isSpared ? "plain" : toneOf(state)}`, {
      href: changed({ step: job }), title: `${job}: ${result?.words ?? when}`, "aria-current": job === chosen && "true",
      style: `left:${x}px;top:${y}px;width:${WIDTH}px;height:${HEIGHT}px`,
    }, h("strong", {}, job), h("span", {}, sign(state), " ", STEP_WORDS[state],
      result?.duration != null && h("span.quiet", {}, ` ${length(result.duration)}`)));
  };
  return h("div.graph", { style: `width:${extent("x") + WIDTH}px;height:${extent("y") + HEIGHT}px` },
    h("svg", { "aria-hidden": "true" }, steps.map(({ job, kind, upstreams }) => upstreams.map((name) =>
      h("path", { d: edge(places.get(name), places.get(job), isUpright), "stroke-dasharray": DASHES[kind] })))),
    steps.map(node));
}
