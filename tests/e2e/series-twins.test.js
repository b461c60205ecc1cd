// Holds a time-series collection against a plain one with the same readings, under generated reads and writes.
// EBB_SEED and EBB_ROUNDS give other and longer runs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal128, Double, Long, ObjectId } from 'mongodb';
import * as filters from '../differential/generate/filters.js';
import { Random } from '../differential/generate/random.js';
import * as values from '../differential/generate/values.js';
import { isValid } from './support/backlog.js';
import { sharedServer } from './support/index.js';
import { DAY_MS, EXACT, HOUR_MS, pack, Twins } from './support/series.js';

const SEED = Number(process.env.EBB_SEED ?? 1);
const ROUNDS = Number(process.env.EBB_ROUNDS ?? 4);
const server = await sharedServer();

// Readings lie in the first half of each of four days, and lifetimes end in second halves. So nothing expires in a run.
const START = Date.now() - 4.75 * DAY_MS;
const lifetimeS = (days) => Math.round((Date.now() - START - (days - 0.25) * DAY_MS) / 1000);
const time = (r) => new Date(START + r.int(0, 3) * DAY_MS + r.int(0, 719) * 60_000 * r.pick([1, 1, 0.01]));

const LABELS = [
  ...[1, 2, 3].flatMap((id) => ['a', 'B'].map((site) => ({ id, site }))),
  ...[{ id: [1, 3] }, { id: null }, {}, [{ id: 2 }, 7], 'a', 'A', 7, 2.5, null, undefined, { id: 1, note: 'x'.repeat(300) }],
];
const NUMBERS = [-0, NaN, Infinity, 1e300, 0.1 + 0.2, 2 ** 31 - 1, Long.MAX_VALUE, Decimal128.fromString('1.5'), '3', null];

function reading(r, _id, isRegular) {
  const label = isRegular ? LABELS[0] : r.pick(LABELS);
  const odd = () => (!isRegular && r.chance(0.02) ? r.pick([...NUMBERS, [1, 2], true]) : undefined);
  return {
    _id,
    at: time(r),
    ...(label !== undefined && { m: label }),
    x: odd() ?? r.int(-5, 50),
    ...r.maybe(isRegular ? 1 : 0.8, () => ({ y: odd() ?? new Double(r.int(-40, 40) / 4) })),
    z: { k: r.pick(values.WORDS), ...r.maybe(0.5, () => ({ l: Long.fromInt(r.int(0, 9)) })) },
    ...r.maybe(isRegular ? 0 : 0.03, () => ({ ...values.document(r, _id), id: new ObjectId() })),
  };
}

const compare = (r, operand) => ({ [r.pick(['$eq', '$ne', '$lt', '$lte', '$gt', '$gte'])]: operand });

function labelFilter(r) {
  return r.either(
    () => ({ m: r.pick(LABELS) ?? null }),
    () => ({ m: compare(r, r.pick(LABELS) ?? null) }),
    () => ({ m: { $in: r.some(0, 4, LABELS).map((label) => label ?? null) } }),
    () => ({ 'm.id': r.pick([1, 2, null, compare(r, 2), { $in: [1, 3] }]) }),
    () => ({ 'm.site': r.pick(['a', 'b', { $exists: false }]) }),
  );
}

function condition(r, depth = 1) {
  return r.either(
    () => labelFilter(r),
    () => ({ at: { ...compare(r, time(r)), ...r.maybe(0.5, () => compare(r, time(r))) } }),
    () => ({ [r.pick(['x', 'y', 'z.l'])]: compare(r, r.chance(0.8) ? r.int(-24, 200) / 4 : r.pick(NUMBERS)) }),
    () => ({ [r.pick(['x', 'y', 'z.k', 'z.l', 'z', 'x.q', 'none'])]: filters.condition(r, r.pick(['i', 's'])) }),
    () => ({ $expr: { [r.pick(['$eq', '$lt', '$gte'])]: r.pick([['$at', time(r)], ['$m.id', 2], ['$x', '$y']]) } }),
    () => (depth > 0 ? { [r.pick(['$or', '$nor'])]: r.list(1, 3, () => condition(r, depth - 1)) } : {}),
  );
}

const filter = (r) => Object.assign({}, ...r.list(0, 2, () => condition(r)));

function group(r) {
  const zone = () => r.maybe(0.3, () => ({ timezone: r.pick(['Asia/Kathmandu', '-03:07']) }));
  const hour = { $dateTrunc: { date: '$at', unit: r.pick(['minute', 'hour', 'day', 'week']), binSize: r.pick([1, 2, 7]), ...zone() } };
  const text = { $dateToString: { date: '$at', format: r.pick(['%Y-%m-%d', '%H', '%%%H:%M', '%S']), ...zone() } };
  // Under a collation, or among 1 and 1.0, the value that stands for a group depends on the order of the readings.
  const _id = r.pick([null, '$m.id', hour, { hour, id: '$m.id' }, text, { $hour: { date: '$at', ...zone() } }, { $type: '$m' }, '$z.l']);
  const sums = r.list(1, 3, (i) => [`f${i}`, { [r.pick(['$sum', '$avg'])]: r.pick(['$z.l', '$none', '$m.id', 1, 2.5]) }]);
  const ends = r.list(0, 2, (i) => [`e${i}`, { [r.pick(['$min', '$max'])]: r.pick(['$at', '$z.l', '$_id']) }]);
  return { $group: { _id, ...Object.fromEntries([...sums, ...ends]) } };
}

