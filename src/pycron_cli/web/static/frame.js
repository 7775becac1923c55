// What surrounds every page: the bar, and the banners that say when not to trust what is shown.

import { link, refresh } from "./address.js";
import { h } from "./dom.js";
import { badge, capital, count, sentence } from "./parts.js";
import { browserZone, moment, zone } from "./times.js";

const STATES = {
  running: ["success", "Scheduler running"],
  stopping: ["waiting", "Scheduler stopping"],
  frozen: ["failed", "Not answering"],
  stopped: ["failed", "Not running"],
};

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto";
}

function preference(name, label, current, values, wordsFor) {
  function onchange(event) {
    localStorage.setItem(name, event.target.value);
    applyTheme();
    refresh();
  }
  return h("select", { "aria-label": label, onchange },
    [...new Set(values)].map((value) => h("option", { value, selected: value === current }, wordsFor(value))));
}

export function bar(section, { scheduler, lost }) {
  const tab = (name, path, extra) =>
    h("a", { href: link(path), "aria-current": name === section && "page" }, name, extra);
  const known = Intl.supportedValuesOf("timeZone");
  const zones = [browserZone, zone(), "UTC", ...known.filter((name) => name === scheduler?.zone)];
  const attention = scheduler?.attention > 0 && h("span.count", { title: "need attention" }, count(scheduler.attention));
  return h("header.bar", {},
    h("a.brand", { href: link("") }, h("img", { src: "static/icon.svg", alt: "" }), "pycron",
      h("span.quiet", {}, scheduler?.name)),
    h("nav", { "aria-label": "Sections" },
      tab("Overview", "", attention), tab("Timeline", "timeline"), tab("Workflows", "workflows"),
      scheduler?.cluster && tab("Nodes", "nodes")),
    h("div.health", {}, lost ? badge("failed", "Disconnected") : scheduler && badge(...STATES[scheduler.state])),
    h("div.preferences", {},
      scheduler && !scheduler.control && h("span.quiet", { title: "--allow-control adds the controls" }, "Read-only"),
      preference("zone", "Time zone", zone(), zones, String),
      preference("theme", "Theme", document.documentElement.dataset.theme, ["auto", "light", "dark"],
        (name) => `${capital(name)} theme`)));
}

export function banners({ scheduler, lost, unreached, updated }) {
  const banner = (tone, title, words) =>
    h(`div.banner.${tone}`, {}, h("strong", {}, title), " ", sentence(words));
  const age = updated ? `What you see is from ${moment(updated)}. ` : "";
  const notes = [];
  if (lost?.status === 401) {
    notes.push(banner("loud", "This browser is signed out.", `${age}Open the address that \`pycron web\` printed.`));
  } else if (lost) {
    notes.push(banner("loud", "Disconnected.", `${age}Check that \`pycron web\` is running. This page keeps trying.`));
  } else if (scheduler?.state === "stopped") {
    const effect = scheduler.cluster ? "This node starts nothing, and cannot see the others." : "No job will start.";
    notes.push(banner("loud", "No scheduler is running.", `${effect} \`${scheduler.start}\` starts one.`));
  } else if (scheduler?.state === "frozen") {
    notes.push(banner("loud", "The scheduler is not answering.", "This is its saved state. `pycron status` gives its pid."));
  }
  if (unreached.length) {
    const advice = `There was no answer from ${unreached.join(", ")}. Runs there are missing here; try \`pycron status\` there.`;
    notes.push(banner("warn", "This answer is partial.", advice));
  }
  const troubles = (scheduler?.troubles ?? []).map((words) => banner("warn", "Warning:", words));
  return h("div.banners", { role: "alert" }, notes, troubles);
}
