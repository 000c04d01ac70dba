// One group in full: its verdict and findings, its plots, its coefficients and the rest of its sentences.
const LEFT_OUT = "This group's rows are left out, to keep the file small. Name it with --group to have them drawn.";

/** The group's listing, words and drawing, as filled forms. */
async function groupAt(row) {
  const [listed, words, drawn] = await Promise.all([
    valuesOf(data.listing, row),
    valuesOf(data.words, row),
    valuesOf(data.drawing, row),
  ]);
  const values = { ...listed, ...words, ...drawn };
  const filled = (form) => fill(form, (id) => values[id]);
  return {
    ...filled(data.forms.words),
    listing: filled(data.forms.listing),
    drawing: drawn ? filled(data.forms.drawing) : { panels: [], note: LEFT_OUT },
  };
}

function sentencesUnder(group, heading) {
  return group.sentences
    .filter((sentence) => sentence.heading === heading && !sentence.text.includes(null))
    .map((sentence) => sentence.text.join(""));
}

function wordsUnder(group, headings) {
  const sections = headings.map((heading) => {
    const items = sentencesUnder(group, heading).map((text) => make("li", {}, text));
    return items.length > 0 && make("section", {}, make("h3", {}, heading), make("ul", {}, items));
  });
  return sections.filter(Boolean);
}

function findingsOf({ findings }, heading) {
  const notes = (findings.kinds ?? []).map((kind, i) => {
    const { title, code, severity } = data.findings[kind];
    return make("p", { className: `note ${severity}` }, make("b", {}, `${title}. `), findings.messages[i], " ", make("code", {}, code));
  });
  return make("section", { id: "findings" }, make("h3", {}, heading), notes.length ? notes : make("p", {}, findings.none));
}

function coefficientTable({ coefficients }) {
  const numbers = (field) => {
    const width = fractionWidth(coefficients.map((each) => each[field]));
    return (each) => aligned(each[field], width);
  };
  const has = (field) => coefficients.some((each) => each[field] !== null);
  const columns = [
    ["term", (each) => each.term],
    ["estimate", numbers("estimate")],
    [`${data.level} interval`, (each) => intervalText(each.low, each.high) || "–"],
    ["verdict", (each) => (each.verdict ? badge(each.verdict) : "")],
    has("own") && ["own estimate", numbers("own")],
    has("before") && ["run before", numbers("before")],
    ["std. error", numbers("std_error")],
    ["p", numbers("p")],
  ].filter(Boolean);
  const head = make("tr", {}, columns.map(([label]) => make("th", { scope: "col" }, label)));
  const rows = coefficients.map((each) => make("tr", {}, columns.map(([, cell]) => make("td", {}, cell(each)))));
  const table = make("table", { id: "coefficients" }, make("thead", {}, head), make("tbody", {}, rows));
  return make("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: "Coefficients" }, table);
}

function fitOf(group) {
  const under = (place) => wordsUnder(group, data.headings[place]);
  // The main plot is the fit, or for a group without one, its first estimate.
  const [fit, ...ofRows] = group.drawing.panels;
  const [main, ...others] = fit?.needs ? [fit, ...ofRows, ...group.panels] : [...group.panels, ...ofRows];
  const left = make("div", {}, under("effects"), findingsOf(group, data.headings.findings), under("quality"));
  const right = make("div", {}, figures([main]), make("p", { className: "quiet" }, group.drawing.note), under("allowed"));
  return [
    make("div", { className: "summary" }, left, right),
    coefficientTable(group),
    make("div", { className: "plots" }, figures(others)),
    make("div", { className: "words" }, under("rest")),
  ];
}

function showGroup(group) {
  const { verdict, status } = group.listing;
  const answer = make("p", { className: `answer ${toneOf(verdict)}` }, sentencesUnder(group, ...data.headings.verdict));
  discardPlots(byId("group"));
  byId("group").replaceChildren(answer, ...(status === "ok" ? fitOf(group) : []));
  byId("group").scrollTop = 0;
}
