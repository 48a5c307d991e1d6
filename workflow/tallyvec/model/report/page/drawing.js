// This paints the map. Clusters differ in shape as well as in colour, and the colours are Okabe and Ito's.
const CLUSTER_STYLES = [
  { colour: "#0072b2", shape: "M-1 0A1 1 0 0 0 1 0A1 1 0 0 0 -1 0" }, // circle
  { colour: "#e69f00", shape: "M-.9 -.9H.9V.9H-.9Z" }, // square
  { colour: "#009e73", shape: "M0 -1.3L1.2 .9H-1.2Z" }, // triangle
  { colour: "#cc79a7", shape: "M0 -1.3L1.3 0L0 1.3L-1.3 0Z" }, // diamond
  { colour: "#56b4e9", shape: "M0 1.3L1.2 -.9H-1.2Z" }, // triangle, point down
  { colour: "#d55e00", shape: "M-.4 -1.3H.4V-.4H1.3V.4H.4V1.3H-.4V.4H-1.3V-.4H-.4Z" }, // cross
  { colour: "#555555", shape: "M-1.1 -1.1H1.1L.3 0L1.1 1.1H-1.1L-.3 0Z" }, // hourglass
].map((style) => ({ ...style, path: new Path2D(style.shape) }));
const INK = "#111827";
const LONGEST_LABEL = 24; // characters
const DOT_RADII = { least: 1.6, most: 4, marked: 5 };
const PIXELS_A_RADIUS = 170; // of the map's half-height: dots grow as it does
const FAINT = 0.12; // the opacity of clusters that are not singled out
const CROWDED_BELOW = 1500; // square pixels a dot
const REACH = 14; // pixels from a dot within which a click takes it

const clusterOf = new Map(data.map.clusters.flatMap((spots, cluster) => spots.map((spot) => [spot, cluster])));

class Drawing {
  constructor(canvas) {
    this.pen = canvas.getContext("2d");
    this.camera = new Camera(canvas, () => this.draw());
    this.texts = data.map.words.map((word) => shortened(lexicon.words[word], LONGEST_LABEL));
    this.pen.font = `12px ${FONT}`;
    this.widths = this.texts.map((text) => this.pen.measureText(text).width);
    this.own = undefined; // the selected word's spot
    this.near = []; // the spots of the words near it
  }

  get marked() {
    return this.own === undefined ? this.near : [this.own, ...this.near];
  }

  draw() {
    const { pen, camera, marked } = this;
    const size = camera.size;
    [pen.canvas.width, pen.canvas.height] = size.map((pixels) => Math.round(pixels * devicePixelRatio));
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.pixels = camera.pixelsOf(data.map.points);
    const isInView = (spot) => isWithin(this.pixels[spot], size);
    const ordinary = [...this.pixels.keys()].filter((spot) => isInView(spot) && !marked.includes(spot));
    const isFaint = (spot) => selection.cluster !== null && clusterOf.get(spot) !== selection.cluster;

    const radius = clamp(Math.min(...camera.scale) / PIXELS_A_RADIUS + 1, DOT_RADII.least, DOT_RADII.most);
    for (const spot of ordinary) this.drawDot(spot, radius, isFaint(spot) ? FAINT : 0.8);
    if (this.own !== undefined) for (const spot of this.near) this.drawLine(this.pixels[this.own], this.pixels[spot], "#9ca3af");
    this.drawLabels(marked.filter(isInView), ordinary.filter((spot) => !isFaint(spot)));
    for (const spot of marked.toReversed()) this.drawDot(spot, DOT_RADII.marked, 1, true);
  }

  // The marked words get their labels first, and then the more frequent.
  drawLabels(marked, ordinary) {
    const labels = (this.labels = new Labels(this.camera.size));
    for (const spot of marked) labels.reserveDot(this.pixels[spot]);
    for (const spot of marked) {
      const isOwn = spot === this.own;
      this.pen.font = `bold ${isOwn ? 15 : 13}px ${FONT}`;
      const [x, y] = this.pixels[spot];
      const box = labels.placeMarked(spot, [x, y], this.pen.measureText(this.texts[spot]).width + LABEL_GAP);
      if (!box) continue;
      if (box.line) this.drawLine([x, y], [clamp(x, box.left, box.right), clamp(y, box.top, box.bottom)], INK);
      this.drawText(spot, box, isOwn ? "#fff" : INK, isOwn ? INK : "#fef3c7");
    }
    this.pen.font = `12px ${FONT}`;
    const [width, height] = this.camera.size;
    const isCrowded = ordinary.length * CROWDED_BELOW > width * height;
    if (!isCrowded) for (const spot of ordinary) labels.reserveDot(this.pixels[spot]);
    for (const spot of ordinary) {
      const label = [spot, this.pixels[spot], this.widths[spot]];
      const box = isCrowded ? labels.placeInCrowd(...label) : labels.placeOrdinary(...label);
      if (box) this.drawText(spot, box, "#374151");
    }
  }

  // Draws a label on a coloured background, or else with a halo against the dots behind it.
  drawText(spot, box, colour, background) {
    const { pen } = this;
    const place = [this.texts[spot], Math.round((box.left + box.right) / 2), Math.round((box.top + box.bottom) / 2)];
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 4, strokeStyle: "#fff" });
    if (background) {
      pen.fillStyle = background;
      pen.fillRect(box.left, box.top, box.right - box.left, box.bottom - box.top);
    } else {
      pen.strokeText(...place);
    }
    pen.fillStyle = colour;
    pen.fillText(...place);
  }

  drawDot(spot, radius, opacity, isOutlined = false) {
    const { pen } = this;
    const { colour, path } = CLUSTER_STYLES[clusterOf.get(spot)];
    pen.save();
    pen.translate(...this.pixels[spot]);
    pen.scale(radius, radius);
    Object.assign(pen, { fillStyle: colour, globalAlpha: opacity, strokeStyle: INK, lineWidth: 1 / radius });
    pen.fill(path);
    if (isOutlined) pen.stroke(path);
    pen.restore();
  }

  drawLine(from, to, colour) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colour, lineWidth: 1 });
    pen.beginPath();
    pen.moveTo(...from);
    pen.lineTo(...to);
    pen.stroke();
  }

  wordAt([x, y]) {
    const distances = this.pixels.map((pixel) => Math.hypot(pixel[0] - x, pixel[1] - y));
    const least = Math.min(...distances);
    const spot = this.labels.spotAt([x, y]) ?? (least < REACH ? distances.indexOf(least) : undefined);
    return data.map.words[spot] ?? null;
  }
}
