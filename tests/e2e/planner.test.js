// Which plan a query gets and how much it examines, as explain reports it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sharedServer } from './support/index.js';

const server = await sharedServer();

async function filled(indexes, count = 3000) {
  const collection = server.freshDb().collection('c');
  await collection.insertMany(
    Array.from({ length: count }, (_, i) => ({
      _id: i,
      user: i % 100,
      kind: i % 3,
      at: i,
      name: `n${String(i).padStart(6, '0')}`,
      tags: [i, i + 1],
      ...(i % 500 === 0 && { rare: i }),
    })),
  );
  for (const [key, options] of indexes) {
    await collection.createIndex(key, options);
  }
  return collection;
}

function stagesOf(stage) {
  return stage ? [stage.stage, ...stagesOf(stage.inputStage)] : [];
}

async function explain(collection, command) {
  const { queryPlanner, executionStats } = await collection.db.command({ explain: command });
  return {
    stages: stagesOf(queryPlanner.winningPlan).join(' '),
    returned: executionStats.nReturned,
    keys: executionStats.totalKeysExamined,
    docs: executionStats.totalDocsExamined,
    trial: queryPlanner.trialKeysExamined,
    top: executionStats.executionStages,
  };
}

async function assertFind(collection, options, expected) {
  const { stages, returned, keys, docs } = await explain(collection, { find: 'c', ...options });
  assert.deepEqual([stages, returned, keys, docs], expected);
}

test('equalities, ranges and prefixes examine only what they return', async () => {
  const c = await filled([[{ user: 1, at: -1 }], [{ name: 1 }]]);
  await assertFind(c, { filter: { kind: 1 } }, ['COLLSCAN', 1000, 0, 3000]);
  await assertFind(c, { filter: { _id: 7 } }, ['IDHACK', 1, 1, 1]);
  await assertFind(c, { filter: { _id: { $gt: 10, $lte: 15 } } }, ['FETCH IXSCAN', 5, 5, 5]);
  await assertFind(c, { filter: { user: 7, at: { $gte: 2000 } } }, ['FETCH IXSCAN', 10, 10, 10]);
  // As in MongoDB, one more key ends the strings, before the scan seeks to where the expression itself would be stored.
  await assertFind(c, { filter: { name: /^n00012/ } }, ['FETCH IXSCAN', 10, 11, 10]);
  await assertFind(c, { filter: { $expr: { $eq: ['$user', '$$u'] } }, let: { u: 7 } }, ['FETCH IXSCAN', 30, 30, 30]);
});

test('a regex is tried on the keys, and only the documents that pass are fetched', async () => {
  const c = await filled([[{ name: 1 }], [{ user: 1, name: -1 }]]);
  await assertFind(c, { filter: { name: /999$/ } }, ['FETCH IXSCAN', 3, 3000, 3]);
  const compound = { filter: { user: 7, name: /N002.07/i }, hint: { user: 1, name: -1 } };
  await assertFind(c, compound, ['FETCH IXSCAN', 10, 30, 10]);
  await c.insertMany([
    { _id: 'array', name: ['a', 'x999'] },
    { _id: 'regex', name: /999$/ },
  ]);
  const found = await c.find({ name: /999$/ }, { sort: { _id: 1 } }).toArray();
  assert.deepEqual(
    found.map(({ _id }) => _id),
    [999, 1999, 2999, 'array', 'regex'],
  );
});

test('a scan seeks over what its bounds leave out', async () => {
  const c = await filled([[{ kind: 1, at: 1 }]]);
  const { returned, keys } = await explain(c, { find: 'c', filter: { kind: { $gte: 0 }, at: { $in: [30, 2000] } } });
  assert.equal(returned, 2);
  assert.ok(keys <= 12, `${keys} keys`);
});

test('an index gives the sort in either direction, also across $in and $or', async () => {
  const c = await filled([[{ user: 1, at: -1 }], [{ kind: 1, at: 1 }]]);
  await assertFind(c, { filter: { user: 7 }, sort: { at: 1 }, limit: 3 }, ['LIMIT FETCH IXSCAN', 3, 3, 3]);
  const several = { filter: { user: { $in: [7, 8, 9] } }, sort: { at: -1 }, limit: 4 };
  await assertFind(c, several, ['LIMIT FETCH SORT_MERGE', 4, 6, 4]);
  const either = { $or: [{ user: 7 }, { kind: 1 }] };
  await assertFind(c, { filter: either, sort: { at: 1 }, limit: 4 }, ['LIMIT FETCH SORT_MERGE', 4, 6, 4]);
  assert.deepEqual(await c.find(either).sort({ at: 1 }).limit(4).batchSize(1).map((d) => d.at).toArray(), [1, 4, 7, 10]);
  await assertFind(c, { filter: { user: 7 }, sort: { name: 1 } }, ['SORT FETCH IXSCAN', 30, 30, 30]);
});

test('a document comes once from $or and from a multikey index', async () => {
  const c = await filled([[{ user: 1 }], [{ tags: 1 }]]);
  await assertFind(c, { filter: { tags: { $in: [7, 8] } } }, ['FETCH IXSCAN', 3, 4, 3]);
  await assertFind(c, { filter: { $or: [{ user: 7 }, { tags: 7 }] } }, ['FETCH OR', 31, 32, 31]);
});

