// The address is the page's only state: every control changes it, and `render` shows what it says.
const FILTERS = ["q", "verdict", "status", "finding", "changed"];

function currentState() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([...FILTERS, "sort", "group"].map((name) => [name, given.get(name) ?? ""]));
}

const addressWith = (changes) =>
  `#${new URLSearchParams(Object.entries({ ...currentState(), ...changes }).filter(([, value]) => value))}`;

async function startList() {
  const columns = await columnsOf(data.listing);
  const listing = new Listing(fill(data.forms.listing, (id) => columns[id]));
  const dialog = document.querySelector("dialog");
  const nameOf = (row) => JSON.stringify(listing.keysOf(row));
  const table = new Table(listing, {
    addressOf: (row) => addressWith({ group: nameOf(row) }),
    onSort: (column) => go({ sort: currentState().sort === column ? `-${column}` : column }),
  });
  let listed = null;
  let opened = -1;

  function go(changes, how = "pushState") {
    history[how](null, "", addressWith(changes));
    render();
  }

  function render() {
    const { group, ...state } = currentState();
    if (listed !== JSON.stringify(state)) {
      listed = JSON.stringify(state);
      renderList(state);
    }
    renderGroup(group ? listing.rowOf(group) : -1);
    const total = listing.all.length.toLocaleString("en");
    byId("shown").textContent =
      `${table.rows.length.toLocaleString("en")} of ${total} groups${state.sort ? "" : ", those that need attention first"}.` +
      (group && opened < 0 ? " The group in the address is not in this report." : "");
  }

  function renderList(state) {
    table.show(listing.matching(state), state.sort);
    for (const control of byId("filters").elements) {
      if (control.value !== state[control.name]) control.value = state[control.name];
    }
    for (const bar of document.querySelectorAll(".bar")) bar.ariaPressed = state[bar.dataset.filter] === bar.value;
    byId("clear").hidden = !FILTERS.some((name) => state[name]);
  }

  async function renderGroup(row) {
    const place = table.rows.indexOf(row < 0 ? opened : row);
    opened = row;
    if (row < 0) {
      if (!dialog.open) return;
      dialog.close();
      if (place >= 0) table.focus(place);
      return;
    }
    const group = await groupAt(row);
    if (opened !== row) return;
    const names = group.listing.keys.map((key, i) => make("span", {}, make("small", {}, data.by[i]), " ", keyText(key)));
    byId("name").replaceChildren(...separated(names, " "), " ", badge(group.listing.verdict));
    for (const [id, step] of [["previous", -1], ["next", 1]]) {
      const neighbor = place < 0 ? undefined : table.rows[place + step];
      byId(id).ariaDisabled = neighbor === undefined;
      byId(id).onclick = () => neighbor === undefined || go({ group: nameOf(neighbor) });
    }
    showGroup(group);
    if (!dialog.open) dialog.showModal();
  }

  // Typing a name makes one step in the history, not one for each letter.
  byId("filters").oninput = ({ target }) =>
    go({ [target.name]: target.value }, target.name === "q" && currentState().q && target.value ? "replaceState" : "pushState");
  byId("filters").onsubmit = (event) => {
    event.preventDefault();
    if (table.rows.length) table.focus(0);
  };
  for (const bar of document.querySelectorAll(".bar")) {
    bar.onclick = () => {
      go({ [bar.dataset.filter]: bar.ariaPressed === "true" ? "" : bar.value });
      byId("groups").scrollIntoView();
      byId("filters").elements[bar.dataset.filter].focus({ preventScroll: true });
    };
  }
  byId("clear").onclick = () => {
    go(Object.fromEntries(FILTERS.map((name) => [name, ""])));
    byId("filters").elements.verdict.focus();
  };
  byId("download").onclick = () => {
    const href = URL.createObjectURL(new Blob([listing.csv(table.rows)], { type: "text/csv" }));
    make("a", { href, download: "groups.csv" }).click();
  };
  byId("close").onclick = () => go({ group: "" });
  dialog.onclick = (event) => {
    if (event.target === dialog) go({ group: "" });
  };
  dialog.oncancel = (event) => {
    event.preventDefault();
    go({ group: "" });
  };
  // Following a group's link changes the address too.
  window.onpopstate = render;
  render();
  document.querySelector("#overview .plots").append(...figures(data.overview));
}

await (data.many ? startList() : groupAt(0).then(showGroup));
await loadPlotly();
document.body.dataset.ready = "";
