// The visible range of x, which several plots share.

import { h } from "../ui/dom.js";

export class Zoom extends EventTarget {
  /** The range is never narrower than `least`. */
  constructor(first, last, least) {
    super();
    this.first = this.min = first;
    this.last = this.max = last > first ? last : first + 1;
    this.least = Math.min(least, this.span);
  }

  /** For ascending values of x. */
  static over(x) {
    return new Zoom(x[0], x.at(-1), (4 * (x.at(-1) - x[0])) / x.length);
  }

  #axisWidth = 0;

  /** Gives every plot the widest y axis among them, so that they line up. */
  widenAxes = (width) => {
    if (width > this.#axisWidth) setTimeout(() => this.dispatchEvent(new Event("widen")));
    this.#axisWidth = Math.max(width, this.#axisWidth);
    return this.#axisWidth;
  };

  get span() {
    return this.max - this.min;
  }

  show(min, max) {
    const span = Math.min(Math.max(max - min, this.least), this.last - this.first);
    this.min = Math.max(Math.min((min + max - span) / 2, this.last - span), this.first);
    this.max = this.min + span;
    this.dispatchEvent(new Event("change"));
  }

  scale(factor, centre = this.min + this.span / 2) {
    this.show(centre + (this.min - centre) * factor, centre + (this.max - centre) * factor);
  }

  pan(share) {
    this.show(this.min + share * this.span, this.max + share * this.span);
  }

  reset() {
    this.show(this.first, this.last);
  }
}

const MOVES = [
  { keys: ["ArrowLeft"], sign: "‹", label: "Move left", move: (zoom) => zoom.pan(-0.25) },
  { keys: ["ArrowRight"], sign: "›", label: "Move right", move: (zoom) => zoom.pan(0.25) },
  { keys: ["-"], sign: "−", label: "Zoom out", move: (zoom) => zoom.scale(2) },
  { keys: ["+", "="], sign: "+", label: "Zoom in", move: (zoom) => zoom.scale(0.5) },
  { keys: ["0"], sign: "Reset", label: "Reset the zoom", move: (zoom) => zoom.reset() },
];

export const zoomButtons = (zoom) =>
  h(
    "div.row.zoom",
    h("small.with-mouse", "Drag to zoom"),
    h("small.with-touch", "Pinch to zoom"),
    MOVES.map(({ keys, sign, label, move }) =>
      h(
        "button.quiet",
        {
          type: "button",
          "aria-label": label,
          title: `${label} (${keys[0]})`,
          onclick: () => move(zoom),
        },
        sign,
      ),
    ),
  );

/**
 * The handlers for a plot's element: keys, a double click, the wheel with Ctrl, and fingers.
 * `shareAt(clientX)` is how far along the x axis a point of the screen lies.
 */
export function zoomGestures(zoom, shareAt) {
  const fingers = new Map();
  const lift = (event) => fingers.delete(event.pointerId);
  return {
    tabindex: 0,
    class: "zooms",
    ondblclick: () => zoom.reset(),
    onkeydown(event) {
      const found = MOVES.find(({ keys }) => keys.includes(event.key));
      if (!found || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      found.move(zoom);
    },
    onwheel(event) {
      if (!event.ctrlKey) return;
      event.preventDefault();
      const factor = Math.exp(Math.max(-30, Math.min(event.deltaY, 30)) / 100);
      zoom.scale(factor, zoom.min + shareAt(event.clientX) * zoom.span);
    },
    onpointerdown(event) {
      if (event.pointerType === "touch") fingers.set(event.pointerId, shareAt(event.clientX));
    },
    onpointerup: lift,
    onpointercancel: lift,
    // Each finger keeps the value that is under it, so one pans and two zoom.
    onpointermove({ pointerId, clientX }) {
      if (!fingers.has(pointerId)) return;
      const [from, to] = [fingers.get(pointerId), shareAt(clientX)];
      const other = [...fingers].find(([id]) => id !== pointerId)?.[1];
      const span = zoom.span * (other === undefined ? 1 : Math.abs((from - other) / (to - other)));
      const min = zoom.min + from * zoom.span - to * span;
      fingers.set(pointerId, to);
      if (Number.isFinite(span)) zoom.show(min, min + span);
    },
  };
}