test('covered reads, counts and distinct fetch no document', async () => {
  const c = await filled([[{ user: 1, name: 1 }]]);
  const covered = { filter: { user: 7, name: /7$/ }, projection: { _id: 0, name: 1 } };
  await assertFind(c, covered, ['PROJECTION_COVERED IXSCAN', 30, 30, 0]);
  const count = await explain(c, { count: 'c', query: { user: { $lt: 2 } } });
  assert.deepEqual([count.stages, count.top.nCounted, count.docs], ['COUNT IXSCAN', 60, 0]);
  const distinct = await explain(c, { distinct: 'c', key: 'user' });
  assert.deepEqual([distinct.stages, distinct.keys, distinct.docs], ['DISTINCT_SCAN', 100, 0]);
});

test('an index that may lack a match is not used', async () => {
  const english = { locale: 'en', strength: 2 };
  const c = await filled([
    [{ rare: 1 }, { sparse: true }],
    [{ user: 1 }, { partialFilterExpression: { at: { $gte: 2000 } } }],
    [{ name: 1 }, { collation: english }],
    [{ kind: 1 }, { hidden: true }],
  ]);
  await assertFind(c, { filter: { rare: { $exists: true } } }, ['FETCH IXSCAN', 6, 6, 6]);
  await assertFind(c, { filter: { rare: null } }, ['COLLSCAN', 2994, 0, 3000]);
  await assertFind(c, { filter: { user: 7, at: { $gt: 2500 } } }, ['FETCH IXSCAN', 5, 10, 10]);
  await assertFind(c, { filter: { user: 7, at: { $gt: 1500 } } }, ['COLLSCAN', 15, 0, 3000]);
  await assertFind(c, { filter: { name: 'N000007' }, collation: english }, ['FETCH IXSCAN', 1, 1, 1]);
  await assertFind(c, { filter: { name: 'n000007' } }, ['COLLSCAN', 1, 0, 3000]);
  await assertFind(c, { filter: { kind: 1 } }, ['COLLSCAN', 1000, 0, 3000]);
  await assert.rejects(c.find({}, { hint: 'kind_1' }).toArray(), { code: 2 });
});

test('the work of choosing and running a plan does not grow with the collection', async () => {
  const work = [];
  for (const count of [1000, 20_000]) {
    const c = await filled([[{ kind: 1 }], [{ at: 1 }]], count);
    const { keys, trial, returned } = await explain(c, { find: 'c', filter: { kind: 1, at: { $gte: 900, $lt: 930 } } });
    work.push({ keys, trial, returned });
  }
  assert.deepEqual(work[1], work[0]);
  assert.deepEqual([work[0].keys, work[0].returned], [30, 10]);
});

test('min is inclusive and max exclusive, in the order of the index', async () => {
  const c = await filled([[{ at: -1 }]], 10);
  const found = await c.find({}, { hint: { at: -1 }, min: { at: 6 }, max: { at: 3 } }).toArray();
  assert.deepEqual(found.map((d) => d.at), [6, 5, 4]);
  await assert.rejects(c.find({}, { hint: { at: -1 }, min: { at: 3 }, max: { at: 6 } }).toArray(), { code: 51175 });
});

test('explaining a write counts what it would do and changes nothing', async () => {
  const c = await filled([[{ user: 1 }]], 300);
  const before = await c.find().toArray();
  const update = await explain(c, { update: 'c', updates: [{ q: { user: 7 }, u: { $set: { kind: 1 } }, multi: true }] });
  assert.deepEqual([update.stages, update.top.nMatched, update.top.nWouldModify], ['UPDATE FETCH IXSCAN', 3, 2]);
  const upsert = await explain(c, { findAndModify: 'c', query: { _id: -1 }, update: { a: 1 }, upsert: true });
  assert.equal(upsert.top.nWouldUpsert, 1);
  assert.equal((await explain(c, { delete: 'c', deletes: [{ q: {}, limit: 0 }] })).top.nWouldDelete, 300);
  assert.deepEqual(await c.find().toArray(), before);
});

test('a range over arrays is scanned from its narrower end', async () => {
  const c = await filled([[{ tags: 1 }]]);
  await assertFind(c, { filter: { tags: { $gt: 5, $lt: 8 } } }, ['FETCH IXSCAN', 3, 15, 8]);
  await assertFind(c, { filter: { tags: { $gt: 2995, $lt: 2998 } } }, ['FETCH IXSCAN', 3, 9, 5]);
});

test('explain shows bounds in the order of the scan, and the filter where documents are tested', async () => {
  const c = await filled([[{ user: 1, at: -1 }]], 10);
  const plan = async (filter) => (await c.find(filter).explain()).queryPlanner.winningPlan;
  const bounded = await plan({ user: 1, at: { $gt: 2 } });
  assert.deepEqual(bounded.inputStage.indexBounds, { user: ['[1, 1]'], at: ['[inf, 2)'] });
  assert.equal(bounded.filter, undefined);
  assert.deepEqual((await plan({ kind: 1 })).filter, { kind: 1 });
});
