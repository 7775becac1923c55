// Output as rows of plain text, with the colours beside them. Other control codes are dropped.

const CODES = /\x1b(?:\[([0-?]*)[ -/]*([@-~])|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])|[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const WIDEST = 1000; // a longer line goes on in the next row
const LONGEST_UNFINISHED = 1 << 16;
const PLAIN = {};
const SWITCHES = {
  1: { bold: true }, 2: { faint: true }, 3: { italic: true }, 4: { underline: true },
  22: { bold: false, faint: false }, 23: { italic: false }, 24: { underline: false },
  39: { colour: null }, 49: { ground: null },
};

/** Takes text in any pieces. `styles` has `[offset, style]` pairs for the rows that need them. */
export class Lines {
  rows = [];
  styles = new Map();
  #style = PLAIN;
  #unfinished = "";
  #settled = 0; // the rows after these show a line that has yet to end

  add(text) {
    while (this.rows.length > this.#settled) {
      this.rows.pop();
      this.styles.delete(this.rows.length);
    }
    const lines = (this.#unfinished + text).split("\n");
    this.#unfinished = lines.at(-1).length > LONGEST_UNFINISHED ? "" : lines.pop();
    for (const line of lines) this.#style = this.#push(line, this.#style);
    this.#settled = this.rows.length;
    if (this.#unfinished) this.#push(this.#unfinished, this.#style);
  }

  #push(line, style) {
    let [text, done, changes] = ["", 0, [[0, style]]];
    for (let code; (code = CODES.exec(line));) {
      text += line.slice(done, code.index);
      done = CODES.lastIndex;
      if (code[2] === "m") changes.push([text.length, (style = restyled(style, code[1]))]);
      // A progress bar goes back, and writes over itself.
      if (code[0] === "\r" && /[^\r]/.test(line[done] ?? "")) [text, changes] = ["", [[0, style]]];
    }
    text += line.slice(done);
    for (let start = 0; start === 0 || start < text.length; start += WIDEST) {
      if (changes.length > 1 || style !== PLAIN) {
        const own = changes.slice(changes.findLastIndex(([at]) => at <= start));
        this.styles.set(this.rows.length, own.filter(([at]) => at < start + WIDEST)
          .map(([at, each]) => [Math.max(at - start, 0), each]));
      }
      this.rows.push(text.slice(start, start + WIDEST));
    }
    return style;
  }
}

function restyled(style, parameters) {
  const codes = parameters.replace("::", ":").split(/[;:]/).map(Number);
  while (codes.length) {
    const code = codes.shift();
    style = code === 0 ? PLAIN : { ...style, ...(SWITCHES[code] ?? colouring(code, codes)) };
  }
  return style;
}

function colouring(code, rest) {
  const part = { 3: "colour", 9: "colour", 4: "ground", 10: "ground" }[Math.floor(code / 10)];
  if (!part || code % 10 === 9) return {};
  if (code % 10 < 8) return { [part]: indexed(code % 10) };
  return { [part]: rest.shift() === 5 ? indexed(rest.shift()) : `rgb(${rest.splice(0, 3).join(" ")})` };
}

/** One of xterm's 256 colours. */
function indexed(index) {
  if (index < 16) return `var(--ansi-${index % 8})`;
  if (index > 231) return `hsl(0 0% ${3 + (index - 232) * 4}%)`;
  const levels = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6);
  return `rgb(${levels.map((level) => level && 55 + 40 * level).join(" ")})`;
}
