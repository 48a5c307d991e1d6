// The page shows a command for what it does not hold. A reader pastes them into a shell, where words must stay text too.
function quoted(text) {
  if (/^[\p{L}\p{M}\p{N}_:./-]+$/u.test(text)) return text;
  if (!/["$`\\!%\u201c-\u201e]/.test(text)) return `"${text}"`; // Windows's shells take these too
  return `'${text.replaceAll("'", "'\\''")}'`;
}

// The page holds no path, so a note under the parent's last command says what stands for the run. `flags` are quoted already.
function addCommand(parent, command, operands, flags = []) {
  const name = data.config.name ? [`--name=${quoted(data.config.name)}`] : [];
  const endOfFlags = operands.some((operand) => operand.startsWith("-")) ? ["--"] : [];
  add(parent, "code", ["tallyvec", command, "RUN", ...name, ...flags, ...endOfFlags, ...operands.map(quoted)].join(" "));
  parent.querySelector(":scope > .run-note")?.remove();
  addNote(parent, runAdvice()).classList.add("run-note");
}

function runAdvice() {
  const { output } = data.config;
  if (output === "(saved model)") return "For RUN, put the path of the saved model or, for lines of the text, of the run that it was saved from.";
  if (data.is_fitted) return "For RUN, put the folder that tallyvec.fit was given as its output. If it had none, ask the model in Python.";
  return `For RUN, put the path of the run's folder, “${output}”.`;
}
