// Small pieces of the page. Text is only ever added as text nodes, so no key or name can become markup.
const byId = (id) => document.getElementById(id);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child !== null && child !== false));
  return element;
}

const toneOf = (verdict) => verdict.replace(" ", "-");
const badge = (verdict) => make("span", { className: `badge ${toneOf(verdict)}` }, verdict);

/** A NULL key and an empty key get marks that no text can imitate. */
function keyText(key) {
  if (key === null) return make("i", { className: "missing" }, "no value");
  if (key === "") return make("i", { className: "missing" }, "empty");
  return make("bdi", {}, key === key.trim() ? key : `“${key}”`);
}

const separated = (items, separator) => items.flatMap((item, i) => (i ? [separator, item] : [item]));

const fractionOf = (text) => /[.e].*|$/.exec(text ?? "")[0];

/** Room for the fractions of a column of numbers, in digits. One very long fraction does not widen them all. */
const fractionWidth = (texts) => Math.min(texts.reduce((most, text) => Math.max(most, fractionOf(text).length), 0), 7);

/** A number whose decimal point lines up with those above and below it. */
function aligned(text, width) {
  const fraction = make("span", { className: "fraction" }, fractionOf(text));
  fraction.style.minWidth = `${width}ch`;
  return make("span", { className: "number" }, text?.slice(0, text.length - fractionOf(text).length) ?? "–", fraction);
}

const intervalText = (low, high) => (low === null ? "" : `${low} to ${high}`);
