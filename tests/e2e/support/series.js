// A time-series collection and a plain one with the same readings, which must give the same answers.
import assert from 'node:assert/strict';
import { isDocument, show } from '../../differential/notation.js';

export const EXACT = { promoteValues: false, bsonRegExp: true };
export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

export function createSeries(db, name, options = {}) {
  return db.createCollection(name, { timeseries: { timeField: 'at', metaField: 'm' }, ...options });
}

/** Packs every reading into columns. */
export function pack(collection) {
  return collection.db.command({ compact: collection.collectionName });
}

export function steer(collection, removal) {
  return collection.db.command({ collMod: collection.collectionName, index: { name: '_time_', removal } });
}

/** A reading comes back with its time and its meta field first. */
function canonical(document) {
  const fields = Object.entries(document).sort(([a], [b]) => (a < b ? -1 : 1));
  return show(Object.fromEntries(fields));
}

async function outcome(collection, ask, isOrdered) {
  try {
    const answer = await ask(collection);
    const rows = [answer].flat().map((row) => (isDocument(row) ? canonical(row) : show(row)));
    return isOrdered ? rows : rows.sort();
  } catch (error) {
    if (error.errorResponse === undefined) {
      throw error;
    }
    return { code: error.code };
  }
}

export class Twins {
  static async create(db, options) {
    return Object.assign(new Twins(), {
      series: await createSeries(db, 'series', options),
      plain: await db.createCollection('plain', options?.collation && { collation: options.collation }),
    });
  }

  insert(readings) {
    return Promise.all([this.series.insertMany(readings), this.plain.insertMany(readings)]);
  }

  /** Asks both, and gives the number of rows in their answer. `what` is for the message. */
  async agree(what, ask, { isOrdered = false } = {}) {
    const [actual, expected] = await Promise.all([this.series, this.plain].map((each) => outcome(each, ask, isOrdered)));
    if (actual.length !== undefined && expected.length !== undefined) {
      const at = expected.concat([undefined]).findIndex((row, i) => row !== actual[i]);
      assert.ok(at === -1, `${show(what)}: of ${expected.length} rows, row ${at} is\n${actual[at]}, not\n${expected[at]}`);
    } else {
      assert.deepEqual(actual, expected, show(what));
    }
    return expected.length ?? 0;
  }
}
