// Readings that make mongod use each of its ways to compress a column. tests/tools/record-buckets.js records its
// buckets of them, so run that after a change here.
import { readFileSync } from 'node:fs';
import { Binary, BSONRegExp, Code, Decimal128, Double, Long, ObjectId, Timestamp } from 'mongodb';
import { Random } from '../../differential/generate/random.js';
import { parse, show } from '../../differential/notation.js';
import { EXACT } from '../../differential/connection.js';

export const TIME_SERIES = { timeField: 't', metaField: 'm' };
const START_MS = Date.UTC(2024, 0, 31, 23, 50);

const hex = (number, digits) => number.toString(16).padStart(digits, '0');
const long = (number) => Long.fromBigInt(BigInt.asIntN(64, number));
const bytes = (r, size) => Uint8Array.from(r.list(size, size, () => r.int(0, 1) * r.int(0, 255)));
/** The same for some rows on end. */
const phase = (row, choices) => choices[Math.floor(row / 23) % choices.length];
const bits = (r, row) => r.int(0, 2 ** phase(row, [0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 18, 28]) - 1);

/** Each gives the field `v` of one series. Undefined leaves it out. */
const COLUMNS = {
  ints: (r, row) => (r.chance(0.02) ? -(2 ** 31) : bits(r, row)),
  longs: (r, row) => long(BigInt(bits(r, row)) << BigInt(phase(row >> 1, [0, 9, 20, 44, 60]))),
  doubles: (r, row) => new Double(r.int(-999, 999) / phase(row, [1, 10, 100, 1e4, 1e8, 3, 1e-30])),
  edges: (r) => new Double(r.pick([0, -0, 1.5, NaN, Infinity, 2 ** 63, -(2 ** 63), 5e-324])),
  numbers: (r, row) => phase(row, [r.int(0, 9), new Double(row / 4), long(BigInt(row))]),
  decimals: (r, row) => new Decimal128(`${bits(r, row)}E${phase(row, [-2, -2, r.int(-1, 1)])}`),
  words: (r, row) => phase(row, ['', 'on', 'a longer text than fits', '\0']) + r.pick(['', 'a', 'b', 'é']),
  heads: (r, row) => r.pick(['a', 'b', 'q']) + 'x'.repeat(phase(row, [2, 7, 11, 15])),
  binaries: (r, row) => new Binary(bytes(r, phase(row, [0, 2, 7, 16, 17])), phase(row >> 1, [0, 128])),
  ids: (r, row) => new ObjectId(hex(0x65000000 + row * 9, 8) + hex(row >> 6, 10) + hex(row * 257 + r.int(0, 3), 6)),
  dates: (r, row) => new Date(row * 1000 - bits(r, row)),
  stamps: (r, row) => new Timestamp({ t: 1 + row, i: r.int(0, 3) }),
  bools: (r) => r.chance(0.3),
  codes: (r) => new Code(`f${r.int(0, 9)}`),
  steady: (_, row) => [7, undefined, 7, 8][(row >> 7) % 4],
  ramp: (_, row) => row * 3,
  repeated: (_, row) => phase(row, [null, new BSONRegExp('a', 'i'), {}, []]),
  sparse: (r, row) => (row > 5 && r.chance(0.1) ? row : undefined),
  documents: (r, row) =>
    r.chance(0.1)
      ? r.pick([undefined, {}])
      : {
          ...r.maybe(0.8, () => ({ a: bits(r, row) })),
          ...r.maybe(0.7, () => ({ in: r.maybe(0.98, () => ({ x: new Double(row / 10), y: r.pick(['p', 'q']) })) })),
          ...(row > 70 && { late: new Date(row), none: {} }),
        },
  reordered: (r, row) => phase(row, [{ a: row, b: r.int(0, 2) }, { b: 1, a: row }]),
  arrays: (r, row) => r.list(phase(row, [1, 0]), 4, (at) => (at === 2 ? { q: row, l: [row, 'z'] } : row + at)),
};

/** `count` for each series. One series has no meta value, one is out of order, and one reaches beyond 1970 and 2038. */
export function variedReadings(seed, count) {
  const r = new Random(seed);
  const timeOf = (name, row) =>
    ({ bools: r.int(0, count) * 500, dates: phase(row, [-2e12, 0, 1e12]) + row })[name] ?? row * 1000;
  return Object.entries(COLUMNS).flatMap(([name, make], series) =>
    r.list(count, count, (row) => {
      const v = make(r, row);
      return {
        _id: series * count + row,
        t: new Date(START_MS + timeOf(name, row)),
        ...(name !== 'ramp' && { m: series % 2 === 0 ? name : { kind: name, series } }),
        ...(v !== undefined && { v }),
      };
    }),
  );
}

export const RECORDED_BUCKETS = new URL('buckets.jsonl', import.meta.url);
export const recordedReadings = () => variedReadings(1, 400);
export const recordedBuckets = () => readFileSync(RECORDED_BUCKETS, 'utf8').trim().split('\n').map(parse);

/** As text, by `_id`. The order of a reading's own fields is not kept, but that inside them is. */
export function comparable(readings) {
  const sorted = (reading) => Object.fromEntries(Object.entries(reading).sort(([a], [b]) => (a < b ? -1 : 1)));
  return readings.toSorted((a, b) => a._id - b._id).map((reading) => show(sorted(reading)));
}

export async function readingsOf(collection, filter = {}) {
  return comparable(await collection.find(filter, EXACT).toArray());
}
