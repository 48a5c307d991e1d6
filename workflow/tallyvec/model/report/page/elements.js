// These helpers build the page. Words come from the corpus, so they reach the page only as text, through `add`.
const data = JSON.parse(document.getElementById("data").textContent);
const FONT = getComputedStyle(document.body).fontFamily;
const SVG = "http://www.w3.org/2000/svg";
const isImported = Boolean(data.config.corpus.counts);
const isRoot = data.config.ppmi.transform === "root";

const byId = (id) => document.getElementById(id);
const whole = (value) => value.toLocaleString("en");
const rounded = (value) => value.toLocaleString("en", value < 1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 2 });
const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: value < 100 ? 2 : 3 });
const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

function shortened(text, longest) {
  const characters = [...text];
  return characters.length > longest ? `${characters.slice(0, longest).join("")}…` : text;
}

function add(parent, tag, text = "", attributes = {}) {
  const element = document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

const addNote = (parent, text) => add(parent, "p", text, { class: "muted small" });

// Adds a sentence that begins with the term that it explains.
function addTerm(parent, term, rest) {
  const sentence = addNote(parent, "");
  add(sentence, "dfn", term);
  sentence.append(` ${rest}`);
}

// A row is a name, a value, and the value as it is shown.
function addBars(table, rows) {
  const highest = Math.max(...rows.map(([, value]) => value)) || 1;
  table.classList.add("bars");
  for (const [name, value, shown] of rows) {
    const row = add(table, "tr");
    add(row, "td", name, { title: name });
    add(row, "td", shown);
    add(add(row, "td"), "div").style.width = `${(100 * value) / highest}%`;
  }
}

// `render` replaces the buttons in `region`. The focus goes to the one in the same place, or else to `fallback`.
function keepingFocus(region, fallback, render) {
  const focused = document.activeElement;
  const list = focused.closest("ol");
  const place = list ? [...list.querySelectorAll("button")].indexOf(focused) : 0;
  const wasInside = region.contains(focused);
  render();
  if (!wasInside || focused.isConnected) return;
  const buttons = (byId(list?.id) ?? region.querySelector("ol"))?.querySelectorAll("button") ?? [];
  (buttons[Math.min(place, buttons.length - 1)] ?? fallback).focus({ preventScroll: true });
}
