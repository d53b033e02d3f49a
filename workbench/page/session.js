// One open draft. The server holds the truth: this sends it edits in order, and asks it for news.

import { Refusal, explain, get, post } from "./api.js";
import { Outbox } from "./outbox.js";
import { complain, hideToast } from "./toast.js";

const POLL_BUSY_MS = 120;
const POLL_IDLE_MS = 1500;

export class Session {
  /** The server's last word: `{draft, job, undo, redo, update}`. */
  state = null;
  isOnline = true;
  isReading = false;
  /** Why the discriminator could not read the draft, if it could not. */
  readProblem = "";
  #queue = Promise.resolve();
  #timer;
  #isClosed = false;
  #asked = 0;
  #answered = 0;

  constructor(id, { onChange, onGone }) {
    Object.assign(this, { id, onChange, onGone });
    this.outbox = new Outbox(
      id,
      (action, data) => this.#enqueue(action, data),
      () => this.#changed(),
    );
    this.poll();
  }

  close() {
    this.outbox.flush();
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  /** Send an action, after any typing. Gives the new state, or nothing if it was refused. */
  act(action, data) {
    hideToast();
    return this.attempt(action, data).catch(complain);
  }

  /** The same, for a caller that shows a refusal itself. */
  async attempt(action, data) {
    await this.outbox.flush();
    return this.#enqueue(action, data);
  }

  /** Resolves once all that was typed or asked for has been answered. */
  async saved() {
    await this.outbox.flush();
    await this.#queue;
  }

  async poll() {
    const since = this.state ? `?since=${this.state.draft.revision}` : "";
    try {
      await this.#exchange(() => get(`drafts/${this.id}${since}`));
      this.outbox.retry();
    } catch (error) {
      if (error.status === 404 && !this.#isClosed) return this.onGone(error);
    }
    this.#schedule();
  }

  /** Have the roles read. This goes around the queue, so that edits never wait for a model. */
  async read() {
    Object.assign(this, { isReading: true, readProblem: "" });
    this.#schedule();
    try {
      await this.#exchange(() => post(`drafts/${this.id}/read`));
    } catch (error) {
      if (error instanceof Refusal) this.readProblem = explain(error);
    }
    this.isReading = false;
    this.#changed();
  }

  #enqueue(action, data) {
    const done = this.#queue.then(() => this.#exchange(() => post(`drafts/${this.id}/${action}`, data)));
    this.#queue = done.catch(() => {}).then(() => this.#schedule());
    return done;
  }

  async #exchange(request) {
    const turn = ++this.#asked;
    let answer;
    try {
      answer = await request();
    } catch (error) {
      this.isOnline = error instanceof Refusal;
      this.#changed();
      throw error;
    }
    this.#take(answer, turn);
    return this.state;
  }

  /** Answers may overtake each other. The newest revision wins, and so does the last question's job. */
  #take({ draft, ...rest }, turn) {
    const old = this.state?.draft;
    const isNewer = draft && (!old || draft.revision >= old.revision);
    if (isNewer && JSON.stringify(draft.choices) !== JSON.stringify(old?.choices)) this.readProblem = "";
    this.state = { ...this.state, ...(turn > this.#answered && rest), draft: isNewer ? draft : old };
    this.#answered = Math.max(this.#answered, turn);
    this.isOnline = true;
    this.#changed();
  }

  #changed() {
    if (this.#isClosed || !this.state) return;
    const lacksRole = (line) => line.text && line.label === "*";
    const isUnread = this.state.draft.plans.some((plan) => plan.unread || plan.lines.some(lacksRole));
    if (isUnread && this.isOnline && !this.isReading && !this.readProblem) this.read();
    this.onChange();
  }

  #schedule() {
    clearTimeout(this.#timer);
    const isBusy = this.isOnline && !document.hidden && (this.state?.job?.running || this.isReading);
    if (!this.#isClosed) this.#timer = setTimeout(() => this.poll(), isBusy ? POLL_BUSY_MS : POLL_IDLE_MS);
  }
}
