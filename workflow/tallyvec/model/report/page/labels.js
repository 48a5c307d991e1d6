// This places the labels, so that none covers another label or the dot of a labelled word.
const LABEL_HEIGHT = 16;
const LABEL_GAP = 6; // between a dot's centre and its label
const DOT_CLEARANCE = 4;
const PADDING = [1, 0];
const CROWDED_PADDING = [7, 3]; // so that the clusters' colours show between the labels
const FARTHEST_LINES = 6; // that a marked word's label may be moved up or down

class Labels {
  constructor(size) {
    this.size = size;
    this.placed = [];
    this.taken = [];
  }

  reserveDot([x, y]) {
    this.taken.push({ left: x - DOT_CLEARANCE, right: x + DOT_CLEARANCE, top: y - DOT_CLEARANCE, bottom: y + DOT_CLEARANCE });
  }

  // Places a label beside, above or below its dot, or returns null.
  placeOrdinary(spot, pixel, width) {
    const isOverDot = (box) => box.left < pixel[0] && pixel[0] < box.right;
    const stacked = [-0.8, 0.8].flatMap((line) => this.boxesOnLine(pixel, width, line)).filter(isOverDot);
    return this.place(spot, [...this.boxesOnLine(pixel, width, 0), ...stacked], PADDING);
  }

  // Where dots are too many to avoid, a label may cover those that have no label.
  placeInCrowd(spot, pixel, width) {
    if (this.covers({ left: pixel[0], right: pixel[0], top: pixel[1], bottom: pixel[1] }, [DOT_CLEARANCE, DOT_CLEARANCE])) return null;
    const box = this.place(spot, this.boxesOnLine(pixel, width, 0), CROWDED_PADDING);
    if (box) this.reserveDot(pixel);
    return box;
  }

  // Places a label in the free space nearest to its dot.
  placeMarked(spot, pixel, width) {
    const lines = Array.from({ length: FARTHEST_LINES }, (_, line) => [-line - 1, line + 1]).flat();
    return this.place(spot, [0, ...lines].flatMap((line) => this.boxesOnLine(pixel, width, line)), PADDING);
  }

  spotAt([x, y]) {
    return this.placed.find((box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom)?.spot;
  }

  boxesOnLine([x, y], width, line) {
    const top = y + (line - 0.5) * LABEL_HEIGHT;
    const lefts = [x + LABEL_GAP, x - LABEL_GAP - width, ...(line ? [clamp(x - width / 2, 0, this.size[0] - width)] : [])];
    return lefts.map((left) => ({ left, right: left + width, top, bottom: top + LABEL_HEIGHT, line }));
  }

  place(spot, boxes, padding) {
    const isInside = (box) => box.left >= 0 && box.top >= 0 && box.right <= this.size[0] && box.bottom <= this.size[1];
    const box = boxes.find((each) => isInside(each) && !this.covers(each, padding));
    if (!box) return null;
    this.placed.push({ ...box, spot });
    this.taken.push(box);
    return box;
  }

  covers(box, [across, down]) {
    return this.taken.some((other) => box.left - across < other.right && other.left < box.right + across &&
      box.top - down < other.bottom && other.top < box.bottom + down);
  }
}
