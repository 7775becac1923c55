// The buttons that change something. What cannot be undone is confirmed first.

import { go, iso, refresh, runLink } from "./address.js";
import { h } from "./dom.js";
import { capital, sentence } from "./parts.js";
import { Refusal, post } from "./server.js";
import { moment } from "./times.js";

const UNSURE = "the server did not answer, so look whether it was done before you try again";
let scheduler = null;

export function setScheduler(latest) {
  scheduler = latest;
}

function button(label, onclick) {
  if (!scheduler?.control) return null;
  const disabled = scheduler.state === "stopped" || scheduler.state === "frozen";
  return h("button", { onclick, disabled, title: disabled && "This needs a running scheduler" }, label);
}

const failure = (error) => sentence(`${capital(error instanceof Refusal ? error.message : UNSURE)}.`);

/** A dialog, which stays open and says why if the request is refused. */
function ask({ title, words, verb, fields = [], send }) {
  const [problem, yes] = [h("p.bad", { role: "alert" }), h("button.primary", {}, verb)];
  async function onsubmit(event) {
    event.preventDefault();
    yes.disabled = true;
    try {
      await send(Object.fromEntries(new FormData(event.target)));
      dialog.close();
      refresh();
    } catch (error) {
      problem.replaceChildren(...failure(error));
      yes.disabled = false;
    }
  }
  const no = h("button", { type: "button", onclick: () => dialog.close() }, "Go back");
  const dialog = h("dialog", { "aria-label": title }, h("form", { onsubmit },
    h("h2", {}, title), h("p", {}, words), fields, problem, h("div.actions", {}, no, yes)));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

async function startRun(job, action, body) {
  const [{ run }] = await post(job, action, body);
  go(runLink(job, run));
}

export const triggerButton = (job) => button("Trigger", () => ask({
  title: `Run ${job} now?`,
  words: "It runs even if it is paused, and its followers go on from it. A run cannot be undone.",
  verb: "Run it",
  send: () => startRun(job, "trigger", {}),
}));

export const rerunButton = (job, slot) => button("Rerun", () => ask({
  title: `Run ${job} again?`,
  words: `It runs for the slot at ${moment(slot)}, and its followers go on from there. A run cannot be undone.`,
  verb: "Run it again",
  send: () => startRun(job, "rerun", { slot: iso(slot) }),
}));

export const cancelButton = (job, run) => button(run ? "Cancel" : "Cancel all", () => ask({
  title: run ? `Cancel run ${run} of ${job}?` : `Cancel all that ${job} has in hand?`,
  words: "What is running is ended, and what waits is dropped. This cannot be undone.",
  verb: "Cancel it",
  send: () => post(job, "cancel", { run }),
}));

const HOLDS = {
  pause: ["resume", "Running runs go on. Slots are skipped while it is paused, and never caught up."],
  mute: ["unmute", "It goes on running, and sends no alerts."],
};

/** Pause or mute, or the opposite if that is in force. */
export function holdButton(job, action, isOn) {
  const [opposite, words] = HOLDS[action];
  if (isOn) {
    const send = () => post(job, opposite, {});
    const retry = (error) => ask({ title: `${job} is unchanged`, words: failure(error), verb: "Try again", send });
    return button(capital(opposite), () => send().then(refresh, retry));
  }
  const field = (name, label, placeholder) =>
    h("label", {}, label, h("input", { name, placeholder, maxlength: 200, autocomplete: "off" }));
  return button(capital(action), () => ask({
    title: `${capital(action)} ${job}?`,
    words,
    verb: `${capital(action)} it`,
    fields: [field("for", "How long", "2h, or empty for no end"), field("reason", "Reason", "optional")],
    send: (values) => post(job, action, values),
  }));
}
