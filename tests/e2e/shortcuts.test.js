// Requests that the planner and the pipeline answer with less work than they spell out: the same result, and the work.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sharedServer } from './support/index.js';

const server = await sharedServer();
const range = (count, make = (i) => i) => Array.from({ length: count }, (_, i) => make(i));

const ODD_USERS = [{}, { user: null }, { user: [] }, { user: [5, 6] }, { user: { a: 5 } }, { user: 'five' }];
const db = server.freshDb();
const orders = db.collection('orders');
await orders.insertMany([
  ...range(400, (i) => ({ _id: i, user: i % 40, kind: i % 4, at: 1000 - i, tags: [(i * 7) % 401, 900 - i] })),
  ...ODD_USERS.map((odd, i) => ({ _id: 400 + i, kind: 1, at: i, ...(i % 2 === 0 && { tags: [] }), ...odd })),
]);
await orders.createIndexes([{ key: { user: 1 } }, { key: { at: 1 } }, { key: { tags: 1 } }]);
await db.collection('users').insertMany(range(40, (i) => ({ _id: i, code: i, boss: i >> 1, team: i % 3 })));

/** The result, and how many documents the server has read for it. */
async function run(name, stages) {
  const examined = async () => (await db.admin().serverStatus()).metrics.queryExecutor.scannedObjects;
  const before = await examined();
  const rows = await db.collection(name).aggregate(stages, { batchSize: 10000 }).toArray();
  return { rows, read: (await examined()) - before };
}

const FENCE = { $redact: '$$KEEP' }; // Nothing moves past it.
const fenced = (stages) => stages.flatMap((stage) => [FENCE, stage]);
const unordered = (rows) => rows.map((row) => JSON.stringify(row)).sort();

async function assertShortcut(stages, readMax, name = 'orders') {
  const { rows, read } = await run(name, stages);
  const plain = await run(name, fenced(stages));
  assert.ok(rows.length > 0, JSON.stringify(stages));
  assert.deepEqual(unordered(rows), unordered(plain.rows), JSON.stringify(stages));
  assert.ok(read > 0 && read <= readMax, `${read} read for ${JSON.stringify(stages)}`);
  return rows;
}

const JOIN = { $lookup: { from: 'users', localField: 'user', foreignField: '_id', as: 'by' } };
const RENAME = { $project: { who: '$user', user: '$kind', at: 1 } };
const GROUP = { $group: { _id: '$user', sum: { $sum: '$at' } } };
const UNION = { $unionWith: { coll: 'orders', pipeline: [{ $set: { copy: true } }] } };

test('each condition of a filter runs as early as it can', async () => {
  await assertShortcut([{ $set: { twice: { $add: ['$at', '$at'] } } }, { $match: { user: 5, twice: { $gt: 1500 } } }], 11);
  await assertShortcut([{ $unwind: '$tags' }, { $match: { $and: [{ tags: { $gt: 600 } }, { user: 5 }] } }], 11);
  await assertShortcut([JOIN, { $match: { user: 7, 'by.team': 1 } }], 11);
  await assertShortcut([RENAME, { $match: { who: 5, user: 1 } }], 11);
  await assertShortcut([RENAME, { $match: { $or: [{ who: 7 }, { who: null }], $nor: [{ user: 2 }] } }], 15);
  await assertShortcut([RENAME, { $match: { 'who.a': 5, $expr: { $eq: ['$user', 1] } } }], 406);
  await assertShortcut([RENAME, UNION, { $match: { who: 7, at: { $gt: 900 } } }], 800);
  await assertShortcut([UNION, UNION, { $set: { n: 1 } }, { $match: { user: 7, n: 1 } }], 30);
});

