// Building and updating elements. Text only ever enters the page as text nodes.

const ICONS = {
  again: "M20 12a8 8 0 1 1-2.6-5.9M20 4v5h-5",
  check: "M5 13l4.5 4.5L19 7",
  close: "M6 6l12 12M18 6L6 18",
  columns: "M4 5h16v14H4zM12 5v14",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  help: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18zM9.5 9.5a2.5 2.5 0 1 1 3.6 2.2c-.7.4-1.1.9-1.1 1.8M12 17v.01",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  paragraph: "M13 5v14M17 5v14M19 5h-9a4 4 0 0 0 0 8h3",
  plus: "M12 5v14M5 12h14",
  redo: "M15 5l5 5-5 5M20 10H9.5a4.5 4.5 0 0 0 0 9H13",
  shuffle: "M8 20V5M4 9l4-4 4 4M16 4v15M12 15l4 4 4-4",
  sliders: "M4 8h9M17 8h3M4 16h3M11 16h9M15 5v6M9 13v6",
  spark: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  stop: "M7 7h10v10H7z",
  trash: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
  tray: "M4 5h16v4H4zM5.5 9v10h13V9M10 13h4",
  undo: "M9 5l-5 5 5 5M4 10h10.5a4.5 4.5 0 0 1 0 9H11",
  up: "M12 19V5M6 11l6-6 6 6",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.01",
};
const SVG = "http://www.w3.org/2000/svg";

export const $ = (selector, root = document) => root.querySelector(selector);

export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export function addIcons(root) {
  for (const element of root.querySelectorAll("[data-icon]")) element.prepend(icon(element.dataset.icon));
  return root;
}

export const fromTemplate = (id) => addIcons(document.importNode($(id).content.firstElementChild, true));

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const shown = new WeakMap();

/** Rebuild an element's children only when `data` has changed, so that focus and clicks are not lost. */
export function redraw(element, data, children) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  element.replaceChildren(...children().filter(Boolean));
}

/** Keep one view for each item, in order. A view has an `element` and an `update(item, index)`. */
export function keyedList(container, makeView) {
  const views = new Map();
  function update(items) {
    const focused = document.activeElement;
    const ids = new Set(items.map((item) => item.id));
    for (const [id, view] of views) {
      if (!ids.has(id) && views.delete(id)) view.element.remove();
    }
    items.forEach((item, index) => {
      if (!views.has(item.id)) views.set(item.id, makeView(item));
      const view = views.get(item.id);
      if (container.children[index] !== view.element) container.insertBefore(view.element, container.children[index]);
      view.update(item, index);
    });
    if (focused !== document.activeElement && container.contains(focused)) focused.focus();
  }
  return { update, views };
}
