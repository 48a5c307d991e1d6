// Mouse, touch and keys move the map. The wheel and a swipe up or down scroll the page.
const ZOOM_STEP = 1.6;
const WHEEL_PIXELS_A_STEP = 50; // a touchpad's pinch sends small turns, and a mouse larger ones than this
const KEY_PIXELS = 60;
const CLICK_SLACK = 6; // pixels that a click may move
const HINT_MILLISECONDS = 1500;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEY = /Mac/.test(navigator.platform) ? "⌘" : "Ctrl";

let hintTimer = 0;
function hint(text) {
  Object.assign(byId("hint"), { textContent: text, hidden: false });
  clearTimeout(hintTimer);
  hintTimer = setTimeout(() => (byId("hint").hidden = true), HINT_MILLISECONDS);
}

function pixelOf(event) {
  const { left, top } = byId("map").getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

const difference = (to, from) => to.map((at, axis) => at - from[axis]);

function connectWheel(canvas, camera) {
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return hint(`Hold ${ZOOM_KEY} and scroll to zoom`);
    event.preventDefault();
    camera.zoomBy(ZOOM_STEP ** clamp(-event.deltaY / WHEEL_PIXELS_A_STEP, -1, 1), pixelOf(event));
  }, { passive: false });
}

// One pointer drags or clicks. The browser cancels it when it takes a swipe for scrolling.
// `onClick` returns a function that undoes the click, which may turn out to be the first half of a double click.
function connectPointer(canvas, camera, onClick) {
  let undoClick = null;
  let last = null; // while it is down
  let hasMoved = false;
  canvas.onpointerdown = (event) => {
    last = event.isPrimary && event.button === 0 ? pixelOf(event) : null;
    hasMoved = false;
    if (last) canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!last) return;
    const step = difference(pixelOf(event), last);
    hasMoved ||= Math.hypot(...step) > CLICK_SLACK;
    if (!hasMoved) return;
    last = pixelOf(event);
    camera.panBy(event.pointerType === "touch" ? [step[0], 0] : step);
  };
  canvas.onpointerup = () => (last = null);
  canvas.onpointercancel = () => {
    if (last) hint("Use two fingers to move and zoom");
    last = null;
  };
  canvas.onclick = (event) => {
    const pixel = pixelOf(event);
    if (!hasMoved && event.detail > 1) {
      undoClick?.();
      camera.zoomBy(ZOOM_STEP, pixel);
    }
    undoClick = hasMoved || event.detail > 1 ? null : onClick(pixel);
  };
}

// This uses touch events, since only they can keep two fingers from scrolling the page.
function connectPinch(canvas, camera) {
  let last = null;
  function follow(event) {
    if (event.targetTouches.length !== 2) return void (last = null);
    if (event.cancelable) event.preventDefault();
    const [one, other] = [...event.targetTouches].map(pixelOf);
    const middle = one.map((at, axis) => (at + other[axis]) / 2);
    const span = Math.max(1, Math.hypot(...difference(one, other)));
    if (last) {
      camera.zoomBy(span / last.span, last.middle);
      camera.panBy(difference(middle, last.middle));
    }
    last = { middle, span };
  }
  for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) canvas.addEventListener(type, follow, { passive: false });
}

function connectKeys(region, camera, selectedPoint) {
  const zoomIn = () => camera.zoomKeeping(ZOOM_STEP, selectedPoint());
  const zoomOut = () => camera.zoomKeeping(1 / ZOOM_STEP, selectedPoint());
  const home = () => camera.home();
  const actions = { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: home };
  for (const [key, direction] of Object.entries(ARROWS)) {
    actions[key] = () => camera.panBy(direction.map((sign) => sign * KEY_PIXELS));
  }
  region.addEventListener("keydown", (event) => {
    const isForBrowser = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input");
    if (isForBrowser || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
  byId("zoom-in").onclick = zoomIn;
  byId("zoom-out").onclick = zoomOut;
  byId("reset").onclick = home;
}
