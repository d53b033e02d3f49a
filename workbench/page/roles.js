// How a schema's roles look: each has a colour, a two-letter badge and its name.

import { h, redraw } from "./dom.js";

export const ANY = "*";
const HUES = [28, 62, 125, 190, 245, 340, 295, 155, 90, 220];

export class Roles {
  #badges = new Map([[ANY, "∗"]]);

  /** `schema` is missing if the server was started without the draft's. */
  constructor(schema) {
    this.labels = schema?.labels ?? [];
    for (const { name } of this.labels) {
      const [first, ...rest] = [...name.replace(/[^\p{L}\p{N}]/gu, "")];
      const initial = name.match(/[^\p{L}\p{N}]([\p{L}\p{N}])/u)?.[1].toUpperCase();
      const options = [initial, ...rest, this.#badges.size]
        .filter(Boolean)
        .map((next) => (first ?? "").toUpperCase() + next);
      this.#badges.set(
        name,
        options.find((badge) => ![...this.#badges.values()].includes(badge)),
      );
    }
  }

  get steerable() {
    return this.labels.filter((label) => label.steerable).map((label) => label.name);
  }

  name = (label) => (label === ANY ? "Any role" : label);
  badge = (label) => this.#badges.get(label) ?? "?";
  description = (label) => this.labels.find((each) => each.name === label)?.description ?? "";

  paint(element, label) {
    const index = this.steerable.indexOf(label);
    element.style.setProperty("--hue", HUES[index % HUES.length] ?? 0);
    element.style.setProperty("--tint", index < 0 ? 0 : 1);
    return element;
  }

  chip(label, tag = "span", properties = {}) {
    const badge = h("span", { className: "badge", ariaHidden: "true" }, this.badge(label));
    return this.paint(
      h(tag, { className: "chip", ...properties }, badge, h("span", { className: "name" }, this.name(label))),
      label,
    );
  }

  /** A block of the strip that shows a whole plan at a glance. */
  block(label, properties = {}, text = "") {
    return this.paint(h("span", properties, text), label);
  }

  fillSelect(select, labels, chosen) {
    const names = [...new Set([...labels, chosen])];
    redraw(select, names, () =>
      names.map((label) => h("option", { value: label, title: this.description(label) }, this.name(label))),
    );
    if (select.value !== chosen) select.value = chosen;
  }
}
