// One row of output, with its colours and the matches of a search.

import { h } from "../dom.js";

export function drawRow(lines, index, pattern, isCurrent) {
  const [text, styles] = [lines.rows[index], lines.styles.get(index) ?? []];
  const matches = pattern ? [...text.matchAll(new RegExp(pattern, "gi"))] : [];
  const found = matches.map((match) => [match.index, match.index + match[0].length]);
  const cuts = [...new Set([0, text.length, ...styles.map(([at]) => at), ...found.flat()])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((end, place) => {
    const start = cuts[place];
    const isFound = found.some(([from, to]) => from <= start && start < to);
    const style = styles.findLast(([at]) => at <= start)?.[1] ?? {};
    return h(isFound ? "mark" : "span", { style: !isFound && css(style) }, text.slice(start, end));
  });
  return h(`div.row.${isCurrent ? "current" : ""}`, { "data-number": index + 1 }, pieces);
}

function css({ colour, ground, bold, faint, italic, underline }) {
  return [
    ground && `background:${ground};color:var(--terminal)`, colour && `color:${colour}`,
    bold && "font-weight:700", faint && "opacity:.7", italic && "font-style:italic",
    underline && "text-decoration:underline",
  ].filter(Boolean).join(";") || null;
}
