// One arrangement of the draft, with its notes and what is set aside.

import { $, counted, fromTemplate, h, icon, keyedList, redraw, setText } from "./dom.js";
import { makeSortable } from "./drag.js";
import { LineView } from "./line.js";
import { marksOf } from "./marks.js";
import { askForPlan } from "./planner.js";
import { toast } from "./toast.js";

export class PlanView {
  element = fromTemplate("#plan-template");
  #lines = keyedList($(".lines", this.element), (line) => new LineView(line.id, this));

  constructor(id, page) {
    Object.assign(this, { id, page });
    $(".new-plan", this.element).onclick = () => this.#rearrange();
    $(".fill", this.element).onclick = () => this.#write(false);
    $(".again", this.element).onclick = () => this.#write(true);
    $(".keep", this.element).onclick = () => this.#act("keep-plan").then(() => this.focusAt(0));
    $(".add", this.element).onclick = () => this.addSlot({});
    makeSortable($(".lines", this.element), ".grip", (element, to) => {
      [...this.#lines.views.values()].find((view) => view.element === element)?.moveTo(to);
    });
  }

  update(plan, index) {
    this.plan = plan;
    const { draft, job } = this.page.session.state;
    const gaps = plan.lines.filter((line) => !line.text && !line.locked).length;
    const isWriting = Boolean(job?.running && !job.line);
    const part = (selector, properties) => Object.assign($(selector, this.element), properties);
    setText(part(".plan-name", { hidden: draft.plans.length < 2 }), `Plan ${"AB"[index]}`);
    part(".keep", { hidden: draft.plans.length < 2 });
    part(".fill", { hidden: !gaps && plan.lines.length > 0, disabled: isWriting });
    setText(
      part(".fill span"),
      plan.lines.some((line) => line.text) ? `Fill ${counted(gaps, "gap")}` : "Write a draft",
    );
    part(".again", {
      hidden: !plan.lines.some((line) => line.generated && !line.retyped && !line.locked),
      disabled: isWriting,
    });
    this.#lines.update(plan.lines);
    const slots = plan.lines.map(({ id, label, text, generated }) => ({ id, label, size: text.length, generated }));
    redraw(part(".strip"), [slots, draft.choices.schema], () => slots.map((slot) => this.#block(slot)));
    const hasRoles = plan.lines.some((line) => line.text && line.label !== "*");
    const calm = hasRoles ? "Nothing stands out." : "Notes appear once sentences have roles.";
    const isPlanned = (label) => plan.lines.some((line) => line.label === label);
    const notes = plan.notes.map((note) => ({ ...note, canAdd: !isPlanned(note.label) }));
    redraw(part(".notes"), [notes, calm], () => [
      ...notes.map((note) => this.#note(note)),
      !notes.length && h("li", { className: "hint" }, calm),
    ]);
    part(".unused-panel", { hidden: !plan.unusedFacts.length || !hasRoles });
    redraw(part(".unused"), plan.unusedFacts, () => plan.unusedFacts.map((fact) => h("li", {}, fact)));
    part(".aside-panel", { hidden: !plan.aside.length });
    redraw(part(".aside"), plan.aside, () => plan.aside.map((line) => this.#spare(line)));
  }

  focusAt(index) {
    const line = this.plan.lines[Math.max(0, Math.min(index, this.plan.lines.length - 1))];
    (line ? this.#lines.views.get(line.id).grip : $(".add", this.element)).focus();
  }

  async addSlot(where) {
    const known = new Set(this.plan.lines.map((line) => line.id));
    await this.#act("add-slot", where);
    const added = this.plan.lines.find((line) => !known.has(line.id) && !line.text);
    this.#lines.views.get(added?.id)?.textarea.focus();
  }

  #act(action, data) {
    return this.page.session.act(action, { plan: this.id, ...data });
  }

  async #write(again) {
    if (!(await this.#act("fill", { again }))) return;
    $(".is-gap", this.element)?.scrollIntoView({ block: "nearest" });
    $("#stop").focus();
  }

  async #rearrange() {
    const { session, roles } = this.page;
    const choice = await askForPlan(this.plan, session.state.draft, roles);
    if (!choice || !(await this.#act("rearrange", choice))) return;
    const { lines, aside } = choice.beside ? session.state.draft.plans[1] : this.plan;
    const gaps = counted(lines.filter((line) => !line.text).length, "gap");
    const undo = { name: "Undo", run: () => session.act("undo") };
    toast(`Rearranged: ${gaps}, ${counted(aside.length, "sentence")} set aside.`, { action: undo });
  }

  #block({ id, label, size, generated }) {
    const { roles } = this.page;
    const className = size ? (generated ? "by-model" : "") : "gap";
    const onclick = () => this.#lines.views.get(id).grip.focus();
    const block = roles.block(label, { className, title: roles.name(label), onclick }, roles.badge(label));
    block.style.flexGrow = 60 + size;
    return block;
  }

  #note({ label, message, canAdd }) {
    const current = () => [...this.#lines.views.values()].find((view) => view.element.matches(".is-current"));
    const onclick = () => this.addSlot({ label, after: current()?.id });
    const add = h("button", { className: "quiet", ariaLabel: `Add a slot for ${label}`, onclick }, icon("plus"), "Add");
    const badge = this.page.roles.block(
      label,
      { className: "badge", ariaHidden: "true" },
      this.page.roles.badge(label),
    );
    return h("li", {}, badge, h("span", {}, message), canAdd && add);
  }

  #spare(line) {
    const take = async (discard) => {
      await this.#act("take-from-aside", { line: line.id, discard });
      (this.#lines.views.get(line.id)?.grip ?? $(".aside button", this.element) ?? $(".add", this.element)).focus();
    };
    const back = h("button", { className: "quiet put-back", onclick: () => take(false) }, "Put back");
    const discard = h(
      "button",
      { className: "quiet", ariaLabel: "Discard", title: "Discard", onclick: () => take(true) },
      icon("trash"),
    );
    const marks = h("div", { className: "marks" }, ...marksOf({ ...line, source: [] }));
    return h(
      "li",
      {},
      h("div", { className: "actions" }, this.page.roles.chip(line.label), back, discard),
      h("p", {}, line.text),
      marks,
    );
  }
}
