// Chooses the page for the address, and keeps it up to date.

import { currentPath, currentQuery, go } from "./address.js";
import { setScheduler } from "./controls.js";
import { h, morph } from "./dom.js";
import { applyTheme, banners, bar } from "./frame.js";
import * as job from "./pages/job.js";
import * as nodes from "./pages/nodes.js";
import * as overview from "./pages/overview.js";
import * as run from "./pages/run.js";
import * as timeline from "./pages/timeline.js";
import * as workflow from "./pages/workflow.js";
import * as workflows from "./pages/workflows.js";
import { capital, empty } from "./parts.js";
import { Refusal, Round, keepKey } from "./server.js";
import { now, setServerTime } from "./times.js";

const ROUTES = [
  [/^$/, overview, "Overview"],
  [/^timeline$/, timeline, "Timeline"],
  [/^jobs\/(?<job>[^/]+)$/, job, "Overview"],
  [/^jobs\/(?<job>[^/]+)\/runs\/(?<run>[^/]+)$/, run, "Overview"],
  [/^workflows$/, workflows, "Workflows"],
  [/^workflows\/(?<job>[^/]+)$/, workflow, "Workflows"],
  [/^nodes$/, nodes, "Nodes"],
];
const PAUSE = 2000;

const standing = { scheduler: null, lost: null, unreached: [], updated: null };
let [round, timer, shownPath] = [null, null, null];

function route() {
  const path = currentPath();
  const [pattern, page, section] = ROUTES.find(([each]) => each.test(path));
  const named = Object.entries(path.match(pattern).groups ?? {});
  const names = Object.fromEntries(named.map(([key, value]) => [key, decodeURIComponent(value)]));
  return { path, page, section, title: names.job ?? section, query: { ...currentQuery(), ...names } };
}

async function update() {
  round?.abort();
  clearTimeout(timer);
  const [mine, began, here] = [(round = new Round()), performance.now(), route()];
  const [top, data] = await Promise.allSettled([mine.get("scheduler"), here.page.load(mine.get, here.query)]);
  if (round !== mine) return;
  // A slow answer is asked for less often.
  timer = setTimeout(() => document.hidden || update(), Math.max(PAUSE, 3 * (performance.now() - began)));
  const isRefusal = data.reason instanceof Refusal && data.reason.status !== 401;
  standing.lost = top.reason ?? (isRefusal ? null : data.reason);
  if (!standing.lost) {
    setServerTime(top.value.now);
    setScheduler(top.value);
    Object.assign(standing, { scheduler: top.value, unreached: [...mine.unreached], updated: now() });
  }
  const content = () => isRefusal
    ? empty("This cannot be shown", `${capital(data.reason.message)}.`)
    : here.page.draw(data.value, here.query);
  show(here, standing.lost ? null : content());
}

/** With no content, the page stays as it was, and is marked as stale. */
function show({ path, section, title }, content) {
  const app = document.getElementById("app");
  if (!app.querySelector("main")) app.replaceChildren(h("header"), h("div"), h("main", { tabindex: -1 }));
  const [top, notes, main] = app.children;
  morph(top, bar(section, standing));
  morph(notes, banners(standing));
  main.classList.toggle("stale", !content);
  const alarm = standing.lost || standing.scheduler.state !== "running" ? "!" : standing.scheduler.attention;
  document.title = `${alarm ? `(${alarm}) ` : ""}${title} · pycron`;
  if (!content) return;
  const page = h("div.page", {}, content);
  if (path === shownPath) return morph(main.firstChild, page);
  main.replaceChildren(page);
  if (shownPath !== null) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  shownPath = path;
}

document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a[href]");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(anchor.href);
});
document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input")) return;
  event.preventDefault();
  search.focus();
});
document.addEventListener("visibilitychange", () => document.hidden || update());
addEventListener("popstate", update);
addEventListener("refresh", update);
keepKey();
applyTheme();
update();
