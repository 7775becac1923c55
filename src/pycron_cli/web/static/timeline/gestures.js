// Moving, zooming and choosing a slot, by pointer and by keyboard.

import { adjust, currentQuery, iso } from "../address.js";
import { moment } from "../times.js";

const [SHORTEST, LONGEST] = [10, 92 * 86400];
const DRAG = 6; // pixels, below which it is a click
let [wasDragged, lastZoom] = [false, 0];

export function move({ start, end }, share) {
  adjust({ at: iso((start + end) / 2 + share * (end - start)) });
}

/** The instant `fixed` stays where it is. Without it, a view that follows the present still does. */
function zoom({ start, end }, factor, fixed = null) {
  const span = Math.round(Math.min(Math.max((end - start) * factor, SHORTEST), LONGEST));
  const at = fixed && { at: iso(fixed + (((start + end) / 2 - fixed) * span) / (end - start)) };
  adjust({ span: `${span}s`, ...at });
}

function pointed(view, event) {
  const { left, width } = event.target.closest(".chart").querySelector(".track").getBoundingClientRect();
  const share = (event.clientX - left) / width;
  return { share, width, instant: view.start + share * (view.end - view.start) };
}

function drag(view, down) {
  const { width } = pointed(view, down);
  const listening = new AbortController();
  const on = (name, listener) => addEventListener(name, listener, { signal: listening.signal });
  const finish = () => {
    listening.abort();
    document.documentElement.style.removeProperty("--drag");
  };
  wasDragged = false;
  on("pointermove", ({ clientX }) => {
    wasDragged ||= Math.abs(clientX - down.clientX) > DRAG;
    if (wasDragged) document.documentElement.style.setProperty("--drag", `${clientX - down.clientX}px`);
  });
  on("pointercancel", finish);
  on("pointerup", ({ clientX }) => {
    finish();
    if (wasDragged) move(view, (down.clientX - clientX) / width);
  });
}

export function gestures(view) {
  const cursor = (event) => event.currentTarget.querySelector("time-cursor");
  return {
    onpointerdown(event) {
      if (event.button === 0 && event.target.closest(".track")) drag(view, event);
    },
    onpointerleave: (event) => cursor(event).replaceChildren(),
    onpointermove(event) {
      const { share, instant } = pointed(view, event);
      if (share < 0 || event.pointerType === "touch") return cursor(event).replaceChildren();
      const label = Object.assign(document.createElement("span"), { textContent: moment(instant) });
      label.style.cssText = `left:${share * 100}%;translate:${-share * 100}%`;
      cursor(event).replaceChildren(label);
    },
    onwheel(event) {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      if (event.timeStamp - lastZoom < 250) return; // each step is a request
      lastZoom = event.timeStamp;
      zoom(view, event.deltaY > 0 ? 2 : 0.5, pointed(view, event).instant);
    },
  };
}

export function laneGestures(view, { name, marks }) {
  const choose = (instant) => instant != null && adjust({ job: name, slot: iso(instant) });
  return {
    onclick(event) {
      if (!wasDragged) choose(Number(event.target.dataset.slot ?? pointed(view, event).instant));
    },
    onkeydown(event) {
      const query = currentQuery();
      const chosen = query.job === name && query.slot ? Date.parse(query.slot) / 1000 : null;
      const here = chosen ?? (view.start + view.end) / 2;
      const slots = marks.map((mark) => mark.slot).sort((a, b) => a - b);
      const lane = event.currentTarget.parentNode;
      const act = {
        ArrowLeft: () => choose(slots.findLast((slot) => slot < here - 0.002)),
        ArrowRight: () => choose(slots.find((slot) => slot > here + 0.002)),
        ArrowUp: () => lane.previousSibling?.querySelector(".track").focus(),
        ArrowDown: () => lane.nextSibling?.querySelector(".track").focus(),
        Enter: () => choose(here),
        Escape: () => adjust({ job: null, slot: null }),
        "+": () => zoom(view, 0.5, chosen),
        "-": () => zoom(view, 2, chosen),
      }[event.key];
      if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      act();
    },
  };
}