test('a filter on the id of a group runs before it, unless it tells members apart', async () => {
  await assertShortcut([GROUP, { $match: { _id: { $in: [5, 'five'] }, sum: { $gte: 0 } } }], 12);
  await assertShortcut([{ $group: { _id: { u: '$user', k: '$kind' } } }, { $match: { '_id.u': 5 } }], 11);
  for (const _id of [null, { $exists: true }, { $type: 'null' }, { $ne: 5 }, { $in: [null, 5] }]) {
    await assertShortcut([GROUP, { $match: { _id } }], 406);
  }
});

test('a sort and a skip go before a join', async () => {
  const page = await assertShortcut([JOIN, { $sort: { at: -1 } }, { $skip: 200 }, { $limit: 3 }], 10);
  assert.deepEqual(page.map((row) => row._id), [200, 201, 202]);
  await assertShortcut([JOIN, { $sort: { 'by.code': -1, _id: 1 } }, { $limit: 3 }], 500);
  await assertShortcut([JOIN, { $unwind: '$by' }, { $sort: { at: 1 } }, { $skip: 1 }, { $limit: 3 }], 500);
});

test('a filter after an unwound join narrows its search', async () => {
  const join = { $lookup: { from: 'orders', localField: 'team', foreignField: 'kind', pipeline: [{ $unset: 'tags' }], as: 'o' } };
  await assertShortcut([join, { $unwind: '$o' }, { $match: { 'o.user': 6 } }], 600, 'users');
  const kept = { $unwind: { path: '$o', preserveNullAndEmptyArrays: true, includeArrayIndex: 'i' } };
  await assertShortcut([{ $limit: 3 }, join, kept, { $match: { 'o.user': { $in: [6, null] } } }], 1300, 'users');
});

test('stages of a join that use no variable run once or twice', async () => {
  const counts = [{ $group: { _id: '$kind', n: { $sum: 1 } } }, { $match: { $expr: { $eq: ['$_id', '$$team'] } } }];
  const join = { $lookup: { from: 'orders', let: { team: '$team' }, pipeline: counts, as: 'o' } };
  const { rows, read } = await run('users', [join]);
  assert.deepEqual(rows.map((row) => row.o), range(40, (i) => [{ _id: i % 3, n: i % 3 === 1 ? 106 : 100 }]));
  assert.ok(read <= 40 + 2 * 406, `${read} read`);

  const pair = { $lookup: { from: 'orders', pipeline: [{ $match: { _id: { $lt: 2 } } }], as: 'o' } };
  const unwound = await db.collection('users').aggregate([pair, { $unwind: '$o' }], { batchSize: 7 }).toArray();
  assert.deepEqual(unwound.map((row) => [row._id, row.o._id]), range(80, (i) => [i >> 1, i % 2]));
});

test('searches of a graph share their work, with an index or without', async () => {
  const bosses = (i) => (i < 2 ? [0] : [i >> 1, ...bosses(i >> 1)]);
  for (const connectToField of ['_id', 'code']) {
    const search = { from: 'users', startWith: '$boss', connectFromField: 'boss', connectToField, as: 'up' };
    const { rows, read } = await run('users', [{ $graphLookup: search }]);
    assert.deepEqual(rows.map((row) => row.up.map((boss) => boss._id)), range(40, bosses));
    assert.ok(read <= 3 * 40, `${read} read`);
    const restricted = await run('users', [{ $graphLookup: { ...search, restrictSearchWithMatch: { _id: { $ne: 4 } } } }]);
    assert.deepEqual(restricted.rows[39].up.map((boss) => boss._id), [19, 9]);
  }
});

test('an $or is read branch by branch: nested, in $expr, or beside a long list', async () => {
  const match = (filter, readMax) => assertShortcut([{ $match: filter }], readMax);
  await match({ $or: [{ at: 1 }, { kind: 3, $or: [{ user: 7 }, { tags: 21 }] }] }, 30);
  await match({ $expr: { $or: [{ $eq: ['$user', 5] }, { $eq: ['$user', 9] }] } }, 21);
  await match({ at: { $in: range(3000, (i) => 3 * i) }, $or: range(8, (user) => ({ user, kind: user % 4 })) }, 400);
  await match({ $or: range(40, (user) => ({ user, kind: 1 })) }, 1000);
});

