// The lineage and the progress chart. D3 gives the scales, axes, shapes and zoom. The marks go on
// a canvas, since ten thousand SVG elements would make zooming stutter.

const [INK, BLUE, VERMILION, GREY] = ["#1a1a1a", "#0072b2", "#d55e00", "#707070"];
const GREEN = "#009e73";
const colour = (shade) => d3.interpolateViridis(0.96 * (1 - shade));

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
const GIVEN = { shape: d3.symbolSquare, size: (area) => area * 1.5 + 170, stroke: GREEN, width: 1.5 };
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
    context.strokeStyle = mark.stroke;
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

/** Subclasses give `layOut`, `place` (null for an attempt that has none) and `drawBehind`. */
class Chart {
  shown = [];

  constructor(selector, onChoose) {
    this.box = d3.select(selector);
    this.canvas = this.box.append("canvas").node();
    this.context = this.canvas.getContext("2d");
    this.svg = this.box.append("svg");
    this.bottom = this.svg.append("g");
    this.caption = this.svg.append("text");
    this.ring = this.svg.append("circle").attr("class", "ring").attr("r", 13);
    this.box
      .on("click", (event) => this.near(event) && onChoose(this.near(event)))
      .on("pointermove", (event) => this.hover(event, this.near(event)))
      .on("pointerleave", (event) => this.hover(event));
    new ResizeObserver(() => this.view && this.draw(this.view)).observe(this.box.node());
  }

  near(event) {
    const [x, y] = d3.pointer(event, this.canvas);
    const distance = (point) => Math.hypot(point.x - x, point.y - y);
    // The winner and the stones lie on top of the crowd, and so take the clicks on them.
    const prominent = (point) =>
      ["winner", "stepping stone"].includes(point.kind) && distance(point) < 6;
    const nearest =
      d3.least(this.shown.filter(prominent), distance) ?? d3.least(this.shown, distance);
    return nearest && distance(nearest) < 14 ? nearest.attempt : undefined;
  }

  hover(event, attempt) {
    this.box.style("cursor", attempt ? "pointer" : null);
    d3.select("#tooltip")
      .property("hidden", !attempt)
      .style("left", `${event.clientX + 14}px`)
      .style("top", `${event.clientY + 14}px`)
      .text(
        attempt &&
          [`${attempt.id}: ${outcomeOf(attempt)}`, attempt.title].filter(Boolean).join(" · "),
      );
  }

  draw(view) {
    this.view = view;
    ({ clientWidth: this.width, clientHeight: this.height } = this.box.node());
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.rect(0, 0, this.width, this.height - 21);
    this.context.clip();
    this.layOut(view.run);
    const axis = this.ticked(d3.axisBottom(this.x).tickSizeOuter(0));
    this.bottom.attr("transform", `translate(0,${this.height - 20})`).call(axis);

    const arrived = view.run.attempts.slice(0, view.time + 1);
    this.drawBehind(arrived, view);
    const family = arrived.filter((attempt) => view.run.family.has(attempt.id));
    if (this.pathWidth) this.connect(family, VERMILION, this.pathWidth);
    this.drawMarks(arrived, view);
    this.moveRing();
  }

  ticked(axis) {
    const ticks = this.x.ticks(this.width / 90);
    return axis
      .tickValues(ticks.filter((tick) => Number.isInteger(tick) && tick >= 0))
      .tickFormat(d3.format(",d"));
  }

  moveRing() {
    const { view } = this;
    const chosen = view && view.chosen.arrival <= view.time && this.place(view.chosen);
    this.ring.attr("display", chosen ? null : "none");
    if (chosen) this.ring.attr("cx", chosen[0]).attr("cy", chosen[1]);
  }

  /** Lines from these attempts to their parents. */
  connect(attempts, stroke, width) {
    const line = d3.line().context(this.context);
    this.context.strokeStyle = stroke;
    this.context.lineWidth = width;
    for (const attempt of attempts) {
      for (const parent of attempt.parents) {
        const ends = [this.place(this.view.run.byId.get(parent)), this.place(attempt)];
        if (ends.includes(null) || ends[1][0] < 0 || ends[0][0] > this.width) continue;
        this.context.beginPath();
        line(ends);
        this.context.stroke();
      }
    }
  }

  drawMarks(arrived, view) {
    this.shown = [];
    for (const attempt of arrived) {
      const [x, y] = this.place(attempt) ?? [];
      if (x > -9 && x < this.width + 9 && y > -9 && y < this.height) {
        this.shown.push({ attempt, x, y, kind: kindOf(attempt, view) });
      }
    }
    const layers = d3.group(this.shown, (point) => point.kind);
    for (const [kind, mark] of Object.entries(MARKS)) {
      for (const { attempt, x, y } of layers.get(kind) ?? []) {
        const matches = view.matches?.has(attempt.id);
        this.context.globalAlpha = view.matches && !matches ? 0.12 : 1;
        stamp(this.context, mark, matches ? this.area + 20 : this.area, x, y, attempt.colour);
        if (attempt.origin) stamp(this.context, GIVEN, this.area, x, y, null);
      }
    }
  }
}

class TreeChart extends Chart {
  pathWidth = 2.5;

