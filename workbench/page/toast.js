// Short messages: a visible one at the foot of the page, and one that only screen readers speak.

import { explain } from "./api.js";
import { $ } from "./dom.js";

const SECONDS = 8;
let timer;

export function hideToast() {
  $("#toast").hidden = true;
}

/** An offer to undo must not outlive its screen. */
export function hideToastAction() {
  if (!$("#toast-action").hidden) hideToast();
}

/** `action` is an optional `{name, run}`. A problem stays until it is closed. */
export function toast(message, { action, isProblem = false } = {}) {
  clearTimeout(timer);
  $("#toast").hidden = false;
  $("#toast").classList.toggle("is-problem", isProblem);
  $("#toast span").textContent = message;
  Object.assign($("#toast-action"), { hidden: !action, textContent: action?.name ?? "" });
  $("#toast-action").onclick = () => (hideToast(), action.run());
  if (!isProblem) timer = setTimeout(hideToast, SECONDS * 1000);
}

export const complain = (error) => toast(explain(error), { isProblem: true });

export function announce(message) {
  $("#announcer").textContent = message;
}

$("#toast-close").onclick = hideToast;
