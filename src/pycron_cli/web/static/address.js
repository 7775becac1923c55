// The address bar, which holds all that a view depends on.

const PREFIX = new URL(document.baseURI).pathname;

export const currentPath = () => location.pathname.slice(PREFIX.length);
export const currentQuery = () => Object.fromEntries(new URLSearchParams(location.search));

/** A link within the site. Parameters with no value are left out. */
export function link(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return PREFIX + path + (given.length ? `?${new URLSearchParams(given)}` : "");
}

export const changed = (changes) => link(currentPath(), { ...currentQuery(), ...changes });
export const jobLink = (job) => link(`jobs/${encodeURIComponent(job)}`);
export const runLink = (job, run) => `${jobLink(job)}/runs/${encodeURIComponent(run)}`;
export const workflowLink = (job, query) => link(`workflows/${encodeURIComponent(job)}`, query);
export const iso = (instant) => new Date(Math.round(instant * 1000)).toISOString();

/** The timeline, with that slot chosen. */
export function slotLink(job, slot) {
  return link("timeline", { q: job, at: iso(slot), span: "6h", job, slot: iso(slot) });
}

export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  refresh();
}

/** Changes the view without adding a step for the back button. */
export const adjust = (changes) => go(changed(changes), { replace: true });
export const refresh = () => dispatchEvent(new Event("refresh"));