const READS = [
  (r, query) => ({ find: query, batchSize: r.pick([37, 1000]), hint: r.pick([undefined, { $natural: -1 }]) }),
  (r, query) => ({ find: query, projection: r.pick([{ x: 1 }, { m: 1, 'z.k': 1 }, { z: 0 }]) }),
  (r, query) => ({ find: query, sort: { at: values.direction(r), _id: 1 }, skip: r.int(0, 3), limit: r.int(1, 40) }),
  (r, query) => ({ find: query, sort: { at: values.direction(r) }, limit: r.pick([0, 1, 5, 700]), projection: { _id: 0, at: 1 } }),
  (r, query) => ({ pipeline: [{ $match: query }, { $skip: r.pick([0, 3, 1500]) }, { $count: 'n' }] }),
  (r, query) => ({ pipeline: [{ $match: query }, group(r)] }),
  (r, query) => ({ pipeline: [{ $match: query }, group(r)] }),
  (r, query) => ({
    pipeline: [
      { $match: { $and: [query, { x: { $type: 'int', $lt: 99 }, y: { $gte: -99, $lte: 99, $not: { $in: [0, 1.5, 0.1 + 0.2] } } }] } },
      { $group: { _id: '$m.id', sum: { $sum: '$x' }, mean: { $avg: '$y' }, low: { $min: '$y' }, top: { $max: '$x' } } },
    ],
  }),
  (r, query) => ({
    pipeline: [
      { $match: query },
      { $sort: { ...r.maybe(0.5, () => ({ 'm.id': 1 })), at: values.direction(r) } },
      { $group: { _id: '$m.id', at: { [r.pick(['$first', '$last'])]: '$at' } } },
    ],
  }),
  (r, query) => ({ pipeline: [{ $match: query }, { $group: { _id: '$m.id', at: { [r.pick(['$min', '$max'])]: '$at' } } }] }),
];

async function read(r, twins, count) {
  let rows = 0;
  for (let i = 0; i < count; i++) {
    const what = r.deal(READS)(r, filter(r));
    const { find, pipeline, ...options } = what;
    const ask = (each) => (find ? each.find(find, { ...options, ...EXACT }) : each.aggregate(pipeline, EXACT)).toArray();
    rows += await twins.agree(what, ask, { isOrdered: 'sort' in options });
  }
  await twins.agree('count', (each) => each.estimatedDocumentCount());
  return rows;
}

async function write(r, twins) {
  const doomed = { $and: [condition(r), { x: r.int(0, 50) }] };
  await twins.agree({ doomed }, (each) => each.deleteMany(doomed));
  const one = { _id: r.int(0, 1000) };
  await twins.agree({ one }, (each) => each.findOneAndDelete(one, EXACT));
  const relabelled = { 'm.site': r.pick(['a', 'B']), 'm.id': { $type: 'int' } };
  const change = r.pick([{ $inc: { 'm.id': r.pick([1, -1]) } }, { $set: { 'm.site': 'a' } }]);
  await twins.agree({ relabelled, change }, (each) => each.updateMany(relabelled, change));
}

async function exercise(seed, { expires, collation }) {
  const r = new Random(seed);
  r.documents = values.documents(r); // For operands.
  const db = server.freshDb();
  const twins = await Twins.create(db, collation && { collation });
  let rows = 0;
  let id = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const isRegular = round % 4 === 0;
    await twins.insert(r.list(...(isRegular ? [2500, 4500] : [100, 600]), () => reading(r, id++, isRegular)));
    if (round === 1) {
      await twins.series.createIndex({ 'm.id': 1, at: -1 });
      await expires?.(twins);
    }
    await (round % 2 === 0 ? pack(twins.series) : write(r, twins));
    rows += await read(r, twins, 30);
    assert.ok(await isValid(db, 'series'));
  }
  assert.ok(rows > 1000);
}

test('a time-series collection answers as a plain one does', () => exercise(SEED, {}));

test('it does so under a collation', () => exercise(SEED + 1000, { collation: { locale: 'en', strength: 2 } }));

for (const paused of [false, true]) {
  test(`it does so with two lifetimes, while removal is ${paused ? 'paused' : 'running'}`, () => {
    const expires = async ({ series, plain }) => {
      const expireAfterSeconds = lifetimeS(1);
      const partial = { name: 'short', expireAfterSeconds: lifetimeS(2), partialFilterExpression: { 'm.site': 'B' } };
      const index = { name: '_time_', removal: { paused } };
      await series.db.command({ collMod: 'series', expireAfterSeconds, index });
      await plain.createIndex({ at: 1 }, { expireAfterSeconds });
      await Promise.all([series, plain].map((each) => each.createIndex({ at: -1 }, partial)));
      assert.equal(await series.countDocuments({ at: { $lt: new Date(START + 13 * HOUR_MS) } }), 0);
    };
    return exercise(SEED + 2000 + paused, { expires });
  });
}
