// The explorer is the map with its legend and its panel. All three follow the selection.
const TYPING_PAUSE = 350; // milliseconds; the map does not chase each word on the way to a longer one
const WORDS_A_CLUSTER_NAME = 3;

const revealExplorer = () => byId("explorer").scrollIntoView({ block: byId("explorer").offsetHeight < innerHeight ? "nearest" : "start" });

function showExplorer() {
  const canvas = byId("map");
  const drawing = new Drawing(canvas);
  const { camera } = drawing;
  const moving = matchMedia("(pointer: coarse)").matches ? "Move and zoom with two fingers." : `Drag to move, and hold ${ZOOM_KEY} and scroll to zoom.`;
  byId("map-note").textContent = `${counted(data.map.words.length, "frequent word")}, laid out by ${data.map.method}: ` +
    `words that lie close are used alike, but long distances mean little. Colours are clusters of the vectors. ${moving}`;

  showLegend(drawing);
  connectSearch(byId("search"));
  connectWheel(canvas, camera);
  connectPointer(canvas, camera, (pixel) => selectDot(drawing.wordAt(pixel), camera.view));
  connectPinch(canvas, camera);
  connectKeys(byId("explorer"), camera, () => data.map.points[drawing.marked[0]]);
  followSelection(drawing);
  new ResizeObserver(() => drawing.draw()).observe(canvas);
}

// Selects a word without moving the map. Returns a function that brings back the word before, if there was one.
function selectDot(word, view) {
  const before = { word: selection.word, text: selection.text };
  select({ word, text: lexicon.words[word] ?? "", section: "map", view }, "dot");
  return before.word === null ? null : () => select({ ...before, view }, "undo");
}

function followSelection(drawing) {
  function frame() {
    if (selection.view) drawing.camera.moveTo(selection.view.centre, selection.view.zoom);
    else drawing.camera.frame(drawing.marked.map((spot) => data.map.points[spot]));
  }
  let pause = 0;
  onSelection((cause) => {
    if (cause === "menu") return;
    keepingFocus(byId("explorer"), byId("selected"), showPanel);
    drawing.own = spotOf.get(selection.word);
    drawing.near = nearWords(selection.word).map((word) => spotOf.get(word)).filter((spot) => spot !== undefined);
    clearTimeout(pause);
    if (cause !== "typing" || selection.word === null) return frame();
    pause = setTimeout(frame, TYPING_PAUSE);
    drawing.draw();
  });
}

function nearWords(word) {
  if (word === null) return [];
  return spotOf.has(word) ? data.map.neighbors[spotOf.get(word)].map(([other]) => other) : landmarksOf(word);
}

function showLegend(drawing) {
  const buttons = data.map.clusters.map((spots, cluster) => {
    const { colour, shape } = CLUSTER_STYLES[cluster];
    const button = add(byId("legend"), "button", "", { "aria-pressed": false, title: `Single out these ${whole(spots.length)} words` });
    add(add(button, "svg", "", { viewBox: "-1.5 -1.5 3 3" }), "path", "", { d: shape, fill: colour });
    add(button, "span", spots.slice(0, WORDS_A_CLUSTER_NAME).map((spot) => drawing.texts[spot]).join(", "));
    button.onclick = () => {
      adjustMap({ cluster: selection.cluster === cluster ? null : cluster });
      showPressed();
      drawing.draw();
    };
    return button;
  });
  const showPressed = () => buttons.forEach((button, cluster) => button.setAttribute("aria-pressed", cluster === selection.cluster));
  onSelection(showPressed);
}
