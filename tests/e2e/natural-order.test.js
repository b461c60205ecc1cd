// An explicit $natural sort or hint gives insertion order.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BSON } from 'mongodb';
import { storedCount } from './support/backlog.js';
import { handOver } from './support/hand-over.js';
import { EBB_TOOL, Server, run, scratchDirectory, sharedServer, startServer, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';

const server = await sharedServer();
const FORWARD = { $natural: 1 };
const BACKWARD = { $natural: -1 };
const ORDER = [5, 1, 9, 3, 7];

const idsOf = (cursor) => cursor.map(({ _id }) => _id).toArray();
const natural = (collection) => idsOf(collection.find({}, { sort: FORWARD }));

async function filled(db, ids = ORDER, options = {}) {
  const collection = await db.createCollection('c', options);
  await collection.insertMany(ids.map((_id) => ({ _id, odd: _id % 4 === 1 })));
  return collection;
}

test('reads follow it in either direction, and go by _id without it', async () => {
  const db = server.freshDb();
  const c = await filled(db);
  const view = await db.createCollection('v', { viewOn: 'c', pipeline: [{ $match: { _id: { $gt: 0 } } }] });
  for (const [$natural, expected] of [
    [1, ORDER],
    [-1, ORDER.toReversed()],
  ]) {
    for (const source of [c, view]) {
      assert.deepEqual(await idsOf(source.find({}, { sort: { $natural }, batchSize: 2 })), expected);
      assert.deepEqual(await idsOf(source.find({}, { hint: { $natural }, skip: 1, limit: 2 })), expected.slice(1, 3));
      const grouped = source.aggregate([{ $group: { _id: 0, all: { $push: '$_id' } } }], { hint: { $natural } });
      assert.deepEqual((await grouped.next()).all, expected);
    }
    assert.equal((await db.command({ count: 'c', query: { odd: true }, hint: { $natural } })).n, 3);
  }
  assert.deepEqual(await idsOf(c.find({}, { sort: { odd: 1 }, hint: FORWARD })), [3, 7, 5, 1, 9]);
  assert.deepEqual(await idsOf(c.find()), ORDER.toSorted());
});

test('writes choose their document by it', async () => {
  const c = await filled(server.freshDb());
  assert.equal((await c.findOneAndDelete({}, { sort: BACKWARD }))._id, 7);
  assert.equal((await c.findOneAndUpdate({}, { $set: { a: 1 } }, { hint: FORWARD }))._id, 5);
  await c.updateOne({}, { $set: { b: 1 } }, { hint: BACKWARD });
  assert.deepEqual(await idsOf(c.find({ b: 1 })), [3]);
  await c.deleteOne({}, { hint: FORWARD });
  assert.deepEqual(await natural(c), [1, 9, 3]);
});

test('a change keeps a document’s place, and the _id of one that is gone starts anew', async (t) => {
  const db = (await startServer(t)).db();
  const c = await filled(db);
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await db.command({ collMod: 'c', index: { name: 'at_1', removal: { paused: true } } });
  await c.replaceOne({ _id: 9 }, { text: 'x'.repeat(1000) });
  await c.updateOne({ _id: 5 }, { $set: { at: new Date(0) } });
  assert.equal(await storedCount(c), 5);
  await c.insertOne({ _id: 5 });
  await c.deleteOne({ _id: 1 });
  await c.updateOne({ _id: 1 }, { $set: { a: 1 } }, { upsert: true });
  assert.deepEqual(await natural(c), [9, 3, 7, 5, 1]);
  const bytes = (await c.find().toArray()).reduce((sum, document) => sum + BSON.calculateObjectSize(document), 0);
  assert.equal((await db.command({ collStats: 'c' })).size, bytes);
  assert.ok((await db.command({ validate: 'c' })).valid);
});

test('$out writes in its pipeline’s order, a rename keeps it, and dbHash ignores it', async () => {
  const db = server.freshDb();
  const c = await filled(db);
  await c.aggregate([{ $sort: { _id: -1 } }, { $out: 'd' }]).toArray();
  assert.deepEqual(await natural(await db.renameCollection('d', 'e')), [9, 7, 5, 3, 1]);
  const { collections } = await db.command({ dbHash: 1 });
  assert.equal(collections.c, collections.e);
});

test('a clustered collection goes by _id', async () => {
  const c = await filled(server.freshDb(), ORDER, { clusteredIndex: { key: { _id: 1 }, unique: true } });
  assert.deepEqual(await natural(c), ORDER.toSorted());
});

test('it spills whatever allowDiskUse says, and outlasts a crash, a restart and a backup', async (t) => {
  const own = await startServer(t, { parameters: { internalQueryMaxBlockingSortMemoryUsageBytes: 100_000 } });
  const expected = Array.from({ length: 9000 }, (_, n) => (n * 7919) % 9001);
  const c = await filled(own.db(), expected);
  const { executionStats } = await c.find({}, { sort: BACKWARD, allowDiskUse: false }).explain('executionStats');
  assert.partialDeepStrictEqual(executionStats.executionStages, { usedDisk: true, sortPattern: BACKWARD });
  for (const [_id, kill] of [
    [-1, true],
    [-2, false],
  ]) {
    await own.restart({ kill });
    await own.db().collection('c').insertOne({ _id });
    expected.push(_id);
  }
  const restored = new Server();
  restored.dbpath = `${await scratchDirectory(t)}/copy`;
  await run(EBB_TOOL, ['backup', own.uri, restored.dbpath]);
  await restored.launch();
  try {
    await restored.db().collection('c').insertOne({ _id: -3 });
    assert.deepEqual(await natural(restored.db().collection('c')), [...expected, -3]);
  } finally {
    await restored.close();
  }
});

test('every member has the same order, whichever of them was primary', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(2);
  const expected = [];
  for (const _id of [3, 2, 1]) {
    await set.awaitHealth();
    await set.client.db('test').collection('c').insertOne({ _id });
    expected.push(_id);
    for (const member of set.members) {
      const c = member.db().collection('c');
      await waitFor('the member to apply it', () => c.findOne({ _id }));
      assert.deepEqual(await natural(c), expected);
    }
    if (_id > 1) {
      await handOver(set);
    }
  }
});
