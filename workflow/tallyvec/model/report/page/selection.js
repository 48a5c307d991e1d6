// The selection is what the reader has chosen. It is kept in the URL's fragment, so that a link brings it back.
const selection = {
  text: "", // the word's spelling, or a search that failed
  word: null,
  pair: null, // two slices, once they are chosen
  section: null, // "map" or "slices": where the reader last did something, and so where a link leads
  view: null, // the map's centre and zoom; without one, the map frames the word
  cluster: null, // the one that is singled out on the map
};
const OWN_STEP = "selection"; // marks the steps of the history that the page made
const SEARCH_ENDS_AFTER = 1500; // milliseconds without a key
const ADDRESS_PAUSE = 200; // milliseconds; browsers limit how often a page may write its address
const VIEW_DECIMALS = 5; // finer than a pixel at the highest zoom
const COPIED_MILLISECONDS = 6000;
const LINK_ICON = "M9 12h6M10 7H7a5 5 0 0 0 0 10h3M14 7h3a5 5 0 0 1 0 10h-3";
const listeners = [];
let addressTimer = null; // while the address lags behind the selection
let lastKeyTime = null; // of the last key of a search, until something else is selected

// A listener is told the cause: "typing", "choice" (a word in a list, or Enter), "dot" (on the map),
// "undo" (of a double click's first click), "menu" or "address".
const onSelection = (listener) => listeners.push(listener);
const sectionOf = (element) => (element.closest("#slices") ? "slices" : "map");
const explorerTop = () => byId("explorer").getBoundingClientRect().top;

function select(change, cause) {
  const isSameSearch = cause === "typing" && continuesSearch(change.text);
  lastKeyTime = cause === "typing" ? performance.now() : null;
  if (addressTimer && cause !== "address") writeAddress(true); // Back returns to the view that the reader left
  Object.assign(selection, "word" in change ? { view: null } : {}, change);
  if (cause !== "address") writeAddress(isSameSearch || cause === "undo");
  const top = explorerTop();
  for (const listener of listeners) listener(cause);
  if (selection.section !== "map" || cause === "address") return;
  scrollBy(0, explorerTop() - top); // the comparison above it may have changed its height
  if (["typing", "choice"].includes(cause)) revealExplorer();
}

// Changes how the map is shown. That adds no step to the history.
function adjustMap(change) {
  Object.assign(selection, change, { section: "map" });
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => writeAddress(true), ADDRESS_PAUSE);
}

function continuesSearch(text) {
  return lastKeyTime !== null && (text.startsWith(selection.text) || performance.now() - lastKeyTime < SEARCH_ENDS_AFTER);
}

const selectWord = (word, cause, section) => select({ word, text: lexicon.words[word] ?? "", section }, cause);

function searchFor(text) {
  const word = findWord(text);
  return { word, text: lexicon.words[word] ?? text.trim() };
}

function fragmentOf({ text, pair, section, view, cluster }) {
  const fields = new URLSearchParams(text ? { word: text } : {});
  pair?.forEach((slice, side) => fields.set("ab"[side], data.slices.names[slice]));
  if (section === "slices" || (section && !text)) fields.set("in", section); // a word alone leads to the map
  if (view) fields.set("view", [...view.centre, view.zoom].map((figure) => Number(figure.toFixed(VIEW_DECIMALS))).join("_"));
  if (cluster !== null) fields.set("cluster", cluster);
  return `#${fields}`;
}

// Back returns to the word before, not to each key of a search.
function writeAddress(isSameStep) {
  clearTimeout(addressTimer);
  addressTimer = null;
  const fragment = fragmentOf(selection);
  if (fragment === (location.hash || "#")) return;
  try {
    history[isSameStep ? "replaceState" : "pushState"](OWN_STEP, "", fragment);
  } catch {
    // A sandboxed frame, as in a notebook, has no address to write.
  }
}

// A field that does not fit this report is ignored, since a link may be cut short or older than the file.
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const pair = ["a", "b"].map((side) => data.slices?.names.indexOf(fields.get(side)));
  const isPair = pair[0] !== pair[1] && pair.every((slice) => data.slices.compared.includes(slice));
  const [x, y, zoom] = (fields.get("view") ?? "").split("_").map(parseFloat);
  const cluster = parseInt(fields.get("cluster"));
  const isOnMap = fields.has("word") || fields.get("in") === "map";
  select({
    ...searchFor(fields.get("word") ?? ""),
    pair: isPair ? pair : null,
    section: data.slices && fields.get("in") === "slices" ? "slices" : isOnMap ? "map" : null,
    view: [x, y, zoom].every(Number.isFinite) ? { centre: [x, y], zoom } : null,
    cluster: cluster in data.map.clusters ? cluster : null,
  }, "address");
}

function openAddress() {
  readAddress();
  if (history.state === OWN_STEP) return; // the browser puts the scroll back
  if (selection.section === "map") byId("explorer").scrollIntoView();
  if (selection.section !== "slices") return;
  byId("comparison").scrollIntoView();
  if (selection.text) revealSliceWord(); // on a phone it lies below the tables
}

// The link leads to the section that holds the button.
function addLinkButton(controls) {
  const button = add(controls, "button", "", { class: "copy-link", "aria-label": "Copy link", title: "Copy a link to this view" });
  add(add(button, "svg", "", { viewBox: "0 0 24 24" }), "path", "", { d: LINK_ICON });
  add(button, "span", "Copy link");
  const status = add(controls, "div", "", { class: "link-status", role: "status" });
  let timer = 0;
  button.onclick = async () => {
    const link = location.href.split("#")[0] + fragmentOf({ ...selection, section: sectionOf(button) });
    clearTimeout(timer);
    try {
      await navigator.clipboard.writeText(link);
      status.textContent = location.protocol !== "file:" ? "Copied."
        : "Copied. The link names a file on this computer. With another copy of the file, add the part from # to its address.";
      timer = setTimeout(() => status.replaceChildren(), COPIED_MILLISECONDS);
    } catch {
      status.textContent = "This browser keeps the page from copying. Copy the link from here:";
      const field = add(status, "input", "", { value: link, readonly: "", "aria-label": "Link" });
      field.focus();
      field.select();
      field.onblur = () => setTimeout(() => status.replaceChildren());
    }
  };
}
