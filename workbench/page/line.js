// One slot of a plan: its role, its text and its tools.

import { $, fromTemplate, redraw, setText } from "./dom.js";
import { marksOf } from "./marks.js";
import { bindField } from "./outbox.js";
import { ANY } from "./roles.js";
import { announce, toast } from "./toast.js";
import { askForVersions, showVersions } from "./versions.js";

const KEYS = { v: "versions", n: "add", l: "lock", p: "paragraph", Delete: "aside", Backspace: "aside", r: "role" };
const percent = (chance) => `${Math.round(100 * chance)}%`;

let isPointerDown = false;
for (const type of ["mousedown", "mouseup", "keydown"]) {
  addEventListener(type, () => (isPointerDown = type === "mousedown"), { capture: true });
}

export class LineView {
  element = fromTemplate("#line-template");
  grip = $(".grip", this.element);
  textarea = $("textarea", this.element);
  #select = $("select", this.element);
  #wasTyped = false;

  constructor(id, planView) {
    const { session } = planView.page;
    Object.assign(this, { id, planView, session });
    this.showText = bindField(this.textarea, id, session, "set-text", { line: id });
    this.textarea.addEventListener("input", () => (this.#wasTyped = true));
    this.textarea.onblur = () => setTimeout(() => this.textarea !== document.activeElement && this.#finishTyping());
    this.#select.onchange = () => this.#act("set-role", { label: this.#select.value });
    $(".rival", this.element).onclick = () => {
      this.#select.focus();
      this.#act("set-role", { label: this.reading.rival.label });
    };
    for (const button of this.element.querySelectorAll("[data-do]")) button.onclick = () => this[button.dataset.do]();
    this.element.onkeydown = (event) => this.#key(event);
    // Showing the tools may shift the page, which must not happen between the press and the release of a click.
    this.element.addEventListener("focusin", () => isPointerDown || this.#makeCurrent());
    this.element.addEventListener("click", () => this.#makeCurrent());
  }

  update(line, index) {
    Object.assign(this, { line, index });
    const { roles } = this.planView.page;
    const { job } = this.session.state;
    const isWriters = this.session.outbox.textOf(line.id) || (line.text && (!line.generated || line.retyped));
    const streaming = !isWriters && !line.locked && !job?.line && job?.partial[line.id];
    const states = {
      locked: line.locked,
      model: line.generated || streaming,
      gap: !line.text && !streaming,
      paragraph: line.paragraph,
      streaming,
    };
    for (const [name, holds] of Object.entries(states)) this.element.classList.toggle(`is-${name}`, Boolean(holds));
    setText(this.grip, String(index + 1));
    this.grip.ariaLabel = `Sentence ${index + 1}, ${roles.name(line.label)}`;
    Object.assign(this.textarea, {
      ariaLabel: `${line.generated ? "The model’s sentence" : "Sentence"} ${index + 1}`,
      placeholder: roles.description(line.label) || "Type a sentence, or have the model write it.",
      readOnly: line.locked || Boolean(streaming),
    });
    this.showText(streaming || line.text);
    this.#showRole(roles);
    const marked = streaming ? { generated: true, warnings: [] } : line;
    redraw($(".marks", this.element), marked, () => marksOf(marked));
    for (const button of this.element.querySelectorAll("[data-do]")) {
      const name = button.dataset.do;
      button.disabled = line.locked && ["up", "down", "versions", "aside"].includes(name);
      if (name === "lock" || name === "paragraph") button.ariaPressed = name === "lock" ? line.locked : line.paragraph;
    }
    showVersions(this, job?.line === line.id ? job : null);
  }

  #showRole(roles) {
    const { line } = this;
    // While the text is read again, the last reading of this role stays up, so that nothing jumps.
    if (line.reading || !line.text || line.label !== this.readLabel) this.reading = line.reading;
    this.readLabel = line.label;
    const rival = !line.confirmed && this.reading?.rival;
    roles.paint(this.element, line.label);
    setText($(".badge", this.element), roles.badge(line.label));
    setText(
      $(".name", this.element),
      line.text && line.label === ANY && this.session.isReading ? "Reading…" : roles.name(line.label),
    );
    roles.fillSelect(
      this.#select,
      [...roles.labels.map((label) => label.name), ...(line.text ? [] : [ANY])],
      line.label,
    );
    Object.assign(this.#select, {
      ariaLabel: `Role of sentence ${this.index + 1}`,
      title: roles.description(line.label),
    });
    const sure = $(".sure", this.element);
    setText(
      sure,
      this.reading ? `${line.confirmed ? "✓ " : ""}${percent(this.reading.chance)}${rival ? "?" : ""}` : "",
    );
    sure.title = `${line.confirmed ? "You set this role. " : ""}How likely the discriminator finds it.`;
    this.element.classList.toggle("is-doubted", Boolean(rival));
    const button = $(".rival", this.element);
    button.hidden = !rival;
    setText(button, rival ? `or ${rival.label}, ${percent(rival.chance)}` : "");
    button.title = rival ? `Make it ${rival.label}` : "";
  }

  up = () => this.moveBy(-1);
  down = () => this.moveBy(1);
  role = () => this.#select.focus();
  versions = () => askForVersions(this);
  paragraph = () => this.#act("set-paragraph", { on: !this.line.paragraph });
  lock = () => this.#act("set-lock", { on: !this.line.locked });
  add = () => this.planView.addSlot({ after: this.id });

  async aside() {
    const { index, line } = this;
    if (!(await this.#act("set-aside"))) return;
    this.planView.focusAt(index);
    if (line.text) toast("Set aside.", { action: { name: "Undo", run: () => this.session.act("undo") } });
  }

  /** It waits for earlier moves, so that quick presses add up. */
  moveBy(step) {
    this.moving = Promise.resolve(this.moving).then(() => this.moveTo(this.index + step));
  }

  async moveTo(to) {
    if (!(await this.#act("move", { to }))) return;
    this.element.scrollIntoView({ block: "nearest" });
    announce(`Now sentence ${this.index + 1}.`);
  }

  #act(action, data) {
    return this.session.act(action, { line: this.id, ...data });
  }

  #makeCurrent() {
    $(".line.is-current")?.classList.remove("is-current");
    this.element.classList.add("is-current");
  }

  async #finishTyping() {
    if (!this.#wasTyped) return;
    this.#wasTyped = false;
    await this.session.saved();
    if (this.session.outbox.isEmpty) await this.session.attempt("finish-typing", { line: this.id }).catch(() => {});
  }

  #key(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const [onGrip, inText] = [this.grip, this.textarea].map((element) => event.target === element);
    if (event.ctrlKey || event.metaKey || event.isComposing || event.target.closest(".versions")) return;
    if (step && event.altKey && event.target !== this.#select) this.moveBy(step);
    else if (event.altKey) return;
    else if (step && onGrip) this.planView.focusAt(this.index + step);
    else if (event.key === "Escape") this.grip.focus();
    else if (event.key === "Enter" && onGrip) this.textarea.focus();
    else if (event.key === "Enter" && inText) this.add();
    else if (onGrip && KEYS[event.key]) this[KEYS[event.key]]();
    else return;
    event.preventDefault();
  }
}
