// The dialogs for choosing a pipeline and for exporting.

import { explain, send } from "./api.js";
import { $, h } from "./dom.js";
import { complain } from "./toast.js";

export function choosePipeline(session, options) {
  const dialog = $("#pipeline-dialog");
  const { choices, pipeline } = session.state.draft;
  const selects = Object.entries(options).map(([kind, names]) => {
    const now = !choices[kind] && pipeline ? ` (now ${pipeline[kind]})` : "";
    const automatic = kind !== "schema" && h("option", { value: "" }, `Default${now}`);
    const select = h("select", { name: kind }, automatic, ...names.map((name) => h("option", { value: name }, name)));
    return Object.assign(select, { value: choices[kind] });
  });
  $("#choices").replaceChildren(...selects.map((select) => h("label", {}, h("span", {}, select.name), select)));
  $("#pipeline-problem").hidden = true;
  $("#pipeline-apply").onclick = async (event) => {
    event.preventDefault();
    try {
      await session.attempt("choose", { choices: Object.fromEntries(selects.map(({ name, value }) => [name, value])) });
      dialog.close();
    } catch (error) {
      Object.assign($("#pipeline-problem"), { hidden: false, textContent: explain(error) });
    }
  };
  dialog.showModal();
}

export function chooseExport(session) {
  const dialog = $("#export-dialog");
  const { plans } = session.state.draft;
  $("#export-which").hidden = plans.length < 2;
  $("#export-plan").replaceChildren(
    ...plans.map((plan, index) => h("option", { value: plan.id }, `Plan ${"AB"[index]}`)),
  );
  dialog.returnValue = "";
  dialog.onclose = () =>
    dialog.returnValue && download(session, dialog.returnValue, $("#export-plan").value).catch(complain);
  dialog.showModal();
}

async function download(session, kind, plan) {
  await session.saved();
  const response = await send(`drafts/${session.id}/export/${kind}?plan=${plan}`);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