test('an index of arrays gives the first rows of a sort', async () => {
  for (const direction of [1, -1]) {
    const sort = { $sort: { tags: direction, _id: direction } };
    await assertShortcut([sort, { $limit: 20 }], 40);
    const all = await run('orders', [sort, { $skip: 3 }, { $limit: 1000 }]);
    assert.deepEqual(all.rows, (await run('orders', [FENCE, sort, { $skip: 3 }])).rows);
  }
});

test('indexes that would read the same entries do not race', async () => {
  const wide = db.collection('wide');
  await wide.insertMany(range(300, (i) => ({ a: i % 2, z: i })));
  await wide.createIndexes(range(5, (i) => ({ key: { a: 1, [`f${i}`]: 1 } })));
  const { queryPlanner } = await wide.find({ a: 1, z: 1 }).explain();
  assert.equal(queryPlanner.trialKeysExamined, 0);
});

test('$in in an expression finds the members of a long list', async () => {
  const filter = { $expr: { $in: ['$user', [[5, 6], null, 'FIVE', ...range(100, (i) => 138 - i)]] } };
  const found = await orders.distinct('_id', filter, { collation: { locale: 'en', strength: 2 } });
  assert.deepEqual(found, [...range(10, (i) => 39 + 40 * i), 401, 403, 405]);
});

test('a transaction that works through a queue sees what it puts back', async () => {
  for (const direction of [1, -1]) {
    const queue = db.collection(`queue${direction}`);
    await queue.insertMany(range(300, (i) => ({ _id: direction * i })));
    await db.client.withSession((session) =>
      session.withTransaction(async () => {
        const take = async () => (await queue.findOneAndDelete({}, { sort: { _id: direction }, session }))?._id;
        const remove = (count) => queue.deleteMany({ _id: { $in: range(count, (i) => direction * i) } }, { session });
        await remove(100);
        assert.deepEqual([await take(), await take()], [direction * 100, direction * 101]);
        await remove(200);
        assert.deepEqual([await take(), await take()], [direction * 200, direction * 201]);
        await queue.insertOne({ _id: direction * 50 }, { session });
        assert.deepEqual([await take(), await take()], [direction * 50, direction * 202]);
        assert.equal(await queue.countDocuments({ _id: { $gt: -150, $lt: 150 } }, { session }), 0);
        assert.equal(await queue.countDocuments({}, { session }), 97);
      }),
    );
  }
});

test('a condition on a path passes stages that change other parts of its field', async () => {
  const odd = [5, [], [5], [5, { b: 1 }], [[{ b: 1 }]], [{ c: [1] }, { b: 1, c: 2 }], { c: [] }, { b: [1], c: [{ d: 1 }, 2] }];
  const nested = db.collection('nested');
  await nested.insertMany([...odd, ...range(50, (b) => ({ b, c: [1, 2] }))].map((a, _id) => ({ _id, a })));
  await nested.createIndex({ 'a.b': 1 });
  const unwind = { $unwind: { path: '$a.c', preserveNullAndEmptyArrays: true } };
  const filters = [{ 'a.b': null }, { 'a.0.b': 1 }, { 'a.1.c': 2 }, { 'a.c': 2 }, { 'a.c.d': 1 }, { a: { b: 7 } }];
  for (const stage of [{ $unset: 'a.c' }, { $project: { 'a.b': 1 } }, unwind]) {
    await assertShortcut([stage, { $match: { 'a.b': 1 } }], 5, 'nested');
    for (const filter of filters) {
      const stages = [stage, { $match: filter }];
      assert.deepEqual(unordered((await run('nested', stages)).rows), unordered((await run('nested', fenced(stages))).rows));
    }
  }
});

