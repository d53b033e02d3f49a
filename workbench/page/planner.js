// The dialog in which a new plan is put together.

import { post } from "./api.js";
import { $, counted, h, setText } from "./dom.js";
import { makeSortable } from "./drag.js";
import { ANY } from "./roles.js";
import { complain } from "./toast.js";

const dialog = $("#plan-dialog");
const list = $("#planned");
let labels, roles, sentences;

/** Resolves to `{labels, beside}`, or to nothing if it is cancelled. */
export function askForPlan(plan, draft, schemaRoles) {
  const free = plan.lines.filter((line) => !line.locked);
  const current = free.map((line) => line.label);
  const locked = plan.lines.length - free.length;
  roles = schemaRoles;
  sentences = [...free, ...plan.aside].filter((line) => line.text).map((line) => line.label);
  setText($("#plan-locks"), locked ? `The plan goes around ${counted(locked, "locked sentence")}.` : "");
  $("#plan-beside").hidden = draft.plans.length > 1;
  for (const button of dialog.querySelectorAll("[data-preset]")) {
    const suggested = () => post("plans", { schema: draft.choices.schema, labels: current });
    const name = button.dataset.preset;
    const known = { current, empty: [] }[name];
    button.onclick = () => (known ? show(known) : suggested().then((found) => show(found[name]), complain));
  }
  const addable = [
    ...roles.labels
      .map((label) => label.name)
      .filter((name) => roles.steerable.includes(name) || sentences.includes(name)),
    ANY,
  ];
  $("#palette").replaceChildren(...addable.map(adder));
  show(current);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue && { labels, beside: dialog.returnValue === "beside" });
  });
}

function adder(label) {
  const onclick = () => {
    show([...labels, label]);
    list.lastChild.scrollIntoView({ block: "nearest" });
  };
  const chip = roles.chip(label, "button", { type: "button", value: label, title: roles.description(label), onclick });
  chip.append(h("span", { className: "spare" }));
  return chip;
}

function show(next, focus) {
  labels = next;
  const count = (among, label) => among.filter((each) => each === label).length;
  list.replaceChildren(
    ...labels.map((label, index) => {
      const isGap = label !== ANY && count(labels.slice(0, index + 1), label) > count(sentences, label);
      const ariaLabel = `Remove slot ${index + 1}, ${roles.name(label)}${isGap ? ", a gap" : ""}`;
      const chip = roles.chip(label, "button", { type: "button", ariaLabel, tabIndex: index ? -1 : 0 });
      chip.classList.toggle("gap", isGap);
      chip.onclick = () => show(labels.toSpliced(index, 1), index);
      chip.onkeydown = (event) => key(event, index);
      return h("li", {}, chip);
    }),
  );
  for (const chip of $("#palette").children) {
    const spare = count(sentences, chip.value) - count(labels, chip.value);
    setText(chip.lastChild, spare > 0 ? `+ ${spare} left` : "+");
  }
  $("#plan-here").disabled = $("#plan-beside").disabled = !labels.length;
  if (focus !== undefined) focusAt(focus);
}

function focusAt(index) {
  $("button", list.children[Math.max(0, Math.min(index, labels.length - 1))] ?? $("#palette")).focus();
}

function move(from, to) {
  show(labels.toSpliced(from, 1).toSpliced(Math.max(0, to), 0, labels[from]), to);
}

function key(event, index) {
  const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  if (event.altKey) move(index, index + step);
  else focusAt(index + step);
}

makeSortable(list, "button", (item, to) => move([...list.children].indexOf(item), to), { wraps: true });
