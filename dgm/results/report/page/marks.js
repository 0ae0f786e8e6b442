// The marks of the charts, and their legend. A canvas knows no CSS, so it reads the theme's colours.

const DARK = matchMedia("(prefers-color-scheme: dark)");
const [INK, BLUE, VERMILION, GREY, GREEN] = ["ink", "blue", "vermilion", "grey", "green"];
const theme = {};

/** A better score stands out more: darker on a light page, and lighter on a dark one. */
const colour = (shade) =>
  d3.interpolateViridis(DARK.matches ? 0.25 + 0.75 * shade : 0.96 * (1 - shade));

function applyTheme(run) {
  const style = getComputedStyle(document.documentElement);
  for (const name of [INK, BLUE, VERMILION, GREY, GREEN, "edge"])
    theme[name] = style.getPropertyValue(`--${name}`);
  for (const attempt of run.attempts)
    if (attempt.status === "scored") attempt.colour = colour(attempt.shade);
  drawLegend(run);
}

// From the bottom layer to the top. `size` takes the area of a plain mark.
const MARKS = {
  failed: { shape: d3.symbolTimes, size: (area) => area * 0.8, stroke: GREY },
  duplicate: { shape: d3.symbolSquare2, size: (area) => area * 0.7, stroke: GREY },
  evicted: { shape: d3.symbolCircle, size: (area) => area },
  "in the archive": { shape: d3.symbolCircle, size: (area) => area * 1.2 + 30, stroke: INK },
  "stepping stone": {
    shape: d3.symbolDiamond2,
    size: (area) => Math.min(area + 80, area * 5 + 10),
    stroke: VERMILION,
    width: 1.5,
  },
  winner: { shape: d3.symbolStar, size: (area) => area + 170, stroke: VERMILION, width: 1.5 },
};
// Drawn around another mark.
const GIVEN = {
  shape: d3.symbolSquare,
  size: (area) => area * 1.5 + 170,
  stroke: GREEN,
  width: 1.5,
};
const ON_FRONT = { shape: d3.symbolCircle, size: (area) => area + 110, stroke: BLUE, width: 2 };

function stamp(context, mark, area, x, y, fill) {
  context.fillStyle = fill;
  if (!mark.stroke && area < 7) {
    // At this size a square passes for a disc, and it is much quicker to draw.
    context.fillRect(x - 1, y - 1, 2, 2);
    return;
  }
  context.translate(x, y);
  context.beginPath();
  mark.shape.draw(context, mark.size(area));
  context.translate(-x, -y);
  if (fill) context.fill();
  if (mark.stroke) {
    context.strokeStyle = theme[mark.stroke];
    context.lineWidth = mark.width ?? 1;
    context.stroke();
  }
}

function kindOf(attempt, view) {
  if (attempt.status !== "scored") return attempt.status;
  if (attempt.id === view.run.winner) return "winner";
  if (view.run.stones.has(attempt.id)) return "stepping stone";
  return view.members.has(attempt.id) ? "in the archive" : "evicted";
}

function drawLegend({ ticks, attempts }) {
  const legend = d3.select("#legend").text("");
  const entry = (name) => {
    const span = legend.append("span");
    const canvas = span
      .append("canvas")
      .attr("width", 18 * devicePixelRatio)
      .attr("height", 18 * devicePixelRatio);
    span.append("span").text(name);
    const context = canvas.node().getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
  };
  for (const [kind, mark] of Object.entries(MARKS).reverse()) {
    stamp(
      entry(kind),
      { ...mark, size: (area) => Math.min(90, mark.size(area)) },
      35,
      9,
      9,
      mark.stroke === GREY ? null : theme.edge,
    );
  }
  const origins = new Set(attempts.map((attempt) => attempt.origin).filter(Boolean));
  if (origins.size)
    stamp(entry([...origins].join(" or ")), { ...GIVEN, size: () => 130 }, 35, 9, 9);
  for (const [name, fill] of [
    ["winner's path", VERMILION],
    ["best so far", BLUE],
  ]) {
    const context = entry(name);
    context.fillStyle = theme[fill];
    context.fillRect(0, 8, 18, 2.5);
  }
  const scale = legend.append("span");
  scale.append("span").text(`worst ${ticks[0][1]}`);
  scale
    .append("span")
    .attr("class", "ramp")
    .style("background", `linear-gradient(90deg, ${d3.quantize(colour, 9)})`);
  scale.append("span").text(`${ticks.at(-1)[1]} best`);
}
