// Where times fall across the chart, and which of them get a label.

import { wall } from "../times.js";

const DAY = 86400;
const STEPS = [1, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200,
  DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY, 31 * DAY];

export const percent = ({ start, end }, instant) =>
  Math.min(Math.max((100 * (instant - start)) / (end - start), 0), 100);

export function stretch(view, from, to) {
  const left = percent(view, from);
  return `left:${left.toFixed(3)}%;width:${(percent(view, to) - left).toFixed(3)}%`;
}

/** At round times on the wall, which a change of the clocks spaces unevenly. */
export function ticks({ start, end }, most) {
  const step = STEPS.find((each) => (end - start) / each <= most) ?? STEPS.at(-1);
  const probe = Math.min(step, step > DAY ? 3600 : 900); // every zone is a whole number of quarter hours from UTC
  const found = [];
  for (let at = Math.ceil(start / probe) * probe; at <= end; at += probe) {
    const { seconds, date, minutes, clock } = wall(at);
    at -= seconds % probe;
    const isRound = (seconds - (seconds % probe)) % Math.min(step, DAY) === 0;
    if (!isRound || Math.floor(at / DAY) % Math.ceil(step / DAY)) continue;
    const isDay = seconds < probe;
    found.push({ at, isDay, label: isDay ? date : step < 60 ? clock : minutes });
  }
  const margin = (end - start) / most / 2; // a label any nearer the edge would be cut
  return found.filter(({ at }) => at > start + margin && at < end - margin);
}
