// Typing that the server has not saved yet. It waits in localStorage, so it outlives the tab and the server.

import { Refusal } from "./api.js";
import { complain, toast } from "./toast.js";

const PAUSE_MS = 500;
const tidy = (text) => text.normalize("NFC").split(/\s+/).filter(Boolean).join(" ");

export class Outbox {
  /** By field: `{action, data: {text, was}, state}`, where `state` is typing, unsent or refused. */
  #entries = new Map();
  #flushed = Promise.resolve();
  #timer;

  constructor(draftId, send, onChange) {
    Object.assign(this, { prefix: `sctg:${draftId}:`, send, onChange });
    for (const key of storage(Object.keys) ?? []) {
      const entry = key.startsWith(this.prefix) && storage((kept) => JSON.parse(kept.getItem(key)));
      if (entry) this.#entries.set(key.slice(this.prefix.length), { ...entry, state: "unsent" });
    }
  }

  get isEmpty() {
    return this.#entries.size === 0;
  }

  get hasRefused() {
    return [...this.#entries.values()].some((entry) => entry.state === "refused");
  }

  /** What was typed into a field and is not saved yet, if anything. */
  textOf(field) {
    return this.#entries.get(field)?.data.text;
  }

  /** `data.was` is the saved text that the typist saw, which lets the server notice another tab's change. */
  put(field, action, data) {
    const earlier = this.#entries.get(field);
    const was = earlier ? earlier.data.was : data.was;
    this.#keep(field, { action, data: { ...data, was }, state: "typing" });
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), PAUSE_MS);
    this.onChange();
  }

  /** Resolves once all that has been typed so far has had its turn. */
  flush() {
    this.#flushed = this.#flushed.then(async () => {
      for (const [field, entry] of [...this.#entries]) {
        if (entry.state !== "refused") await this.#send(field, this.#entries.get(field));
      }
    });
    return this.#flushed;
  }

  retry() {
    if ([...this.#entries.values()].some((entry) => entry.state === "unsent")) this.flush();
  }

  async #send(field, entry) {
    try {
      const { draft } = await this.send(entry.action, entry.data);
      const newest = this.#entries.get(field);
      if (newest === entry) {
        this.#entries.delete(field);
        storage((kept) => kept.removeItem(this.prefix + field));
      } else {
        this.#keep(field, { ...newest, data: { ...newest.data, was: entry.data.text } });
      }
      if (wasSetAside(entry.data, draft)) toast("That sentence changed elsewhere, so your text is under Set aside.");
    } catch (error) {
      entry.state = error instanceof Refusal ? "refused" : "unsent";
      if (error instanceof Refusal) complain(error);
    }
    this.onChange();
  }

  #keep(field, entry) {
    this.#entries.set(field, entry);
    storage((kept) => kept.setItem(this.prefix + field, JSON.stringify(entry)));
  }
}

function wasSetAside({ line, text }, draft) {
  const has = (lines) => lines.some((each) => each.text === tidy(text));
  return line && draft.plans.some((plan) => has(plan.aside)) && !draft.plans.some((plan) => has(plan.lines));
}

/** A browser may refuse storage, or have none left. Typing is still sent. */
function storage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** Join a growing textarea to a field. Gives the function that shows the field's saved text in it. */
export function bindField(textarea, field, session, action, data = {}) {
  let saved = "";
  const grow = () => (textarea.parentElement.dataset.text = textarea.value || textarea.placeholder);
  textarea.oninput = () => {
    session.outbox.put(field, action, { ...data, text: textarea.value.toWellFormed(), was: saved });
    grow();
  };
  return (text) => {
    saved = text;
    const wanted = session.outbox.textOf(field) ?? text;
    // The server trims spaces, which must not happen under the caret.
    const isSame =
      textarea === document.activeElement ? tidy(textarea.value) === tidy(wanted) : textarea.value === wanted;
    if (!isSame) textarea.value = wanted;
    grow();
  };
}
