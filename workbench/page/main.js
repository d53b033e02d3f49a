// The address's fragment names the open draft, so that a reload comes back to it.

import { get } from "./api.js";
import { addIcons } from "./dom.js";
import { DraftPage } from "./draft.js";
import { HomePage } from "./home.js";
import { complain, hideToastAction } from "./toast.js";

let page;

function route(setup) {
  const id = location.hash.match(/^#([\w-]+)$/)?.[1];
  page?.close();
  hideToastAction();
  document.body.classList.toggle("has-draft", Boolean(id));
  page = id ? new DraftPage(id, setup) : new HomePage(setup);
  scrollTo(0, 0);
}

addIcons(document);
get("setup").then((setup) => {
  addEventListener("hashchange", () => route(setup));
  route(setup);
}, complain);
