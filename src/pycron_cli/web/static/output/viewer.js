// <run-output>: streams an attempt's output, and draws only the rows in view.

import { h, morph } from "../dom.js";
import { count, plural } from "../parts.js";
import { checked, request } from "../server.js";
import { Lines } from "./lines.js";
import { drawRow } from "./row.js";

const ROW = 20; // pixels, as in output.css
const TALLEST = 8e6; // browsers refuse much taller elements, so past this a pixel is several
const SLICE = 1 << 15;
const MOST_BYTES = 32e6;
const RETRY = 2000;

const breathe = () => new Promise((resolve) => setTimeout(resolve));

class RunOutput extends HTMLElement {
  static observedAttributes = ["src"];
  #lines = new Lines();
  #state = "loading";
  #search = { pattern: null, rows: [], searched: 0, current: -1 };
  #follows = true;
  #controller = null;
  #frame = null;

  connectedCallback() {
    const oninput = (event) => this.#find(event.target.value);
    const onkeydown = (event) => {
      if (event.key === "Enter") this.#step(event.shiftKey ? -1 : 1);
    };
    this.screen = h("div.screen", { tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Output" },
      h("div.extent", {}, h("div.rows")));
    this.replaceChildren(h("section.card", {},
      h("header", {}, h("h2", {}, "Output"), h("span.quiet.progress"),
        h("div.filters", {},
          h("span.quiet.matches", { role: "status" }),
          h("input", { type: "search", placeholder: "Search  /", "aria-label": "Search output", oninput, onkeydown }),
          h("button", { onclick: () => this.#step(-1), "aria-label": "Previous match" }, "↑"),
          h("button", { onclick: () => this.#step(1), "aria-label": "Next match" }, "↓"),
          h("button", { onclick: ({ target }) => this.#download(target) }, "Download"))),
      this.screen));
    this.screen.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.screen;
      this.#follows = scrollHeight - scrollTop - clientHeight < ROW;
      this.#redraw();
    });
    document.addEventListener("visibilitychange", this.#onVisibility);
    this.#stream();
  }

  disconnectedCallback() {
    document.removeEventListener("visibilitychange", this.#onVisibility);
    this.#controller?.abort();
  }

  attributeChangedCallback() {
    if (this.screen) queueMicrotask(() => this.#stream()); // once the other attributes have changed
  }

  // A browser has six connections for a site, so a hidden tab gives its own back.
  #onVisibility = () => {
    if (this.#state === "ended" || this.#state === "too long") return;
    if (document.hidden) this.#controller.abort();
    else this.#stream();
  };

  async #stream() {
    this.#controller?.abort();
    const { signal } = (this.#controller = new AbortController());
    const source = this.getAttribute("src");
    try {
      const response = await checked(await request(`${source}&follow=1`, { signal }));
      [this.#lines, this.#state] = [new Lines(), "live"];
      Object.assign(this.#search, { rows: [], searched: 0, current: -1 });
      this.#redraw();
      this.#state = await this.#read(response.body, signal);
      if (this.#state === "ended") await this.#confirmEnd(signal);
    } catch {
      if (signal.aborted) return;
      this.#state = "interrupted";
      setTimeout(() => signal.aborted || this.#stream(), RETRY);
    }
    this.#redraw();
  }

  /** A stream also ends when the server stops, but then the attempt gets no final size. */
  async #confirmEnd(signal) {
    this.#redraw();
    if (this.hasAttribute("written")) return;
    await new Promise((resolve) => setTimeout(resolve, 3 * RETRY));
    signal.throwIfAborted();
    if (!this.hasAttribute("written")) throw new Error("the stream was cut short");
  }

  async #read(body, signal) {
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let total = 0, rested = performance.now(); total < MOST_BYTES;) {
      const { value, done } = await reader.read();
      if (done) return "ended";
      for (let start = 0; start < value.length; start += SLICE) {
        signal.throwIfAborted();
        this.#lines.add(value.slice(start, start + SLICE));
        this.#redraw();
        if (performance.now() - rested > 20) rested = await breathe().then(() => performance.now());
      }
      total += value.length;
    }
    reader.cancel();
    return "too long";
  }

  /** A plain link could not send the key. */
  async #download(button) {
    Object.assign(button, { disabled: true, textContent: "Downloading" });
    try {
      const response = await checked(await request(this.getAttribute("src")));
      const href = URL.createObjectURL(await response.blob());
      h("a", { href, download: this.getAttribute("file") }).click();
      URL.revokeObjectURL(href);
      button.textContent = "Download";
    } catch {
      button.textContent = "Download failed: try again";
    }
    button.disabled = false;
  }

  #find(text) {
    const pattern = text ? new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i") : null;
    this.#search = { pattern, rows: [], searched: 0, current: -1 };
    this.#searchOn();
    this.#step(1);
  }

  /** The last row is searched again each time, as it may have grown. */
  #searchOn() {
    const [search, { rows }] = [this.#search, this.#lines];
    if (!search.pattern) return;
    while (search.rows.at(-1) >= search.searched) search.rows.pop();
    for (let index = search.searched; index < rows.length; index++) {
      if (search.pattern.test(rows[index])) search.rows.push(index);
    }
    search.searched = Math.max(rows.length - 1, 0);
  }

  #step(way) {
    const search = this.#search;
    if (search.rows.length) {
      search.current = (search.current + way + search.rows.length) % search.rows.length;
      this.#follows = false;
      this.screen.scrollTop = (search.rows[search.current] * ROW - this.screen.clientHeight / 2) / this.#scale();
    }
    this.#redraw();
  }

  #scale() {
    const [full, view] = [this.#lines.rows.length * ROW, this.screen.clientHeight];
    return full > TALLEST ? (full - view) / (TALLEST - view) : 1;
  }

  #redraw() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      this.#searchOn();
      this.#drawRows();
      this.#drawCounts();
    });
  }

  #drawRows() {
    const [{ screen }, lines, search] = [this, this.#lines, this.#search];
    screen.firstChild.style.height = `${Math.min(lines.rows.length * ROW, TALLEST)}px`;
    if (this.#follows) screen.scrollTop = screen.scrollHeight;
    const top = screen.scrollTop * this.#scale();
    const first = Math.floor(top / ROW);
    const end = Math.min(Math.ceil((top + screen.clientHeight) / ROW), lines.rows.length);
    const rows = Array.from({ length: Math.max(end - first, 0) }, (_, offset) =>
      drawRow(lines, first + offset, search.pattern, first + offset === search.rows[search.current]));
    const style = `top:${screen.scrollTop - (top % ROW)}px;--digits:${String(lines.rows.length).length}`;
    morph(screen.querySelector(".rows"), h("div.rows", { style }, rows));
  }

  #drawCounts() {
    const { pattern, rows, current } = this.#search;
    const size = plural(this.#lines.rows.length, "line");
    const nothing = Number(this.getAttribute("written")) ? "It has been deleted, or its node is away" : "It printed nothing";
    this.querySelector(".progress").textContent = {
      loading: "Loading",
      live: `${size}, live`,
      ended: this.#lines.rows.length ? size : nothing,
      interrupted: `${size}; the connection is lost, and is being tried again`,
      "too long": `The first ${size}; download it for the rest`,
    }[this.#state];
    const place = rows.length ? `${count(current + 1)} of ${plural(rows.length, "line")}` : "No match";
    this.querySelector(".matches").textContent = pattern ? place : "";
  }
}

customElements.define("run-output", RunOutput);
