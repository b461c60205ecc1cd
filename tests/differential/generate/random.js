// Seeded choices, and a record of which operators have been drawn.

export class Random {
  #state;
  #decks = new Map();
  /** A [kind, name] for each operator that has been drawn. */
  drawn = [];

  constructor(seed) {
    this.#state = seed | 0;
  }

  /** In [0, 1): a counter passed through an integer hash. */
  fraction() {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  /** Both ends are included. */
  int(least, most) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  chance(probability) {
    return this.fraction() < probability;
  }

  pick(choices) {
    return choices[this.int(0, choices.length - 1)];
  }

  /** Like pick(), but goes through all the choices of `table` before it repeats one, so a short run meets them all. */
  deal(table, choices = table) {
    if (!this.#decks.get(table)?.length) {
      this.#decks.set(table, this.some(choices.length, choices.length, choices));
    }
    return this.#decks.get(table).pop();
  }

  /** Calls one of the functions. */
  either(...makers) {
    return this.pick(makers)();
  }

  list(least, most, make) {
    return Array.from({ length: this.int(least, most) }, (_, position) => make(position));
  }

  /** Different choices, in a random order. */
  some(least, most, choices) {
    const left = [...choices];
    return this.list(least, Math.min(most, left.length), () => left.splice(this.int(0, left.length - 1), 1)[0]);
  }

  /** The fields or nothing, to spread into an object. */
  maybe(probability, makeFields) {
    return this.chance(probability) ? makeFields() : {};
  }

  /** Records that the operator `name` of the table `kind` is in use, and returns the name. */
  use(kind, name) {
    this.drawn.push([kind, name]);
    return name;
  }

  /** Picks a row of `table`, which maps operators to functions, and returns {operator: function(this, ...args)}. */
  operator(kind, table, ...args) {
    const name = this.use(kind, this.deal(table, Object.keys(table)));
    return { [name]: table[name](this, ...args) };
  }
}
