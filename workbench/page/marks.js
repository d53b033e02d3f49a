// What is said under a sentence: who wrote it, from what, and why it needs checking.

import { h, icon } from "./dom.js";

export function marksOf(line) {
  const mark = (className, name, text) => h("span", { className }, name && icon(name), text);
  return [
    line.generated && mark("by-model", "spark", line.retyped ? "Model, retyped by you" : "Model"),
    line.locked && mark("lock", "lock", "Locked"),
    line.warnings.length > 0 && mark("warning", "warning", line.warnings.join(" ")),
    line.source?.length > 0 && mark("source", null, `From: ${line.source.join("; ")}`),
  ].filter(Boolean);
}
