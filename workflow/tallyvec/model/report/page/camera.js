// The camera knows which part of the map is in view.
// The map runs from -1 to 1 on both axes, and the canvas is measured in CSS pixels.
const MOST_ZOOM = 200;
const MOST_FRAMING_ZOOM = 5; // leaves a word some surroundings
const FEWEST_WORDS_TO_FRAME = 50; // fewer are all legible at once
const MAP_MARGIN = [30, 16]; // pixels around the whole map
const FRAME_SHARE = 0.7; // of the canvas, for the words that are brought into view

const unseenShare = (zoom) => 1 - 1 / zoom ** 2; // of the map's area

class Camera {
  constructor(canvas, onMove) {
    Object.assign(this, { canvas, onMove, centre: [0, 0], zoom: 1 });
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

  home() {
    this.moveTo([0, 0], 1);
  }

  panBy(pixels) {
    const scale = this.scale;
    this.moveTo(this.centre.map((at, axis) => at - pixels[axis] / scale[axis]), this.zoom);
  }

  // Zooms around `pixel`. The last steps of zooming out also lead back to the middle of the map.
  zoomBy(factor, pixel = this.size.map((pixels) => pixels / 2)) {
    const { size, scale } = this;
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const share = 1 - this.zoom / zoom;
    const centre = this.centre.map((at, axis) => at + (share * (pixel[axis] - size[axis] / 2)) / scale[axis]);
    const offsetKept = factor < 1 ? unseenShare(zoom) / (unseenShare(this.zoom) || 1) : 1;
    this.moveTo(centre.map((at) => at * offsetKept), zoom);
  }

  frame(points) {
    if (!points.length || data.map.points.length < FEWEST_WORDS_TO_FRAME) return this.home();
    const ranges = [0, 1].map((axis) => points.map((point) => point[axis])).map((all) => [Math.min(...all), Math.max(...all)]);
    const widest = Math.max(...ranges.map(([low, high]) => high - low));
    this.moveTo(ranges.map(([low, high]) => (low + high) / 2), Math.min(MOST_FRAMING_ZOOM, (2 * FRAME_SHARE) / widest));
  }
}
