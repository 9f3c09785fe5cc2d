// The visible range of x, which several plots share.

import { h } from "../ui/dom.js";

export class Zoom extends EventTarget {
  /** The range is never narrower than `least`. */
  constructor(first, last, least) {
    super();
    last = last > first ? last : first + 1;
    Object.assign(this, {
      first,
      last,
      least: Math.min(least, last - first),
      min: first,
      max: last,
    });
  }

  /** For ascending values of x. */
  static over(x) {
    return new Zoom(x[0], x.at(-1), (4 * (x.at(-1) - x[0])) / x.length);
  }

  #axisWidth = 0;

  /** Gives every plot the widest y axis among them, so that they line up. */
  widenAxes = (width) => {
    if (width > this.#axisWidth) setTimeout(() => this.dispatchEvent(new Event("widen")));
    return (this.#axisWidth = Math.max(width, this.#axisWidth));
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
    h("small", "Drag to zoom"),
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

/** The handlers for a plot's element: keys, a double click, and a pinch or the wheel with Ctrl. */
export const zoomGestures = (zoom, pointedAt) => ({
  tabindex: 0,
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
    zoom.scale(Math.exp(Math.max(-30, Math.min(event.deltaY, 30)) / 100), pointedAt());
  },
});
