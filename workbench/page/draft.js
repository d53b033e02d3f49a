// The screen for one draft.

import { chooseExport, choosePipeline } from "./dialogs.js";
import { $, counted, keyedList, setText } from "./dom.js";
import { bindField } from "./outbox.js";
import { PlanView } from "./plan.js";
import { Roles } from "./roles.js";
import { Session } from "./session.js";
import { announce, complain, toast } from "./toast.js";

export class DraftPage {
  #plans = keyedList($("#plans"), (plan) => new PlanView(plan.id, this));
  #listening = new AbortController();
  #schema;
  #reported;

  constructor(id, setup) {
    const onGone = (error) => (location.replace("#"), complain(error));
    const session = new Session(id, { onChange: () => this.#show(), onGone });
    Object.assign(this, { setup, session });
    this.showHeadline = bindField($("#headline"), "headline", session, "set-headline");
    this.showFacts = bindField($("#facts"), "facts", session, "set-facts");
    $("#headline").onkeydown = (event) => {
      if (event.key === "Enter" && !event.isComposing) event.preventDefault();
    };
    for (const action of ["undo", "redo", "stop"]) $(`#${action}`).onclick = () => session.act(action);
    $("#read-again").onclick = () => session.read();
    $("#open-pipeline").onclick = () => choosePipeline(session, setup.options);
    $("#open-export").onclick = () => chooseExport(session);
    $("#open-help").onclick = () => $("#help-dialog").showModal();
    const options = { signal: this.#listening.signal };
    addEventListener("keydown", (event) => this.#key(event), options);
    addEventListener("focus", () => session.poll(), options);
    document.addEventListener("visibilitychange", () => session.outbox.flush(), options);
  }

  close() {
    this.session.close();
    this.#listening.abort();
    this.#plans.update([]);
    $("#draft").hidden = $("#activity").hidden = true;
    $("dialog[open]")?.close("");
  }

  #show() {
    const { state, outbox, isOnline, readProblem } = this.session;
    const { draft } = state;
    if (draft.choices.schema !== this.#schema) this.roles = new Roles(this.setup.schemas[draft.choices.schema]);
    this.#schema = draft.choices.schema;
    document.title = `${draft.headline || "Untitled"} · sctg`;
    $("#draft").hidden = false;
    $("#draft").classList.toggle("has-two", draft.plans.length > 1);
    this.showHeadline(draft.headline);
    this.showFacts(draft.facts);
    setText($("#byline"), byline(draft));
    $("#unread").hidden = !readProblem;
    setText($("#unread span"), `Roles cannot be read: ${readProblem}`);
    $("#undo").disabled = !state.undo && outbox.isEmpty;
    $("#redo").disabled = !state.redo;
    const trouble = !isOnline ? "Offline. Typing is kept here." : outbox.hasRefused && "Not saved";
    setText($("#saved"), trouble || (outbox.isEmpty ? "Saved" : "Saving…"));
    $("#saved").classList.toggle("problem", Boolean(trouble));
    this.#plans.update(draft.plans);
    this.#showActivity(state);
  }

  #showActivity({ job, update, draft }) {
    const isWriting = Boolean(job?.running) && this.session.isOnline;
    const isLoading = this.session.isReading && draft.plans[0].lines.some((line) => line.text && line.label === "*");
    const isDownloading = Boolean(update?.message.endsWith(", MB") && update.done < update.total);
    const doing = { waiting: "Waiting for the model…", starting: "The model is getting ready…", writing: "Writing…" };
    if (!isWriting && document.activeElement === $("#stop"))
      $(".new-plan", this.#plans.views.get(job?.plan)?.element).focus({ preventScroll: true });
    $("#activity").hidden = !isWriting && !isLoading && !isDownloading;
    $("#stop").hidden = !isWriting;
    setText($("#activity-text"), isDownloading ? downloading(update) : isWriting ? doing[job.status] : "Reading…");
    Object.assign($("#activity progress"), {
      hidden: !isDownloading,
      max: update?.total || 1,
      value: update?.done ?? 0,
    });
    if (job && !job.running && job.id !== this.#reported) {
      this.#reported = job.id;
      if (job.status === "done")
        announce(job.line ? counted(job.versions.length, "version") : "The model has finished.");
      if (job.status === "failed" && !job.line) {
        toast(job.message, { isProblem: true });
        this.session.attempt("dismiss").catch(() => {});
      }
    }
  }

  #key(event) {
    const isTyping = event.target.matches("textarea, input");
    const key = event.key?.toLowerCase();
    if ($("dialog[open]")) return;
    if (key === "?" && !isTyping) $("#help-dialog").showModal();
    else if (!event.ctrlKey && !event.metaKey) return;
    else if (key === "z" || key === "y") this.session.act(key === "y" || event.shiftKey ? "redo" : "undo");
    else if (key === ".") this.session.act("stop");
    else return;
    event.preventDefault();
  }
}

function byline({ plans, choices, pipeline }) {
  const written = plans[0].lines.filter((line) => line.text);
  const words = written.flatMap((line) => line.text.split(" ")).length;
  const size = plans.length < 2 && `${counted(written.length, "sentence")}, ${counted(words, "word")}`;
  return [size, choices.schema, pipeline && `${pipeline.generator} on ${pipeline.model}`].filter(Boolean).join(" · ");
}

function downloading({ message, done, total }) {
  return `Downloading ${message.replace(/, MB$/, "")}, once: ${done.toLocaleString()} of ${total.toLocaleString()} MB`;
}
