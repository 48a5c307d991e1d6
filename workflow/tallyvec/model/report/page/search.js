// This makes the search boxes, and the words that can be clicked.
function connectSearch(box) {
  addLinkButton(box.parentElement);
  const search = (cause) => select({ ...searchFor(box.value), section: sectionOf(box) }, cause);
  box.addEventListener("input", () => search("typing"));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    if (matchMedia("(pointer: coarse)").matches) box.blur(); // the keyboard covers the result
    search("choice");
  });
  onSelection((cause) => {
    if (cause !== "typing" || box !== document.activeElement) box.value = selection.text;
  });
}

function addWord(parent, word, { marksOffMap = false } = {}) {
  const button = add(parent, "button", lexicon.words[word], { class: "word" });
  if (marksOffMap && !spotOf.has(word)) {
    button.classList.add("off-map");
    button.title = "Not on the map";
  }
  if (word === selection.word) button.setAttribute("aria-current", "true");
  button.onclick = () => selectWord(word, "choice", sectionOf(button));
}

// A row is a word, and perhaps a figure to show beside it.
function addWordList(parent, id, title, rows, options) {
  const column = add(parent, "div");
  add(column, "h4", title, { class: "muted" });
  const list = add(column, "ol", "", { id });
  for (const [word, figure] of rows) {
    const item = add(list, "li");
    addWord(item, word, options);
    if (figure) add(item, "span", figure, { class: "muted" });
  }
  return column;
}

function explainMiss(parent, options) {
  const { reason, isSettled } = whyMissing(selection.text);
  add(parent, "p", reason);
  if (!isSettled) addCommand(parent, "neighbors", [selection.text]);
  const near = nearSpellings(selection.text);
  if (!near.length) return;
  const suggestions = add(parent, "div", "Did you mean", { class: "suggestions" });
  for (const word of near) addWord(suggestions, word, options);
}

// Returns why a search failed. `isSettled` is false where the command line may find what the page cannot.
function whyMissing(text) {
  const { min_count: least, max_size: most } = data.config.vocab;
  const size = data.summary.words;
  const parts = partsOf(text);
  const settled = (reason) => ({ reason, isSettled: true });
  if (lexicon.stopwords.includes(normalized(text))) return settled("It is a stop word, which the run left out.");
  if (!isImported && !["words", "whitespace"].includes(data.config.tokenize.tokenizer)) {
    return { reason: "Not listed in this form. The run cut its text into words or base forms: search for one, or let this command find it:" };
  }
  if (!isImported && parts.length > 1) {
    const unless = lexicon.has_phrases ? ", unless they are one of its phrases" : "";
    return settled(`The run counts ${parts.length} words here${unless}. Search for one at a time.`);
  }
  if (lexicon.listed < size) {
    return { reason: `Not among the ${whole(lexicon.listed)} words that this page lists. If it is spelt rightly, this looks among all ${whole(size)}:` };
  }
  if (isImported) return settled("Not in the imported list of words.");
  if (data.config.vocab.words) return settled("Not in the list of words that the run was given.");
  if (parts[0] !== text && data.config.tokenize.punctuation !== "keep") return settled("The run leaves punctuation and symbols out of its words.");
  const rarity = size === most ? `is not among the ${whole(size)} most frequent words`
    : least > 1 ? `occurs fewer than ${least} times` : "is not in the corpus";
  return settled(`Not in the vocabulary: it is misspelt, or ${rarity}.`);
}
