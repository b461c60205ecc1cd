// Aggregation stages, views, spilling, and what a pipeline's buffers do about expiry.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { beforeDeadline, ids, sharedServer, startServer } from './support/index.js';

const server = await sharedServer();

const SALES = [
  { _id: 1, item: 'tea', qty: 2, tags: ['hot', 'dry'] },
  { _id: 2, item: 'jam', qty: 7, tags: [] },
  { _id: 3, item: 'tea', qty: 5, tags: ['hot'] },
  { _id: 4, item: 'oil', qty: 1 },
];

async function shop() {
  const db = server.freshDb();
  await db.collection('sales').insertMany(SALES);
  await db.collection('items').insertMany([
    { _id: 1, name: 'tea', price: 3 },
    { _id: 2, name: 'jam', price: 4 },
  ]);
  return { db, run: (stages, options) => db.collection('sales').aggregate(stages, options).toArray() };
}

const range = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const JOIN = { $lookup: { from: 'items', localField: 'item', foreignField: 'name', as: 'found' } };

test('grouping stages count, total and bucket', async () => {
  const { run } = await shop();
  const [result] = await run([
    {
      $facet: {
        total: [{ $group: { _id: '$item', qty: { $sum: '$qty' } } }, { $sort: { qty: -1, _id: 1 } }, { $limit: 2 }],
        count: [{ $unwind: '$tags' }, { $count: 'n' }],
        common: [{ $sortByCount: '$item' }, { $limit: 1 }],
        fixed: [{ $bucket: { groupBy: '$qty', boundaries: [0, 2, 6], default: 'more' } }],
        even: [{ $bucketAuto: { groupBy: '$qty', buckets: 2, granularity: '1-2-5' } }],
      },
    },
  ]);
  assert.deepEqual(result, {
    total: [
      { _id: 'jam', qty: 7 },
      { _id: 'tea', qty: 7 },
    ],
    count: [{ n: 3 }],
    common: [{ _id: 'tea', count: 2 }],
    fixed: [
      { _id: 0, count: 1 },
      { _id: 2, count: 2 },
      { _id: 'more', count: 1 },
    ],
    even: [
      { _id: { min: 0.5, max: 5 }, count: 2 },
      { _id: { min: 5, max: 10 }, count: 2 },
    ],
  });
});

test('a filter moves forward only past stages that leave its fields alone', async () => {
  const { run } = await shop();
  const found = async (...stages) => (await run(stages)).map((sale) => sale._id);
  assert.deepEqual(await found({ $set: { qty: { $add: ['$qty', 1] } } }, { $match: { qty: 2 } }), [4]);
  assert.deepEqual(await found({ $unset: 'item' }, { $match: { item: 'tea' } }), []);
  assert.deepEqual(await found({ $unwind: '$tags' }, { $match: { tags: 'dry' } }), [1]);
  assert.deepEqual(await found({ $sort: { qty: 1 } }, { $limit: 2 }, { $match: { item: 'tea' } }), [1]);
  assert.deepEqual(await found(JOIN, { $match: { 'found.price': 4 } }), [2]);
});

test('$lookup uses the index of the other collection', async () => {
  const { db, run } = await shop();
  const items = db.collection('items');
  await items.createIndex({ name: 1 });
  const prices = await run([JOIN, { $project: { _id: 0, price: '$found.price' } }]);
  assert.deepEqual(prices, [{ price: [3] }, { price: [4] }, { price: [3] }, { price: [] }]);
  const [stats] = await items.aggregate([{ $indexStats: {} }, { $match: { name: 'name_1' } }]).toArray();
  assert.ok(stats.accesses.ops > 0);
});

test('a correlated $lookup and its $unwind go on across batches', async () => {
  const { run } = await shop();
  const pipeline = [{ $match: { $expr: { $gt: ['$price', { $size: '$$tags' }] } } }, { $skip: 0 }];
  const rows = await run(
    [
      { $match: { item: 'tea' } },
      { $lookup: { from: 'items', let: { tags: '$tags' }, pipeline, as: 'dearer' } },
      { $unwind: { path: '$dearer', includeArrayIndex: 'at' } },
    ],
    { batchSize: 1 },
  );
  assert.deepEqual(
    rows.map((row) => `${row._id} ${row.at} ${row.dearer.name}`),
    ['1 0 tea', '1 1 jam', '3 0 tea', '3 1 jam'],
  );
});

