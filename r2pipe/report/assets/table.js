// The table of groups. Only the rows near the view are in the page, so any length scrolls alike.
const ROW_HEIGHT = 46;
const SPARE_ROWS = 6;

const longest = (texts) => texts.reduce((most, text) => Math.max(most, text?.length ?? 0), 0);

/** A column's width. A number that was cut off would read as another, so the longest always fits. */
const roomFor = (digits, leastPixels) => `max(${leastPixels}px, ${digits}ch + 12px)`;

class Table {
  constructor(listing, { addressOf, onSort }) {
    Object.assign(this, { listing, addressOf, rows: [], place: 0, lines: new Map(), view: byId("table") });
    this.columns = this.describeColumns();
    this.view.style.setProperty("--row", `${ROW_HEIGHT}px`);
    this.view.style.setProperty("--lines", listing.all.length);
    this.view.style.setProperty("--others", this.columns.slice(2).map((column) => column.width).join(" "));
    byId("head").append(
      ...this.columns.map((column) => {
        const button = make("button", { value: column.name, title: column.label, onclick: () => onSort(column.name) }, column.label);
        column.header = make("div", { role: "columnheader", className: column.style }, button);
        return column.header;
      }),
    );
    this.view.addEventListener("scroll", () => this.render());
    // The browser does not count a heading as hidden while it is behind the names.
    byId("head").addEventListener("focusin", ({ target }) => target.parentElement.scrollIntoView({ block: "nearest" }));
    window.addEventListener("resize", () => this.render());
    byId("rows").addEventListener("keydown", (event) => this.onKey(event));
  }

  describeColumns() {
    const { listing } = this;
    const estimates = listing.estimates.map(({ term, estimate, low, high, verdict }) => {
      const width = fractionWidth(estimate);
      const cell = (row) => [
        make("span", { className: `is-${verdict[row]}`, title: verdict[row] ?? "" }, aligned(estimate[row], width)),
        make("small", {}, intervalText(low[row], high[row])),
      ];
      // An interval is in smaller type.
      const needed = Math.max(longest(estimate) + width, 0.86 * (longest(low) + longest(high) + 2));
      return { name: `estimate of ${term}`, label: term, style: "right", width: roomFor(needed, 124), cell };
    });
    const measures = listing.measures.map(({ name, label, value }) => {
      const cell = (row) => aligned(value[row], name === "n_obs" ? 0 : 3);
      return { name, label, style: "right", width: roomFor(longest(value), label.length > 12 ? 98 : label.length > 4 ? 80 : 62), cell };
    });
    return [
      { name: "name", label: data.by.join(" · "), style: "name", cell: (row) => this.link(row) },
      { name: "verdict", label: "verdict", style: "", cell: (row) => badge(listing.verdict[row]) },
      ...estimates,
      { name: "findings", label: "warnings", style: "findings", width: "minmax(190px, 1.6fr)", cell: (row) => this.problems(row) },
      ...measures,
    ];
  }

  link(row) {
    const keys = this.listing.keysOf(row);
    return make("a", { href: this.addressOf(row), tabIndex: -1, title: keys.join(" · ") }, separated(keys.map(keyText), " · "));
  }

  problems(row) {
    const { listing } = this;
    if (listing.status[row] !== "ok") return make("span", { className: "quiet" }, data.statuses[listing.status[row]]);
    const [gravest, ...others] = listing.warningsOf(row).map((finding) => finding.title);
    if (!gravest) return make("span", { className: "quiet" }, data.checked ? "none" : "not checked");
    return make("span", {}, gravest, others.length > 0 && make("small", { title: others.join("; ") }, ` and\xa0${others.length}\xa0more`));
  }

  /** Lists these rows from the top. */
  show(rows, sort) {
    Object.assign(this, { rows, place: 0 });
    for (const { name, header } of this.columns) {
      header.ariaSort = sort === name ? "ascending" : sort === `-${name}` ? "descending" : null;
    }
    this.lines.clear();
    byId("rows").replaceChildren();
    byId("rows").style.height = `${rows.length * ROW_HEIGHT}px`;
    this.view.ariaRowCount = rows.length + 1;
    this.view.scrollTop = 0;
    this.render();
  }

  render() {
    const first = Math.max(Math.floor(this.view.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const last = Math.min(first + Math.ceil(this.view.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS, this.rows.length);
    // The current line stays wherever the view is, so that the keyboard never loses its place.
    const wanted = new Set(Array.from({ length: last - first }, (_, i) => first + i));
    if (this.rows.length) wanted.add(this.place);
    for (const [place, line] of this.lines) if (!wanted.has(place)) this.lines.delete(place) && line.remove();
    for (const place of wanted) if (!this.lines.has(place)) this.addLine(place);
    for (const [place, line] of this.lines) line.querySelector("a").tabIndex = place === this.place ? 0 : -1;
  }

  addLine(place) {
    const row = this.rows[place];
    const cells = this.columns.map((column) => make("div", { role: "cell", className: column.style }, column.cell(row)));
    const line = make("div", { role: "row", ariaRowIndex: place + 2 }, cells);
    line.style.top = `${place * ROW_HEIGHT}px`;
    line.onclick = (event) => event.target.closest("a") || line.querySelector("a").click();
    const after = Math.min(...[...this.lines.keys()].filter((other) => other > place));
    byId("rows").insertBefore(line, this.lines.get(after) ?? null);
    this.lines.set(place, line);
  }

  onKey(event) {
    const page = Math.floor(this.view.clientHeight / ROW_HEIGHT) - 2;
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    if (!(event.key in steps)) return;
    event.preventDefault();
    this.focus(Math.min(Math.max(this.place + steps[event.key], 0), this.rows.length - 1));
  }

  focus(place) {
    this.place = place;
    this.render();
    this.lines.get(place).querySelector("a").focus({ preventScroll: true });
    this.lines.get(place).firstChild.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.render();
  }
}