  constructor(selector, onChoose) {
    super(selector, onChoose);
    this.zoom = d3.zoom().scaleExtent([1, 2000]).clickDistance(4);
    this.box.call(this.zoom.on("zoom", () => this.view && this.draw(this.view)));
  }

  layOut({ attempts }) {
    const transform = d3.zoomTransform(this.box.node());
    const generations = d3.extent(attempts, (attempt) => attempt.generation);
    const heights = d3.extent(attempts, (attempt) => attempt.height);
    this.zoom.translateExtent([
      [0, 0],
      [this.width, this.height],
    ]);
    this.x = transform.rescaleX(d3.scaleLinear(generations, [20, this.width - 20]));
    this.y = transform.rescaleY(d3.scaleLinear(heights, [this.height - 38, 18]));
    this.area = Math.max(
      5,
      Math.min(90, (this.width * this.height * transform.k) / 25 / attempts.length),
    );
    this.caption
      .attr("x", this.width - 4)
      .attr("y", this.height - 25)
      .attr("text-anchor", "end")
      .text("generation");
  }

  place(attempt) {
    return [this.x(attempt.generation), this.y(attempt.height)];
  }

  drawBehind(arrived) {
    this.connect(arrived, "#cdd0d5", 1 / devicePixelRatio);
  }

  /** Pans to an attempt that is out of sight. */
  reveal(attempt) {
    const [x, y] = this.place(attempt);
    if (x < 0 || x > this.width || y < 0 || y > this.height - 20) {
      this.zoom.translateTo(this.box, ...d3.zoomTransform(this.box.node()).invert([x, y]));
    }
  }
}

class ProgressChart extends Chart {
  pathWidth = 1;
  left = this.svg.append("g").attr("transform", "translate(56,0)");

  layOut({ attempts, axis, label }) {
    this.x = d3.scaleLinear([0, attempts.length - 1], [66, this.width - 24]);
    this.y = (axis.log ? d3.scaleLog : d3.scaleLinear)(
      [axis.low, axis.high],
      [this.height - 32, 20],
    ).clamp(true);
    this.area = Math.max(3, Math.min(30, (this.width * this.height) / 40 / attempts.length));
    const ticks = d3.axisLeft(this.y).ticks(this.height / 25, "~g");
    this.left.call(ticks.tickSize(0).tickPadding(6));
    this.caption.attr("x", 62).attr("y", 10).text(`${label} by attempt`);
  }

  place(attempt) {
    return attempt.scoreStage === this.view.run.axis.stage
      ? [this.x(attempt.arrival), this.y(attempt.score)]
      : null;
  }

  drawBehind(arrived, { run, time }) {
    const steps = arrived
      .filter((a) => run.records.has(a.id))
      .map((a) => this.place(a))
      .filter(Boolean);
    if (!steps.length) return;
    this.context.beginPath();
    d3.line().curve(d3.curveStepAfter).context(this.context)([
      ...steps,
      [this.x(time), steps.at(-1)[1]],
    ]);
    this.context.strokeStyle = BLUE;
    this.context.lineWidth = 3;
    this.context.stroke();
  }
}

class FrontChart extends Chart {
  left = this.svg.append("g").attr("transform", "translate(56,0)");
  menus = d3.selectAll("#front-y, #front-x").on("change", () => this.draw(this.view));

  layOut({ attempts, objectives }) {
    this.menus.each((_, place, menus) =>
      d3
        .select(menus[place])
        .selectAll("option")
        .data(objectives)
        .join((fresh) => fresh.append("option").property("selected", (_, n) => n === 1 - place))
        .text((name) => name),
    );
    [this.up, this.across] = this.menus.nodes().map((menu) => menu.selectedIndex);
    const extent = (axis) => d3.extent(attempts, (attempt) => attempt.point?.[axis]);
    this.x = d3.scaleLinear(extent(this.across), [72, this.width - 24]);
    this.y = d3.scaleLinear(extent(this.up), [this.height - 36, 14]);
    this.area = Math.max(3, Math.min(30, (this.width * this.height) / 40 / attempts.length));
    const ticks = d3.axisLeft(this.y).ticks(this.height / 35, "~g");
    this.left.call(ticks.tickSize(0).tickPadding(6));
  }

  ticked(axis) {
    return axis.ticks(this.width / 90, "~g");
  }

  place({ point }) {
    return point ? [this.x(point[this.across]), this.y(point[this.up])] : null;
  }

  drawBehind(arrived, { run }) {
    for (const attempt of arrived.filter(({ id }) => run.front.has(id)))
      stamp(this.context, ON_FRONT, this.area, ...this.place(attempt), null);
  }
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
      mark.stroke === GREY ? null : "#cccccc",
    );
  }
  const origins = new Set(attempts.map((attempt) => attempt.origin).filter(Boolean));
  if (origins.size) stamp(entry([...origins].join(" or ")), { ...GIVEN, size: () => 130 }, 35, 9, 9);
  for (const [name, fill] of [
    ["winner's path", VERMILION],
    ["best so far", BLUE],
  ]) {
    const context = entry(name);
    context.fillStyle = fill;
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
