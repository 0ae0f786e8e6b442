// The lineage and the progress chart. D3 gives the scales, axes, shapes and zoom. The marks go on
// a canvas, since ten thousand SVG elements would make zooming stutter.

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
    new ResizeObserver(([{ target }]) => {
      const isNew = target.clientWidth !== this.width || target.clientHeight !== this.height;
      if (this.view && isNew) this.draw(this.view);
    }).observe(this.box.node());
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
      .style("left", `${Math.min(event.clientX + 14, innerWidth - 160)}px`)
      .style("top", `${event.clientY + 14}px`)
      .text(
        attempt &&
          [`${attempt.id}: ${outcomeOf(attempt)}`, attempt.title].filter(Boolean).join(" · "),
      );
  }

  draw(view) {
    this.view = view;
    ({ clientWidth: this.width, clientHeight: this.height } = this.box.node());
    if (!this.width) return;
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
    const chosen = this.x && view.chosen?.arrival <= view.time && this.place(view.chosen);
    this.ring.attr("display", chosen ? null : "none");
    if (chosen) this.ring.attr("cx", chosen[0]).attr("cy", chosen[1]);
  }

  /** Lines from these attempts to their parents. */
  connect(attempts, stroke, width) {
    const line = d3.line().context(this.context);
    this.context.strokeStyle = theme[stroke];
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
    this.zoom.on("zoom", () => this.view && this.draw(this.view));
    this.zoom.on("end", ({ transform: { k, x, y } }) => k === 1 && (x || y) && this.fit());
    this.box.call(this.zoom);
  }

  fit() {
    this.zoom.transform(this.box, d3.zoomIdentity);
  }

  /** While the reader is zoomed in, nothing that is drawn moves, however the run grows. */
  arrange({ attempts }, isZoomed) {
    const extents = () => [
      d3.extent(attempts, (attempt) => attempt.depth),
      d3.extent(this.heights.values()),
    ];
    if (isZoomed && this.heights) {
      for (const attempt of attempts.slice(this.heights.size)) this.seat(attempt, attempts);
    } else if (this.arranged !== attempts) {
      this.heights = new Map(attempts.map(({ id, height }) => [id, height]));
      [this.arranged, this.domains] = [attempts, extents()];
    }
    return extents();
  }

  /** Gives a newcomer the free place in its generation that is nearest to its parent. */
  seat({ id, parents, depth, isTuned }, attempts) {
    if (isTuned) return void this.heights.set(id, this.heights.get(parents[0]));
    const peers = attempts.filter((peer) => peer.depth === depth && !peer.isTuned);
    const taken = peers.map((peer) => this.heights.get(peer.id));
    const gap = 1 / Math.sqrt(peers.length);
    let height = this.heights.get(parents[0]) ?? 0;
    for (let turn = 1; taken.some((other) => Math.abs(other - height) < gap / 2); turn++)
      height += (turn % 2 ? turn : -turn) * gap;
    this.heights.set(id, height);
  }

  layOut(run) {
    const { attempts } = run;
    const transform = d3.zoomTransform(this.box.node());
    const [generations, heights] = this.arrange(run, transform.k > 1);
    const x = d3.scaleLinear(this.domains[0], [20, this.width - 20]);
    const y = d3.scaleLinear(this.domains[1], [this.height - 38, 18]);
    this.zoom.translateExtent([
      [0, Math.min(0, y(heights[1]) - 18)],
      [Math.max(this.width, x(generations[1]) + 20), Math.max(this.height, y(heights[0]) + 38)],
    ]);
    [this.x, this.y] = [transform.rescaleX(x), transform.rescaleY(y)];
    this.area = Math.max(
      5,
      Math.min(90, (this.width * this.height * transform.k) / 25 / attempts.length),
    );
    this.caption
      .attr("x", this.width - 4)
      .attr("y", this.height - 25)
      .attr("text-anchor", "end")
      .text(run.depthLabel);
  }

  place(attempt) {
    return [this.x(attempt.depth), this.y(this.heights.get(attempt.id))];
  }

  drawBehind(arrived) {
    this.connect(arrived, "edge", 1 / devicePixelRatio);
  }

  /** A design and its tuned copies share a place, where the best of them is drawn once it exists. */
  drawMarks(arrived, view) {
    const taken = new Set(arrived.filter((a) => a.isTuned && !a.isCopy).map((a) => `${this.place(a)}`));
    const isDrawn = (a) => !a.isCopy || !(a.isTuned || taken.has(`${this.place(a)}`));
    super.drawMarks(arrived.filter(isDrawn), view);
  }

  /** Pans to an attempt that is out of sight. */
  reveal(attempt) {
    if (!this.heights?.has(attempt.id) || !this.width) return;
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
    const ticks = d3.axisLeft(this.y).ticks(this.height / 28, formatTick);
    if (!axis.log) ticks.tickFormat(formatTick);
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
    this.context.strokeStyle = theme[BLUE];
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
    const ticks = d3
      .axisLeft(this.y)
      .ticks(this.height / 60)
      .tickFormat(formatTick);
    this.left.call(ticks.tickSize(0).tickPadding(6));
  }

  ticked(axis) {
    return axis.ticks(this.width / 90).tickFormat(formatTick);
  }

  place({ point }) {
    return point ? [this.x(point[this.across]), this.y(point[this.up])] : null;
  }

  drawBehind(arrived, { run }) {
    for (const attempt of arrived.filter(({ id }) => run.front.has(id)))
      stamp(this.context, ON_FRONT, this.area, ...this.place(attempt), null);
  }
}
