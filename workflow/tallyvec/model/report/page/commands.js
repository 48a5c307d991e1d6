// The page shows a command for what it does not hold. A reader pastes them into a shell, where words must stay text too.
function quoted(text) {
  if (/^[\p{L}\p{M}\p{N}_:./-]+$/u.test(text)) return text;
  if (!/["$`\\!%\u201c-\u201e]/.test(text)) return `"${text}"`; // Windows's shells take these too
  return `'${text.replaceAll("'", "'\\''")}'`;
}

function addCommand(parent, command, operands) {
  const flags = data.config.name ? [`--name=${quoted(data.config.name)}`] : [];
  const endOfFlags = operands.some((operand) => operand.startsWith("-")) ? ["--"] : [];
  add(parent, "code", ["tallyvec", command, quoted(data.location), ...flags, ...endOfFlags, ...operands.map(quoted)].join(" "));
}
