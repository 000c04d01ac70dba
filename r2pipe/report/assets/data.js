// Unpacks what packing.py stored. A group is known by its row: its place in the stored order.
const data = JSON.parse(document.getElementById("data").textContent);

function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

/** A store's values for one row, by column. It has none for a row that the file had no room for. */
async function valuesOf(store, row) {
  if (row >= store.rows) return null;
  const part = Math.floor(row / store.size);
  if (store.open?.part !== part) store.open = { part, columns: inflate(store.parts[part]).then(JSON.parse) };
  const columns = Object.entries(await store.open.columns);
  return Object.fromEntries(columns.map(([id, values]) => [id, values[(row % store.size) % values.length]]));
}

/** Every column of a store, whole. */
async function columnsOf(store) {
  const parts = await Promise.all(store.parts.map((part) => inflate(part).then(JSON.parse)));
  const whole = (id) =>
    Array.from({ length: store.rows }, (_, row) => {
      const values = parts[Math.floor(row / store.size)][id];
      return values[(row % store.size) % values.length];
    });
  return Object.fromEntries(Object.keys(parts[0]).map((id) => [id, whole(id)]));
}

/** A form with each {"$": id} replaced. */
function fill(form, valueOf) {
  if (form === null || typeof form !== "object") return form;
  if (Array.isArray(form)) return form.map((each) => fill(each, valueOf));
  if ("$" in form) return valueOf(form.$);
  return Object.fromEntries(Object.entries(form).map(([key, each]) => [key, fill(each, valueOf)]));
}