test('$expr finds null and missing fields in an index, and tells them apart', async () => {
  const equal = async (value) => (await assertShortcut([{ $match: { $expr: { $eq: ['$user', value] } } }], 3)).map((row) => row._id);
  assert.deepEqual([await equal(null), await equal('$$REMOVE')], [[401], [400]]);
});

test('the rarest value of an $all bounds the scan, though it stands in the middle', async () => {
  const tagged = db.collection('tagged');
  await tagged.insertMany(range(300, (i) => ({ _id: i, tags: ['a', i, 'z'] })));
  await tagged.createIndex({ tags: 1 });
  await assertShortcut([{ $match: { tags: { $all: ['a', 7, 'z'] } } }], 5, 'tagged');
});

const FAILS_ON_ZERO = { $divide: [1, '$code'] };

test('$expr does not overtake the condition that guards it', async () => {
  const stages = [{ $set: { size: { $abs: '$code' } } }, { $set: { copy: '$size' } }];
  const { rows } = await run('users', [...stages, { $match: { copy: { $ne: 0 }, $expr: FAILS_ON_ZERO } }]);
  assert.equal(rows.length, 39);
});

test('a join without an index does not fail on a document that it never reaches', async () => {
  const search = { from: 'users', startWith: '$code', connectFromField: 'boss', connectToField: 'code', maxDepth: 2 };
  const $graphLookup = { ...search, as: 'chain', restrictSearchWithMatch: { $expr: FAILS_ON_ZERO } };
  const chainFrom = async (_id) => (await run('users', [{ $match: { _id } }, { $graphLookup }])).rows[0].chain;
  assert.deepEqual(new Set((await chainFrom(20)).map((user) => user._id)), new Set([20, 10, 5]));
  await assert.rejects(chainFrom(2), { code: 2 });
});

test('a long filter is not copied for every $unionWith', async () => {
  const { rows, read } = await run('orders', [UNION, UNION, { $match: { user: { $in: [7, 'x'.repeat(600000)] } } }]);
  assert.deepEqual([rows.length, read], [30, 406 + 406 + 10]);
});

test('a group of many paths gives each what it gives alone', async () => {
  const shapes = [
    { a: 1, b: { c: 2, d: { e: 3 } }, f: [4], g: null },
    { g: 5, b: { d: 6 }, other: 7 },
    { b: [{ c: 8 }, { d: [{ e: 9 }] }, 10], a: 11 },
    { a: 12, b: { c: [13], d: [{ e: 14 }] } },
    { b: 'text', f: { 0: 15 } },
    {},
  ];
  const wide = db.collection('wide');
  await wide.insertMany(shapes.map((shape, i) => ({ _id: i, half: i % 2, ...shape })));
  await wide.createIndex({ half: 1, _id: 1 });
  const paths = ['$a', '$b', '$b.c', '$b.d', '$b.d.e', '$b.x.y', '$f', '$f.0', '$g', '$g.h', '$$ROOT.a', '$a', '$_id'];
  const stagesFor = [
    (output) => [{ $group: { _id: null, ...output } }],
    (output) => [{ $sort: { half: 1, _id: 1 } }, { $group: { _id: '$half', ...output } }, { $sort: { _id: 1 } }],
    (output) => [{ $bucketAuto: { groupBy: '$_id', buckets: 2, output } }],
  ];
  for (const operator of ['$push', '$last']) {
    const fields = [...paths, { $type: '$a' }].map((input, i) => [`out${i}`, { [operator]: input }]);
    for (const stages of stagesFor) {
      const together = await wide.aggregate(stages(Object.fromEntries(fields))).toArray();
      assert.ok(together.length > 0);
      for (const [name, accumulator] of fields) {
        const alone = await wide.aggregate(stages({ [name]: accumulator })).toArray();
        const column = (rows) => rows.map((row) => row[name]);
        assert.deepEqual(column(together), column(alone), JSON.stringify(stages({ [name]: accumulator })));
      }
    }
  }
});
