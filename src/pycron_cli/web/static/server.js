// Requests to `pycron web`.

import { link } from "./address.js";
import { zone } from "./times.js";

const PATIENCE = 20_000;
const KEY = `key of ${link("")}`; // a proxy may serve several sites from one origin

/** Signing in leaves the key in the address. web/credentials.py says why there is one. */
export function keepKey() {
  const [, key] = location.hash.match(/^#key=([0-9a-f]{64})$/) ?? [];
  if (!key) return;
  localStorage.setItem(KEY, key);
  history.replaceState(null, "", location.pathname + location.search);
}

export function request(address, options = {}) {
  return fetch(address, { ...options, headers: { "Pycron-Key": localStorage.getItem(KEY) ?? "" } });
}

/** The server has answered, and said no. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function checked(response) {
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  // With no sentence of ours, it is a proxy that cannot reach the server.
  if (!error && response.status > 500) throw new TypeError(response.statusText);
  throw new Refusal(error ?? `the server answered ${response.status}`, response.status);
}

/** The requests of one update of the page, and the nodes that any of them did not reach. */
export class Round {
  unreached = new Set();
  #controller = new AbortController();

  get = async (view, query = {}) => {
    const signal = AbortSignal.any([this.#controller.signal, AbortSignal.timeout(PATIENCE)]);
    const response = await request(link(`views/${view}`, { ...query, tz: zone() }), { signal });
    for (const node of response.headers.get("Pycron-Unreached")?.split(",") ?? []) {
      this.unreached.add(decodeURIComponent(node));
    }
    return (await checked(response)).json();
  };

  abort() {
    this.#controller.abort();
  }
}

export async function post(job, action, body) {
  const response = await request(link(`api/jobs/${encodeURIComponent(job)}/${action}`), {
    method: "POST",
    body: JSON.stringify(body),
  });
  return (await checked(response)).json();
}