test('$lookup draws anew for each document from a view that is random', async () => {
  const { db, run } = await shop();
  await db.createCollection('dice', { viewOn: 'items', pipeline: [{ $limit: 1 }, { $set: { roll: { $rand: {} } } }] });
  const joins = [
    { from: 'dice', pipeline: [] },
    { from: 'dice', localField: 'absent', foreignField: 'absent' },
    { from: 'dice', localField: 'same', foreignField: 'name' },
  ];
  for (const join of joins) {
    const joined = await run([{ $set: { same: 'tea' } }, { $lookup: { ...join, as: 'found' } }]);
    assert.equal(new Set(joined.map(({ found }) => found[0].roll)).size, SALES.length);
  }
});

test('$graphLookup visits a cycle once', async () => {
  const ring = server.freshDb().collection('ring');
  await ring.insertMany(range(3, (i) => ({ _id: i, next: (i + 1) % 3 })));
  const search = { from: 'ring', startWith: '$next', connectFromField: 'next', connectToField: '_id' };
  const [{ path }] = await ring
    .aggregate([{ $match: { _id: 0 } }, { $graphLookup: { ...search, as: 'path', depthField: 'depth' } }])
    .toArray();
  assert.deepEqual(Object.fromEntries(path.map((step) => [step._id, step.depth])), { 1: 0, 2: 1, 0: 2 });
});

test('$redact, $unionWith, $documents and $sample', async () => {
  const { db, run } = await shop();
  const secret = { $cond: ['$hide', '$$PRUNE', '$$DESCEND'] };
  const documents = [{ a: [{ hide: true }, { b: 1 }, 2] }, { hide: true }];
  assert.deepEqual(await db.aggregate([{ $documents: documents }, { $redact: secret }]).toArray(), [
    { a: [{ b: 1 }, 2] },
  ]);
  const sample = await run([{ $unionWith: 'items' }, { $sample: { size: 5 } }]);
  assert.equal(new Set(sample.map((row) => JSON.stringify(row))).size, 5);
});

test('$out keeps the indexes of its target, and changes nothing if it fails', async () => {
  const { db, run } = await shop();
  const copy = db.collection('copy');
  await copy.createIndex({ item: 1 }, { unique: true });
  await run([{ $match: { _id: { $gt: 1 } } }, { $out: 'copy' }], { batchSize: 0 });
  await assert.rejects(run([{ $out: 'copy' }]), { code: 11000 });
  assert.deepEqual(await ids(copy), [2, 3, 4]);
  assert.deepEqual((await db.listCollections().toArray()).map((entry) => entry.name).sort(), [
    'copy',
    'items',
    'sales',
  ]);
});

test('$merge updates by a unique field and inserts the rest', async () => {
  const { db, run } = await shop();
  const stages = [
    { $project: { _id: 0, name: '$item', sold: '$qty' } },
    { $merge: { into: 'items', on: 'name', whenMatched: [{ $set: { sold: { $sum: ['$sold', '$$new.sold'] } } }] } },
  ];
  await assert.rejects(run(stages), { code: 51183 });
  await db.collection('items').createIndex({ name: 1 }, { unique: true });
  await run(stages);
  assert.deepEqual(await db.collection('items').find().sort({ name: 1 }).project({ _id: 0 }).toArray(), [
    { name: 'jam', price: 4, sold: 7 },
    { name: 'oil', sold: 1 },
    { name: 'tea', price: 3, sold: 7 },
  ]);
});

test('views stack, can be joined, and cannot read themselves', async () => {
  const { db, run } = await shop();
  await db.createCollection('large', { viewOn: 'sales', pipeline: [{ $match: { qty: { $gt: 1 } } }] });
  await db.createCollection('named', { viewOn: 'large', pipeline: [{ $project: { name: '$item' } }] });
  assert.deepEqual(await ids(db.collection('named'), { name: 'tea' }), [1, 3]);
  const joined = await run([{ $lookup: { ...JOIN.$lookup, from: 'named' } }]);
  assert.deepEqual(
    joined.map((row) => row.found.length),
    [2, 1, 2, 0],
  );
  await assert.rejects(db.command({ collMod: 'large', viewOn: 'named', pipeline: [] }), { code: 5 });
  await assert.rejects(db.command({ collMod: 'large', viewOn: 'sales', pipeline: [{ $unionWith: 'named' }] }), {
    code: 5,
  });
});

