// What the reader has chosen. It is kept in the URL's fragment, so that a link brings it back.
const selection = {
  text: "", // the word's spelling, or a search that failed
  word: null,
  pair: null, // two slices, once they are chosen
};
const OWN_STEP = "selection"; // marks the steps of the history that the page made
const listeners = [];
let isTyping = false;

// A listener is told the cause: "typing", "word" (a link, or Enter), "map", "pair" or "address".
const onSelection = (listener) => listeners.push(listener);

function select(change, cause) {
  Object.assign(selection, change);
  if (cause !== "address") writeAddress(cause === "typing" && isTyping);
  isTyping = cause === "typing";
  for (const listener of listeners) listener(cause);
}

const selectWord = (word, cause) => select({ word, text: lexicon.words[word] ?? "" }, cause);

function searchFor(text) {
  const word = findWord(text);
  return { word, text: lexicon.words[word] ?? text.trim() };
}

// Back returns to the word before, not to each key of a search.
function writeAddress(isSameStep) {
  const fields = new URLSearchParams(selection.text ? { word: selection.text } : {});
  selection.pair?.forEach((slice, side) => fields.set("ab"[side], data.slices.names[slice]));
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
  select({ ...searchFor(fields.get("word") ?? ""), pair: isPair ? pair : null }, "address");
}
