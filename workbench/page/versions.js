// The panel of other versions under a sentence.

import { $, fromTemplate, h, redraw, setText } from "./dom.js";
import { marksOf } from "./marks.js";

export async function askForVersions(view, options = {}) {
  const afresh = !view.session.state.draft.keepsFacts;
  if (await view.session.act("offer", { line: view.id, afresh, ...options }))
    $(".versions select", view.element)?.focus();
}

/** `job` is the one that offers versions of this line, or null. */
export function showVersions(view, job) {
  if (!job) return $(".versions", view.element)?.remove();
  const panel = $(".versions", view.element) ?? view.element.appendChild(newPanel(view));
  const { keepsFacts } = view.session.state.draft;
  const { roles } = view.planView.page;
  roles.fillSelect($("select", panel), roles.steerable, job.label);
  $(".afresh", panel).hidden = !keepsFacts || !view.line.text;
  $(".more", panel).onclick = () => askForVersions(view, { label: job.label, afresh: job.afresh });
  setText($(".hint", panel), statusOf(job, view.line, keepsFacts));
  $(".hint", panel).classList.toggle("problem", job.status === "failed");
  const unfinished = Object.values(job.partial);
  redraw($("ol", panel), [job.id, job.status, job.versions, unfinished], () =>
    job.running
      ? unfinished.map((text) => h("li", { className: "unfinished" }, h("p", {}, text)))
      : job.versions.map((version, number) => offered(view, job, version, number)),
  );
}

function statusOf(job, line, keepsFacts) {
  if (job.running) return job.status === "writing" ? "Writing…" : "The model is getting ready…";
  if (job.status === "failed") return job.message;
  if (job.status === "stopped") return "Stopped.";
  if (!job.versions.length) return "The model only repeated the sentence. Ask for more, or try another role.";
  return line.text && !keepsFacts ? "This pipeline cannot keep a sentence’s facts, so these are written afresh." : "";
}

function offered(view, job, version, number) {
  const use = () => finish(view, "use-version", { job: job.id, number });
  const button = h("button", { className: "use", ariaLabel: `Use version ${number + 1}`, onclick: use }, "Use");
  const marks = h("div", { className: "marks" }, ...marksOf({ ...version, source: [] }));
  return h("li", {}, h("div", {}, h("p", {}, version.text), marks), button);
}

function finish(view, action, data) {
  view.grip.focus();
  view.session.act(action, data);
}

function newPanel(view) {
  const panel = fromTemplate("#versions-template");
  const select = $("select", panel);
  select.onchange = () => askForVersions(view, { label: select.value });
  $(".afresh", panel).onclick = () => askForVersions(view, { label: select.value, afresh: true });
  $(".close", panel).onclick = () => finish(view, "dismiss");
  panel.addEventListener("keydown", (event) => event.key === "Escape" && finish(view, "dismiss"));
  return panel;
}
