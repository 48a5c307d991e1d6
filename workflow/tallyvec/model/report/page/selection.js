// The selection is what the reader has chosen. It is kept in the URL's fragment, so that a link brings it back.
const selection = {
  text: "", // the word's spelling, or a search that failed
  word: null,
  pair: null, // two slices, once they are chosen
  section: "map", // or "slices": where the last choice was made, and so where a link leads
};
const OWN_STEP = "selection"; // marks the steps of the history that the page made
const SEARCH_ENDS_AFTER = 1500; // milliseconds without a key
const listeners = [];
let lastKeyTime = null; // of the last key of a search, until something else is selected

// A listener is told the cause: "typing", "choice" (a word in a list, or Enter), "dot" (on the map), "menu" or "address".
const onSelection = (listener) => listeners.push(listener);
const sectionOf = (element) => (element.closest("#slices") ? "slices" : "map");

function select(change, cause) {
  const isSameSearch = cause === "typing" && continuesSearch(change.text);
  lastKeyTime = cause === "typing" ? performance.now() : null;
  Object.assign(selection, change);
  if (cause !== "address") writeAddress(isSameSearch);
  for (const listener of listeners) listener(cause);
}

function continuesSearch(text) {
  return lastKeyTime !== null && (text.startsWith(selection.text) || performance.now() - lastKeyTime < SEARCH_ENDS_AFTER);
}

const selectWord = (word, cause, section) => select({ word, text: lexicon.words[word] ?? "", section }, cause);

function searchFor(text) {
  const word = findWord(text);
  return { word, text: lexicon.words[word] ?? text.trim() };
}

// Back returns to the word before, not to each key of a search.
function writeAddress(isSameStep) {
  const fields = new URLSearchParams(selection.text ? { word: selection.text } : {});
  selection.pair?.forEach((slice, side) => fields.set("ab"[side], data.slices.names[slice]));
  if (selection.section === "slices") fields.set("in", "slices");
  if (String(fields) === location.hash.slice(1)) return;
  try {
    history[isSameStep ? "replaceState" : "pushState"](OWN_STEP, "", `#${fields}`);
  } catch {
    // A sandboxed frame, as in a notebook, has no address to write.
  }
}

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const pair = ["a", "b"].map((side) => data.slices?.names.indexOf(fields.get(side)));
  const isPair = pair[0] !== pair[1] && pair.every((slice) => data.slices.compared.includes(slice));
  const section = data.slices && fields.get("in") === "slices" ? "slices" : "map";
  select({ ...searchFor(fields.get("word") ?? ""), pair: isPair ? pair : null, section }, "address");
}
