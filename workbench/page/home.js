// The first screen: ways to start, and the saved drafts.

import { get, post, send } from "./api.js";
import { $, counted, h, icon, setText } from "./dom.js";
import { Roles } from "./roles.js";
import { complain, toast } from "./toast.js";

export class HomePage {
  constructor(setup) {
    this.setup = setup;
    const select = $("#new-schema");
    const chosen = select.value || setup.choices.schema;
    select.replaceChildren(...setup.options.schema.map((name) => h("option", { value: name }, name)));
    select.value = chosen;
    select.onchange = () => setText($("#schema-about"), setup.schemas[select.value].description);
    select.onchange();
    $("#pick-file").onclick = () => $("#file").click();
    $("#file").onchange = () =>
      this.#start($("#paste-form"), () => open($("#file").files[0].name, $("#file").files[0]));
    $("#paste-form").onsubmit = (event) => this.#submit(event, () => open("The pasted text", $("#pasted").value));
    $("#facts-form").onsubmit = (event) => this.#submit(event, () => begin(event.submitter.id === "new-written"));
    document.title = "sctg workbench";
    $("#home").hidden = false;
    this.#showDrafts().catch(complain);
  }

  close() {
    $("#home").hidden = true;
  }

  #submit(event, make) {
    event.preventDefault();
    this.#start(event.target, make);
  }

  async #start(form, make) {
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    try {
      const { ids, notices } = await make();
      form.reset();
      if (ids.length > 1) notices.unshift(`Opened ${ids.length} drafts.`);
      if (notices.length) toast(notices.join(" "));
      if (ids.length > 1) await this.#showDrafts();
      else location.hash = ids[0];
    } catch (error) {
      complain(error);
    }
    form.ariaBusy = "false";
    $("#file").value = "";
  }

  async #showDrafts() {
    const { drafts } = await get("drafts");
    $("#shelf").hidden = !drafts.length;
    $("#cards").replaceChildren(...drafts.map((draft) => this.#card(draft)));
  }

  #card({ id, title, saved, schema, labels }) {
    const roles = new Roles(this.setup.schemas[schema]);
    const when = new Date(saved * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const refresh = (request) => request.then(() => this.#showDrafts()).catch(complain);
    const restore = { name: "Undo", run: () => refresh(post(`drafts/${id}/restore`)) };
    const onclick = () =>
      refresh(send(`drafts/${id}`, "DELETE").then(() => toast("Draft deleted.", { action: restore })));
    const link = h(
      "a",
      { href: `#${id}` },
      h("b", {}, title || "Untitled"),
      h("span", { className: "hint" }, `${counted(labels.length, "sentence")} · ${schema} · ${when}`),
      h("span", { className: "strip thin" }, ...labels.slice(0, 60).map((label) => roles.block(label))),
    );
    const ariaLabel = `Delete ${title || "Untitled"}`;
    return h(
      "li",
      { className: "card" },
      link,
      h("button", { className: "quiet", ariaLabel, title: "Delete", onclick }, icon("trash")),
    );
  }
}

async function open(name, content) {
  const query = new URLSearchParams({ name, schema: $("#new-schema").value });
  return (await send(`open?${query}`, "POST", content)).json();
}

async function begin(isWritten) {
  const [schema, headline, facts] = ["schema", "headline", "facts"].map((name) => $(`#new-${name}`).value);
  return post("drafts", { schema, headline, facts, write: isWritten });
}
