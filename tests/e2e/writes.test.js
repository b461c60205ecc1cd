// What updates and deletes by query promise while other clients write too.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ids, sharedServer } from './support/index.js';

const server = await sharedServer();
const range = (count) => Array.from({ length: count }, (_, i) => i);
const together = (count, work) => Promise.all(range(count).map(work));

test('each job is locked by exactly one worker, in the order of the sort', async () => {
  const jobs = server.freshDb().collection('jobs');
  await jobs.createIndex({ lockedBy: 1, due: 1 });
  await jobs.insertMany(range(300).map((i) => ({ _id: i, due: i, lockedBy: null })));
  const taken = await together(8, async (worker) => {
    const mine = [];
    for (;;) {
      const job = await jobs.findOneAndUpdate({ lockedBy: null }, { $set: { lockedBy: worker } }, { sort: { due: 1 } });
      if (job === null) {
        return mine;
      }
      assert.ok(mine.length === 0 || job.due > mine.at(-1));
      mine.push(job.due);
    }
  });
  assert.deepEqual(taken.flat().sort((a, b) => a - b), range(300));
});

test('a candidate that has moved in the sort is chosen afresh', async () => {
  const hosts = server.freshDb().collection('hosts');
  await hosts.insertMany(range(4).map((_id) => ({ _id, load: 0 })));
  const seen = await together(200, () => hosts.findOneAndUpdate({}, { $inc: { load: 1 } }, { sort: { load: 1 } }));
  assert.deepEqual(seen.map((host) => host.load).sort((a, b) => a - b), range(200).map((i) => Math.floor(i / 4)));
});

test('a one-time code is redeemed once', async () => {
  const codes = server.freshDb().collection('codes');
  await codes.insertMany(range(30).map((code) => ({ code })));
  for (const code of range(30)) {
    assert.equal((await together(6, () => codes.findOneAndDelete({ code }))).filter(Boolean).length, 1);
  }
});

test('upserts that race for one key all succeed and all count', async () => {
  const db = server.freshDb();
  await db.collection('byKey').createIndex({ key: 1 }, { unique: true });
  for (const [name, field] of [['byKey', 'key'], ['byId', '_id']]) {
    const counters = db.collection(name);
    for (const key of range(30)) {
      await together(6, () => counters.updateOne({ [field]: key }, { $inc: { n: 1 } }, { upsert: true }));
    }
    assert.deepEqual([await counters.countDocuments(), await counters.distinct('n')], [30, [6]]);
  }
});

test('an upsert whose key is held by a document that does not match fails', async () => {
  const locks = server.freshDb().collection('locks');
  await locks.insertOne({ _id: 1, free: false });
  await assert.rejects(locks.updateOne({ _id: 1, free: true }, { $set: { by: 2 } }, { upsert: true }), { code: 11000 });
});

test('an update that moves documents along its own index changes each once', async () => {
  const c = server.freshDb().collection('c');
  await c.createIndex({ n: 1 });
  await c.insertMany(range(1000).map((n) => ({ _id: n, n })));
  assert.equal((await c.updateMany({ n: { $gte: 0 } }, { $inc: { n: 500 } })).modifiedCount, 1000);
  assert.equal(await c.countDocuments({ $expr: { $eq: ['$n', { $add: ['$_id', 500] }] } }), 1000);
});

test('updates of many documents that overlap never overdraw', async () => {
  const c = server.freshDb().collection('c');
  await c.insertMany(range(600).map((_id) => ({ _id, left: 3 })));
  const results = await together(6, () => c.updateMany({ left: { $gt: 0 } }, { $inc: { left: -1 } }));
  assert.equal(results.reduce((sum, result) => sum + result.modifiedCount, 0), 1800);
  assert.deepEqual(await c.distinct('left'), [0]);
});

test('an ordered insert stops at its first error and an unordered one goes on', async () => {
  const documents = [{ _id: 1 }, { _id: 1 }, { _id: [2] }, { _id: 3 }];
  for (const [ordered, errors, stored] of [[true, [11000], [1]], [false, [11000, 53], [1, 3]]]) {
    const db = server.freshDb();
    const reply = await db.command({ insert: 'c', documents, ordered });
    assert.deepEqual(reply.writeErrors.map((error) => error.code), errors);
    assert.deepEqual(reply.writeErrors[0].keyValue, { _id: 1 });
    assert.deepEqual(await ids(db.collection('c')), stored);
  }
});
