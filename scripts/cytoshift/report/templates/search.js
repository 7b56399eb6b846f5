// A table as tables/packing.py packed it, and what a search of it means.

const KEYWORDS = {
  "up": "up", "higher": "up", "down": "down", "lower": "down",
  "significant": "significant", "hits": "significant", "not significant": "other",
};

class Rows {
  static async unpack(packed) {
    for (const column of packed.columns) {
      const planes = await Promise.all(column.codes.map((plane) => inflated(plane).arrayBuffer()));
      column.codes = new Uint32Array(packed.rows);
      planes.forEach((plane, place) => {
        const bytes = new Uint8Array(plane), codes = column.codes;
        for (let row = 0; row < bytes.length; row++) codes[row] |= bytes[row] << (8 * place);
      });
    }
    return new Rows(packed);
  }

  constructor(packed) {
    Object.assign(this, packed);
    this.labels = this.columns.filter((column) => column.kind === "label");
    for (const column of this.labels) column.lowered = column.texts.map((text) => text.toLowerCase());
    this.remarks = new Map(Object.entries(packed.remarks).map(([name, text]) => [name.toLowerCase(), text]));
    this.known = new Set([...this.labels.flatMap((column) => column.lowered), ...this.remarks.keys()]);
    this.all = new Uint32Array(this.rows).map((_, row) => row);
    if (this.sortedBy) this.all = this.sorted(this.all, this.column(this.sortedBy), false);
  }

  column(name) {
    return this.columns.find((column) => column.name === name);
  }

  text(column, row) {
    return column.texts[column.codes[row]];
  }

  namesOf(row) {
    return this.names.map((name) => this.text(this.column(name), row));
  }

  withNames(names) {
    const columns = this.names.map((name) => this.column(name));
    return this.all.find((row) => columns.every((column, at) => this.text(column, row) === names[at]));
  }

  // Codes are in the order of their values, so this is a counting sort. Missing values stay last.
  sorted(rows, column, descending) {
    const missing = column.texts.length - 1, codes = column.codes;
    const rank = (row) => (descending && codes[row] < missing ? missing - 1 - codes[row] : codes[row]);
    const starts = new Uint32Array(missing + 2), ordered = new Uint32Array(rows.length);
    rows.forEach((row) => starts[rank(row) + 1]++);
    for (let code = 1; code <= missing; code++) starts[code] += starts[code - 1];
    rows.forEach((row) => (ordered[starts[rank(row)]++] = row));
    return ordered;
  }

  // The query's words, except that neighbours which make a name or a keyword stay together.
  terms(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean), terms = [];
    while (words.length) {
      let length = words.length;
      const phrase = () => words.slice(0, length).join(" ");
      while (length > 1 && !this.known.has(phrase()) && !Object.hasOwn(KEYWORDS, phrase())) length--;
      terms.push(words.splice(0, length).join(" "));
    }
    return terms;
  }

  // The columns that a term is sought in, each with whether its every value matches.
  // A whole name matches only itself, and a keyword never matches part of a name.
  matches(term) {
    if (this.known.has(term)) return this.labels.map((own) => [own, own.lowered.map((text) => text === term)]);
    if (!Object.hasOwn(KEYWORDS, term)) return this.labels.map((own) => [own, own.lowered.map((text) => text.includes(term))]);
    const meaning = KEYWORDS[term], directed = meaning === "up" || meaning === "down";
    const column = this.column(directed ? this.estimate : "significant");
    const wanted = {
      up: (value) => Number(value) > 0,
      down: (value) => Number(value) < 0,
      significant: (value) => value === "True",
      other: (value) => value !== "True",
    }[meaning];
    return column ? [[column, column.values.map(wanted)]] : [];
  }

  // Plain loops, as this runs over every row at each key stroke.
  keep(rows, sought) {
    const wanted = new Uint8Array(this.rows), kept = new Uint32Array(rows.length);
    for (const [{ codes }, matching] of sought) {
      for (let row = 0; row < codes.length; row++) wanted[row] |= matching[codes[row]];
    }
    let count = 0;
    for (let at = 0; at < rows.length; at++) if (wanted[rows[at]]) kept[count++] = rows[at];
    return kept.subarray(0, count);
  }

  // The rows that match every term, and what the reader should know about them.
  search(query) {
    let rows = this.all;
    const remarks = [];
    for (const term of this.terms(query)) {
      const sought = this.matches(term).filter(([, matching]) => matching.includes(true));
      rows = this.keep(rows, sought);
      if (this.remarks.has(term)) remarks.push(this.remarks.get(term));
      else if (!sought.length && !Object.hasOwn(KEYWORDS, term)) remarks.push(`No row has the name “${term}”.`);
    }
    return { rows, remarks };
  }
}
