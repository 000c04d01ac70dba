// The table of groups. Only the visible rows are in the page, and text is only ever set as text.
const table = JSON.parse(document.getElementById("table").textContent);
const notes = table.note.map((i) => table.notes[i].replaceAll(" ", ", "));
const values = { ...table, note: notes };
const buttons = [...document.querySelectorAll("button[data-column]")];
const search = document.getElementById("search");
const more = document.getElementById("more");
const compareText = new Intl.Collator(undefined, { numeric: true }).compare;
const PAGE = 15;

let order = table.label.map((_, row) => row);
let limit = PAGE;

function cell(column, row) {
  const td = document.createElement("td");
  const value = values[column][row];
  if (column === "label" && row < table.details.length) {
    td.append(Object.assign(document.createElement("a"), { href: `#group-${table.details[row]}`, textContent: value }));
  } else if (typeof value === "string") {
    td.textContent = value;
  } else {
    td.className = "number";
    td.textContent = value === null ? "–" : column === "r2" || column === "unseen" ? value.toFixed(3) : String(value);
  }
  return td;
}

function draw() {
  const wanted = search.value.trim().toLowerCase();
  const matches = order.filter((row) => table.label[row].toLowerCase().includes(wanted) || notes[row].includes(wanted));
  const shown = matches.slice(0, limit).map((row) => {
    const tr = document.createElement("tr");
    tr.append(...buttons.map((button) => cell(button.dataset.column, row)));
    return tr;
  });
  document.getElementById("rows").replaceChildren(...shown);
  document.getElementById("shown").textContent = `Showing ${shown.length} of ${matches.length.toLocaleString("en")}.`;
  more.hidden = shown.length === matches.length;
}

function sortBy(button) {
  const header = button.parentElement;
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  const column = values[button.dataset.column];
  buttons.forEach((each) => each.parentElement.removeAttribute("aria-sort"));
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  order.sort((a, b) => {
    const [x, y] = [column[a], column[b]];
    if (x === null || y === null) return (x === null) - (y === null);
    return sign * (typeof x === "string" ? compareText(x, y) : x - y);
  });
  draw();
}

buttons.forEach((button) => button.addEventListener("click", () => sortBy(button)));
search.addEventListener("input", () => ((limit = PAGE), draw()));
more.addEventListener("click", () => ((limit *= 4), draw()));
draw();
