// This shows typical lines of the selected word in the two chosen sides, or how to get them.
const examples = data.examples;
const SAMPLED_LINES = 10;

const linesOf = (word, slice) => examples?.lines[`${word},${slice}`] ?? [];
const sliceFlag = (slice) => `--slice=${quoted(slices.names[slice])}`;

function showExamples() {
  const section = add(byId("comparison"), "section", "", { id: "examples" });
  const shortcut = add(section, "button", "Read typical lines ↓", { id: "to-lines", class: "word" });
  byId("slice-details").before(shortcut);
  shortcut.onclick = () => section.scrollIntoView();
  onSelection(() => {
    const { word } = selection;
    section.replaceChildren();
    section.hidden = word === null || slices.compared.length < 2;
    const hasLines = chosenPair().some((slice) => linesOf(word, slice).length);
    shortcut.hidden = !hasLines;
    if (section.hidden) return;
    add(section, "h3", `Typical lines with “${lexicon.words[word]}”`);
    if (hasLines) showLines(section, word);
    else explainNoLines(section, word);
  });
}

function showLines(section, word) {
  const pair = chosenPair();
  const counts = entriesOf(slices.counts, word, pair);
  const columns = add(section, "div", "", { class: "sides" });
  pair.forEach((slice, side) => {
    const column = add(columns, "div", "", { id: `lines-${SIDES[side]}` });
    add(column, "h4", `In ${slices.names[slice]}`, { class: "muted" });
    for (const line of linesOf(word, slice)) addLine(column, line);
    if (linesOf(word, slice).length) return;
    if (counts?.[side] === 0) return void addNote(column, "Absent here.");
    addNote(column, "This page lacks its lines here. This shows some at random:");
    addCommand(column, "concordance", [lexicon.words[word]], [sliceFlag(slice), `--sample=${SAMPLED_LINES}`]);
  });
  addNote(section, "These are the uses whose contexts are nearest to the word's mean there, each from another document. " +
    "They show its main use, and not how varied its uses are.");
  addDownload(section, `lines with ${lexicon.words[word]}`, () => [
    [SIDE_KIND, "left", "word", "right", "place", ...examples.fields],
    ...pair.flatMap((slice) => linesOf(word, slice).map((line) => [slices.names[slice], ...line.text, line.place, ...line.fields])),
  ], "Download lines");
}

function addLine(parent, { text: [left, word, right], fields, place, is_written: isWritten }) {
  const figure = add(parent, "figure");
  const quote = add(figure, "blockquote", left, { dir: "auto" });
  add(quote, "mark", word);
  quote.append(right);
  const values = examples.fields.map((name, at) => fields[at] !== null && `${name}: ${fields[at]}`);
  const caption = add(figure, "figcaption", "", { class: "muted small" });
  for (const part of [...values, place, !isWritten && "shown as tokens"].filter(Boolean)) add(caption, "bdi", part);
}

function explainNoLines(section, word) {
  const spelling = lexicon.words[word];
  const sides = slices.has_groups ? slices.compared : slices.compared.length < slices.names.length ? chosenPair() : [];
  addNote(section, examples ? "This page has lines only for some words of its tables. This writes a page with this word's too:"
    : "This page holds no lines, since they would reveal the corpus. This writes one that does, from a run that still has its tokens:");
  addCommand(section, "report", ["examples.html"], ["--examples", `--words=${quoted(spelling)}`, ...sides.map(sliceFlag)]);
}
