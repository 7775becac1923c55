// A job's durations over time.

import { h } from "./dom.js";
import { empty, resultLink, toneOf } from "./parts.js";
import { length, moment } from "./times.js";

/** To a length that reads well on an axis. */
function roundedUp(seconds) {
  const unit = [86400, 3600, 60].find((each) => seconds >= each) ?? 1;
  const step = unit * 10 ** Math.floor(Math.log10(seconds / unit));
  return Math.ceil(seconds / step) * step;
}

export function durationPlot(results, stats) {
  if (!results.length) return empty("Nothing to plot yet", "Each attempt that ends adds a point.");
  const times = results.map((each) => each.at);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const top = 2 * roundedUp(Math.max(...results.map((each) => each.duration), 0.001) * 0.55);
  const across = (at) => (last > first ? (100 * (at - first)) / (last - first) : 50);
  const up = (duration) => (100 * duration) / top;
  const rule = (name, duration, words) => h(`div.${name}`, { style: `bottom:${up(duration)}%` }, h("span", {}, words));
  const median = stats?.duration_p50;
  return h("figure.plot", { "aria-label": `The last ${results.length} durations` },
    h("div.area", {},
      [0, top / 2, top].map((duration) => rule("rule", duration, duration ? length(duration) : "0")),
      median != null && median < top && rule("median", median, "median"),
      results.map((each) => {
        const title = `${moment(each.at)}: ${each.words}`;
        const style = `left:${across(each.at)}%;bottom:${up(each.duration)}%`;
        return h(`a.point.${toneOf(each.kind)}`, { href: resultLink(each), title, style, tabindex: -1 },
          { success: "●", failed: "✗" }[each.kind] ?? "■");
      })),
    h("figcaption.quiet", {}, h("span", {}, moment(first)), h("span", {}, moment(last))));
}
