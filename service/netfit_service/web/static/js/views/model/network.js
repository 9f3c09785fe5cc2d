// A block diagram of the network: skipping paths run above the layers, and feedback below.

import { fill, svg } from "../../ui/dom.js";
import { field, select } from "../../ui/fields.js";
import { count, runs } from "../../ui/format.js";
import { card, scrolling } from "../../ui/parts.js";

const [WIDTH, HEIGHT, GAP, LANE, MARGIN] = [132, 92, 92, 26, 18];
const CURVES = {
  linear: "M-14 9L14 -9",
  tanh: "M-16 9C4 9 -4 -9 16 -9",
  sigmoid: "M-16 9C4 9 -4 -9 16 -9",
  relu: "M-16 9H0L14 -9",
  sin: "M-16 0Q-8 18 0 0T16 0",
  silu: "M-16 7C0 9 2 14 14 -9",
};

export function networkCard({
  members,
  inputs,
  targets,
  classes,
  min_history: minHistory,
  dynamic,
}) {
  const shapes = [
    ...Map.groupBy(members, ({ layers, connections }) =>
      JSON.stringify([layers, connections]),
    ).values(),
  ];
  const place = scrolling("Diagram");
  const draw = (shape) => fill(place, diagram(shapes[shape][0], inputs, targets));
  const choices = shapes.map((same, i) => [
    i,
    `${count(same.length, "network")} of ${count(same[0].weights, "weight")}`,
  ]);
  const about = [
    members.length > 1 && `The model combines the outputs of ${members.length} networks.`,
    classes && "A softmax turns the output layer into the classes’ probabilities.",
    dynamic && `Delays are in steps. A prediction needs ${count(minHistory, "step")} of history.`,
  ];
  draw(0);
  const actions =
    shapes.length > 1 &&
    field("Show", select(choices, 0, { onchange: (event) => draw(event.target.value) }));
  return card("Network", { about: about.filter(Boolean).join(" "), actions }, place);
}

function diagram({ layers, connections, network }, inputs, targets) {
  // Box 0 is the input, the layers follow, and the last box is the targets.
  const links = connections
    .filter(({ source }) => source !== "input" || inputs.length)
    .map(({ source, target, delays }) => ({
      from: source === "input" ? 0 : source + 1,
      to: target + 1,
      delays,
    }))
    .concat({ from: layers.length, to: layers.length + 1, delays: [0] })
    .sort((a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from));
  const above = links.filter(({ from, to }) => to > from + 1);
  const below = links.filter(({ from, to }) => to <= from);
  const first = inputs.length ? 0 : 1;
  const left = (box) => 1 + (box - first) * (WIDTH + GAP);
  const top = MARGIN + LANE * above.length;
  const [width, height] = [
    left(layers.length + 1) + WIDTH + 1,
    top + HEIGHT + LANE * below.length + MARGIN,
  ];

  function straight({ from, to, delays }) {
    const [x, y] = [left(to), top + HEIGHT / 2];
    return arrow(`M${left(from) + WIDTH} ${y}H${x - 2}`, [x - 1, y, 0], delays, [
      x - GAP / 2,
      y - 9,
    ]);
  }

  function detour(lanes, direction) {
    const edge = direction < 0 ? top : top + HEIGHT;
    // Ports are ordered so that paths which share a box do not cross.
    const ends = lanes
      .flatMap((link, lane) => {
        const order = link.to === link.from ? 2 : Math.sign(link.to - link.from) / (lane + 1);
        return [
          { link, box: link.from, end: "from", order },
          { link, box: link.to, end: "to", order: link.to === link.from ? 1.5 : -order },
        ];
      })
      .sort((a, b) => a.order - b.order);
    function port(link, end) {
      const shared = ends.filter(({ box }) => box === link[end]);
      return (
        left(link[end]) +
        (WIDTH * (shared.findIndex((one) => one.link === link && one.end === end) + 0.5)) /
          shared.length
      );
    }
    return lanes.map((link, lane) => {
      const [start, stop, y] = [
        port(link, "from"),
        port(link, "to"),
        edge + direction * LANE * (lane + 1),
      ];
      const label = [(start + stop) / 2, y + (link.from === link.to ? 15 : 4)];
      return arrow(
        `M${start} ${edge}V${y}H${stop}V${edge + 2 * direction}`,
        [stop, edge + direction, -90 * direction],
        link.delays,
        label,
      );
    });
  }

  const titles = layers.map((_, i) => {
    if (i === layers.length - 1) return "Output layer";
    if (network?.type === "state_space" && i === layers.length - 2) return "Next state";
    return layers.length > (network?.type === "state_space" ? 3 : 2)
      ? `Hidden layer ${i + 1}`
      : "Hidden layer";
  });
  const at = (box) => ({ transform: `translate(${left(box)} ${top})` });
  const description = layers
    .map(({ size, activation }, i) => `${titles[i]}: ${size} ${activation}`)
    .join("; ");
  const style = { width: `clamp(${0.75 * width}px, 100%, ${width}px)` };
  return svg(
    "svg.diagram",
    { viewBox: `0 0 ${width} ${height}`, style, role: "img", "aria-label": description },
    inputs.length > 0 && svg("g", at(0), columnsBox("Input", inputs)),
    layers.map((layer, i) => svg("g.layer", at(i + 1), layerBox(titles[i], layer))),
    svg("g", at(layers.length + 1), columnsBox("Target", targets)),
    links.filter(({ from, to }) => to === from + 1).map(straight),
    detour(above, -1),
    svg("g.feedback", detour(below, 1)),
  );
}

function arrow(d, [x, y, angle], delays, label) {
  const [labelX, labelY] = label;
  const text = runs(delays);
  return [
    svg("path", { d }),
    svg("path.head", { d: "M-1 0l-7 -3.5v7z", transform: `translate(${x} ${y}) rotate(${angle})` }),
    text !== "0" &&
      svg(
        "text.delays",
        { x: labelX, y: labelY },
        `delay ${shortened(text, 14)}`,
        svg("title", text),
      ),
  ];
}

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const outline = () => svg("rect", { width: WIDTH, height: HEIGHT, rx: 9 });
const line = (selector, y, text) => svg(selector, { x: WIDTH / 2, y }, text);

function layerBox(title, { size, activation }) {
  const curve = svg("path", {
    d: CURVES[activation] ?? "",
    transform: `translate(${WIDTH / 2} 47)`,
  });
  return [
    outline(),
    line("text.name", 23, title),
    curve,
    line("text", 79, `${size} × ${activation}`),
  ];
}

function columnsBox(noun, columns) {
  const names = columns.map(({ name }) => name);
  const shown = names.length > 3 ? [...names.slice(0, 2), `and ${names.length - 2} more`] : names;
  const top = 50 - 8.5 * shown.length;
  return [
    svg("title", names.join(", ")),
    outline(),
    line("text.name", top, names.length > 1 ? `${noun}s` : noun),
    shown.map((name, i) => line("text", top + 17 * (i + 1), shortened(name, 16))),
  ];
}
