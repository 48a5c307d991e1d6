// The camera knows which part of the map is in view.
// The map runs from -1 to 1 on both axes, and the canvas is measured in CSS pixels.
const MOST_ZOOM = 200;
const MOST_FRAMING_ZOOM = 5; // leaves a word some surroundings
const FEWEST_WORDS_TO_FRAME = 50; // fewer are all legible at once
const MAP_MARGIN = [30, 16]; // pixels around the whole map
const FRAME_SHARE = 0.7; // of the canvas, for the words that are brought into view

const unseenShare = (zoom) => 1 - 1 / zoom ** 2; // of the map's area
const isWithin = (pixel, size) => pixel.every((at, axis) => at >= 0 && at <= size[axis]);

class Camera {
  constructor(canvas, onMove) {
    Object.assign(this, { canvas, onMove, centre: [0, 0], zoom: 1 });
  }

  get view() {
    return { centre: this.centre, zoom: this.zoom };
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get scale() {
    return this.size.map((pixels, axis) => (pixels / 2 - MAP_MARGIN[axis]) * this.zoom);
  }

  pixelsOf(points) {
    const { size, scale, centre } = this;
    return points.map((point) => point.map((at, axis) => size[axis] / 2 + (at - centre[axis]) * scale[axis]));
  }

  moveTo(centre, zoom) {
    this.zoom = clamp(zoom, 1, MOST_ZOOM);
    this.centre = centre.map((at) => clamp(at, -1, 1));
    this.onMove();
  }

  // A move that the reader makes is kept for the link.
  steerTo(centre, zoom) {
    this.moveTo(centre, zoom);
    adjustMap({ view: this.view });
  }

  home() {
    this.steerTo([0, 0], 1);
  }

  panBy(pixels) {
    const scale = this.scale;
    this.steerTo(this.centre.map((at, axis) => at - pixels[axis] / scale[axis]), this.zoom);
  }

  zoomBy(factor, pixel) {
    const { centre, zoom } = this.viewZoomedBy(factor, pixel);
    this.steerTo(centre, zoom);
  }

  // Zooms around `point` and keeps it in view. If it is out of view, or there is none, this zooms around the middle.
  zoomKeeping(factor, point) {
    const pixel = point && this.pixelsOf([point])[0];
    if (!pixel || !isWithin(pixel, this.size)) return this.zoomBy(factor, this.size.map((pixels) => pixels / 2));
    const { centre, zoom } = this.viewZoomedBy(factor, pixel);
    this.steerTo(centre.map((at, axis) => clamp(at, point[axis] - 1 / zoom, point[axis] + 1 / zoom)), zoom);
  }

  // Returns the view after a zoom around `pixel`. The last steps of zooming out also lead back to the middle of the map.
  viewZoomedBy(factor, pixel) {
    const { size, scale } = this;
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const share = 1 - this.zoom / zoom;
    const centre = this.centre.map((at, axis) => at + (share * (pixel[axis] - size[axis] / 2)) / scale[axis]);
    const offsetKept = factor < 1 ? unseenShare(zoom) / (unseenShare(this.zoom) || 1) : 1;
    return { centre: centre.map((at) => at * offsetKept), zoom };
  }

  frame(points) {
    if (!points.length || data.map.points.length < FEWEST_WORDS_TO_FRAME) return this.moveTo([0, 0], 1);
    const ranges = [0, 1].map((axis) => points.map((point) => point[axis])).map((all) => [Math.min(...all), Math.max(...all)]);
    const widest = Math.max(...ranges.map(([low, high]) => high - low));
    this.moveTo(ranges.map(([low, high]) => (low + high) / 2), Math.min(MOST_FRAMING_ZOOM, (2 * FRAME_SHARE) / widest));
  }
}