test('pipelines are bounded in length, nesting and result size', async () => {
  const { run } = await shop();
  assert.equal((await run(range(1000, () => ({ $skip: 0 })))).length, SALES.length);
  await assert.rejects(run(range(1001, () => ({ $skip: 0 }))), { code: 7749501 });
  const nested = (depth) => (depth === 0 ? [] : [{ $unionWith: { coll: 'items', pipeline: nested(depth - 1) } }]);
  assert.equal((await run(nested(20))).length, SALES.length + 2 * 20);
  await assert.rejects(run(nested(21)), { code: 232 });
  await assert.rejects(run(range(40, () => ({ $set: { a: '$$ROOT', b: '$$ROOT' } }))), { code: 10334 });
  await assert.rejects(run([{ $planCacheStats: {} }]), { code: 238, message: /\$planCacheStats/ });
});

test('sorts and groups give the same result when they spill, unless the disk is forbidden', async (t) => {
  const small = await startServer(t, {
    parameters: {
      internalQueryMaxBlockingSortMemoryUsageBytes: 20_000,
      internalDocumentSourceGroupMaxMemoryBytes: 20_000,
    },
  });
  const [count, groups] = [6000, 500];
  const rows = small.db().collection('rows');
  await rows.insertMany(range(count, (i) => ({ _id: i, key: i % groups })));
  const members = (key) => range(count / groups, (i) => key + i * groups);

  const sort = [{ $sort: { key: 1, _id: 1 } }];
  const sorted = await rows.aggregate(sort).toArray();
  assert.deepEqual(
    sorted.map((row) => row._id),
    range(groups, members).flat(),
  );
  const group = [{ $group: { _id: '$key', all: { $push: '$_id' }, none: { $push: '$absent' } } }];
  const grouped = await rows.aggregate(group).toArray();
  assert.deepEqual(
    grouped.sort((a, b) => a._id - b._id),
    range(groups, (key) => ({ _id: key, all: members(key), none: [] })),
  );
  const facets = { all: [{ $count: 'n' }], last: [{ $skip: count - 1 }] };
  assert.deepEqual(await rows.aggregate([{ $facet: facets }]).toArray(), [
    { all: [{ n: count }], last: [{ _id: count - 1, key: groups - 1 }] },
  ]);
  for (const stages of [sort, group]) {
    await assert.rejects(rows.aggregate(stages, { allowDiskUse: false }).toArray(), { code: 292 });
  }
});

/** Cursors whose stages hold the codes 1 to 5, which last until the given time. */
async function cursorsHoldingCodes(until) {
  const db = server.freshDb();
  const codes = db.collection('codes');
  await db.collection('users').insertMany(range(6, (i) => ({ _id: i, kind: 'user' })));
  await codes.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await codes.insertMany(range(6, (i) => ({ _id: i, n: -i, kind: 'user', uses: [1, 2, 3], ...(i > 0 && { until }) })));
  const join = { $lookup: { from: 'codes', localField: 'kind', foreignField: 'kind', as: 'codes' } };
  const cursors = [
    codes.aggregate([{ $project: { n: { $abs: '$n' } } }, { $sort: { n: -1 } }], { batchSize: 1 }),
    codes.aggregate([{ $sort: { _id: -1 } }, { $unwind: '$uses' }], { batchSize: 1 }),
    db.collection('users').aggregate([join], { batchSize: 1 }),
  ];
  const first = await Promise.all(cursors.map((cursor) => cursor.next()));
  assert.deepEqual([first[0]._id, first[1]._id, first[2].codes.length], [5, 5, 6]);
  return cursors;
}

test('a getMore returns nothing that expired while a stage held it', async () => {
  const cursors = await beforeDeadline(cursorsHoldingCodes);
  const [sorted, unwound, joined] = await Promise.all(cursors.map((cursor) => cursor.toArray()));
  assert.deepEqual(sorted, [{ _id: 0, n: 0 }]);
  assert.deepEqual(
    unwound.map((row) => row._id),
    [0, 0, 0],
  );
  assert.deepEqual(
    joined.map((row) => row.codes.length),
    [1, 1, 1, 1, 1],
  );
});

test('a stage that gives an option twice is refused', async () => {
  class Twice extends Map {
    entries() {
      return [['from', 'a'], ['pipeline', []], ['as', 'first'], ['as', 'second']].values();
    }
  }
  const command = { aggregate: 'c', pipeline: [{ $lookup: new Twice() }], cursor: {} };
  await assert.rejects(server.freshDb().command(command), { code: 40413 });
});
