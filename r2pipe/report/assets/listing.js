// The list of groups as data: searching, filtering, sorting and the CSV. It does not touch the page.
const PLAIN_LETTERS = { ø: "o", ł: "l", đ: "d", ð: "d", ß: "ss", æ: "ae", œ: "oe", ı: "i", þ: "th" };
const NOT_A_WORD = /[^\p{L}\p{N}]+/gu;

/** Lower case, without accents. */
const folded = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/[øłđðßæœıþ]/g, (letter) => PLAIN_LETTERS[letter]);

const asNumber = (text) => (text === null ? null : Number(text.replaceAll(",", "")));

class Listing {
  /** `form` is the listing's form, filled with whole columns. */
  constructor(form) {
    Object.assign(this, form);
    this.all = Array.from(form.verdict.keys());
    this.orders = new Map([["", this.all]]);
    // Each name is there twice, with its punctuation as spaces and without, so "d ivoire" and "divoire" both match.
    this.names = this.all.map((row) => {
      const name = folded(this.keysOf(row).map((key) => key ?? "no value null").join(" "));
      return ` ${name.replace(NOT_A_WORD, " ")} ${name.replace(/[^\p{L}\p{N} ]/gu, "")}`;
    });
  }

  keysOf(row) {
    return this.keys.map((column) => column[row]);
  }

  /** The row of the group that an address names, or -1. */
  rowOf(address) {
    let keys;
    try {
      keys = JSON.parse(address);
    } catch {
      return -1;
    }
    return this.all.findIndex((row) => this.keys.every((column, i) => column[row] === keys?.[i]));
  }

  findingsOf(row) {
    return (this.findings[row] ?? []).map((kind) => data.findings[kind]);
  }

  warningsOf(row) {
    return this.findingsOf(row).filter((finding) => finding.severity === "warning");
  }

  /** What to sort by for a column of the table: arrays of values, the first of which decides first. */
  sortValues(column) {
    if (column === "name") {
      const natural = (key) => key && folded(key).replace(/\d+/g, (digits) => digits.padStart(20, "0"));
      return this.keys.map((keys, i) => keys.map(data.numericKeys[i] ? asNumber : natural));
    }
    if (column === "verdict") return [this.verdict.map((verdict) => data.verdicts.indexOf(verdict))];
    if (column === "findings") return [this.all.map((row) => this.warningsOf(row).length)];
    const texts =
      this.measures.find((measure) => measure.name === column)?.value ??
      this.estimates.find((each) => `estimate of ${each.term}` === column)?.estimate;
    return texts ? [texts.map(asNumber)] : [];
  }

  /** All rows, by a column, or in reverse if its name follows a minus sign. Missing values come last. */
  sorted(sort) {
    if (!this.orders.has(sort)) {
      const sign = sort.startsWith("-") ? -1 : 1;
      const columns = this.sortValues(sort.replace(/^-/, ""));
      const compare = (a, b) => {
        for (const values of columns) {
          const [x, y] = [values[a], values[b]];
          if (x !== y) return x === null ? 1 : y === null ? -1 : x < y ? -sign : sign;
        }
        return 0;
      };
      this.orders.set(sort, this.all.toSorted(compare));
    }
    return this.orders.get(sort);
  }

  matching({ q, verdict, status, finding, changed, sort }) {
    // A number matches only from its first digit, so 12 does not find 412.
    const words = folded(q).split(NOT_A_WORD).filter(Boolean);
    const patterns = words.map((word) => new RegExp(/^\d/.test(word) ? `\\D0*${word}` : word));
    const kind = data.findings.findIndex((each) => each.name === finding);
    const hasFinding = (row) =>
      finding === "none" ? this.status[row] === "ok" && !this.warningsOf(row).length : this.findings[row]?.includes(kind);
    return this.sorted(sort).filter(
      (row) =>
        (!verdict || this.verdict[row] === verdict) &&
        (!status || this.status[row] === status) &&
        (!finding || hasFinding(row)) &&
        (!changed || this.changed?.[row] === (changed === "yes")) &&
        patterns.every((pattern) => pattern.test(this.names[row])),
    );
  }

  /** These rows as CSV. NULL is an empty field, and text that a spreadsheet would run starts with a quote mark. */
  csv(rows) {
    const text = (value) => (value === null ? "" : `"${value.replaceAll('"', '""')}"`);
    const number = (value) => value?.replaceAll(",", "") ?? "";
    const field = (name, values, write) => [name, (row) => write(values[row])];
    const fields = [
      ...this.keys.map((keys, i) => [this.keyNames[i], (row) => text(this.quoted[i][row] ? `'${keys[row]}` : keys[row])]),
      field("verdict", this.verdict, text),
      field("fit_status", this.status, text),
      ...this.estimates.flatMap(({ estimate, low, high, verdict }, i) => [
        field(`${this.termNames[i]} estimate`, estimate, number),
        field(`${this.termNames[i]} conf_low`, low, number),
        field(`${this.termNames[i]} conf_high`, high, number),
        field(`${this.termNames[i]} verdict`, verdict, text),
      ]),
      ...this.measures.map(({ name, value }) => field(name, value, number)),
      ["findings", (row) => text(this.findingsOf(row).map((each) => each.name).join(" ") || (data.checked ? null : "not checked"))],
    ];
    const lines = [fields.map(([name]) => text(name)), ...rows.map((row) => fields.map(([, value]) => value(row)))];
    // Without the byte order mark, Excel does not read UTF-8.
    return `\ufeff${lines.map((line) => line.join(",")).join("\r\n")}\r\n`;
  }
}
