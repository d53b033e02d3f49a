// Reordering a list by mouse, pen or finger.

const SLOP = 5;
const EDGE = 70;

/** Dragging a `handle` inside one of the list's children calls `onDrop(child, newIndex)`. */
export function makeSortable(list, handle, onDrop, { wraps = false } = {}) {
  list.addEventListener("pointerdown", (down) => {
    const grip = down.target.closest(handle);
    const item = [...list.children].find((child) => child.contains(grip));
    if (!item || down.button !== 0 || item.classList.contains("is-locked")) return;
    const others = [...list.children].filter((child) => child !== item);
    const dragging = new AbortController();
    let pointer, index;

    function follow() {
      if (dragging.signal.aborted) return;
      if (!wraps)
        scrollBy(0, (Math.max(0, pointer.clientY - innerHeight + EDGE) - Math.max(0, EDGE - pointer.clientY)) / 5);
      index = others.filter((other) => isPast(other.getBoundingClientRect(), pointer, wraps)).length;
      others.forEach((other, place) => {
        other.classList.toggle("drop-before", place === index);
        other.classList.toggle("drop-after", place === others.length - 1 && index === others.length);
      });
    }

    function move(event) {
      if (!pointer && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < SLOP) return;
      if (!pointer) {
        const timer = setInterval(follow, 20); // the page scrolls on while the pointer rests at its edge
        dragging.signal.onabort = () => clearInterval(timer);
        item.classList.add("is-dragged");
      }
      pointer = event;
      follow();
    }

    function end(event) {
      dragging.abort();
      for (const child of list.children) child.classList.remove("is-dragged", "drop-before", "drop-after");
      if (!pointer || event.type !== "pointerup") return;
      // The click that ends a drag is not meant as one.
      addEventListener("click", (click) => click.stopPropagation(), { capture: true, signal: AbortSignal.timeout(0) });
      onDrop(item, index);
    }

    const options = { signal: dragging.signal };
    addEventListener("pointermove", move, options);
    addEventListener("pointerup", end, options);
    addEventListener("pointercancel", end, options);
    addEventListener("keydown", (event) => event.key === "Escape" && end(event), options);
  });
}

function isPast(box, { clientX, clientY }, wraps) {
  if (!wraps) return clientY > box.top + box.height / 2;
  return clientY > box.bottom || (clientY > box.top && clientX > box.left + box.width / 2);
}
