// This shows the paragraph for a paper's methods, and the works that it cites.
function showMethods() {
  const [paragraph, , title, ...works] = data.methods.text.split("\n");
  const section = add(document.body, "section", "", { id: "methods" });
  byId("settings").closest("details").before(section);
  add(section, "h2", "Methods");
  add(section, "p", paragraph);
  add(section, "h4", title, { class: "muted" });
  const list = add(section, "ul", "", { class: "small" });
  for (const work of works) add(list, "li", work);
  if (isImported) return;
  const hasConditions = Object.keys(data.config.corpus.where ?? {}).length > 0;
  addNote(section, `For a paper, this adds the SHA-256 of the tokens${hasConditions ? " and the values that chose the records" : ""}:`);
  addCommand(section, "methods", [], data.methods.tests.map((test) => `--test=${test}`));
}
