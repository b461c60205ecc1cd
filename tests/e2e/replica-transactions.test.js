// Transactions and snapshot reads on one set of three. Each test ends with the same data on every member.
import assert from 'node:assert/strict';
import { after, afterEach, test } from 'node:test';
import { Timestamp } from 'mongodb';
import { handOver } from './support/hand-over.js';
import { beforeDeadline, ids, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';
import { GONE, begin, sendIn } from './support/transactions.js';

const set = new ReplicaSet();
after(() => set.close());
await set.initiate(3);
const db = set.client.db('test');
afterEach(() => set.assertAlike('test'));

test('secondaries follow a transaction that makes, indexes and fills collections', async (t) => {
  const session = begin(t, set.client);
  await db.collection('codes').createIndex({ until: 1 }, { expireAfterSeconds: 0, session });
  await db.collection('codes').insertMany([{ until: new Date(0) }, { until: new Date(9e12) }], { session });
  await set.client.bulkWrite([{ namespace: 'test.users', name: 'insertOne', document: {} }], { session });
  await session.commitTransaction({ writeConcern: { w: 3 } });
  for (const member of set.members) {
    for (const name of ['codes', 'users']) {
      await waitFor('the count', async () => (await member.db().command({ collStats: name })).count === 1);
    }
  }
});

test('after a change of primary, a commit that was made says so, and an open transaction is gone', async () => {
  const [done, undone] = [sendIn(), sendIn()];
  const old = await set.primary();
  await db.createCollection('once');
  await done(old, 1, { insert: 'once', documents: [{ _id: 1 }], startTransaction: true });
  await undone(old, 1, { insert: 'once', documents: [{ _id: 2 }], startTransaction: true });
  await done(old, 1, { commitTransaction: 1 });
  await handOver(set);
  await assert.rejects(undone(old, 1, { find: 'once' }), { code: 10107, errorLabels: ['TransientTransactionError'] });
  await assert.rejects(undone(old, 1, { commitTransaction: 1 }), { code: 10107, errorLabels: ['RetryableWriteError'] });
  const next = await set.primary();
  await done(next, 1, { commitTransaction: 1 });
  await assert.rejects(undone(next, 1, { commitTransaction: 1 }), GONE);
  assert.deepEqual(await ids(db.collection('once')), [1]);
  await waitFor('the abort', async () => (await old.admin({ serverStatus: 1 })).transactions.currentOpen === 0);
});

test('a snapshot session keeps its view, on the primary and on a secondary', async (t) => {
  const c = db.collection('seen');
  for (const member of [await set.primary(), (await set.secondaries())[0]]) {
    await c.replaceOne({ _id: 1 }, { n: 1 }, { upsert: true, writeConcern: { w: 3 } });
    const read = async (session) => (await member.db().collection('seen').findOne({}, { session }))?.n;
    await waitFor('the write', async () => (await read()) === 1);
    const session = member.client.startSession({ snapshot: true });
    t.after(() => session.endSession());
    assert.equal(await read(session), 1);
    await c.updateOne({ _id: 1 }, { $set: { n: 2 } });
    await waitFor('the write', async () => (await read()) === 2);
    assert.equal(await read(session), 1);
  }
  const at = (seconds) => {
    const atClusterTime = new Timestamp({ t: seconds, i: 1 });
    return db.command({ find: 'seen', readConcern: { level: 'snapshot', atClusterTime } });
  };
  await assert.rejects(at(5), { code: 239 });
  await assert.rejects(at(2 ** 32 - 2), { code: 72 });
});

test('a new snapshot of an idle set hides what has expired since the last', async () => {
  const c = db.collection('held');
  await c.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await db.command({ collMod: 'held', index: { name: 'until_1', removal: { paused: true } } });
  const count = (member) => member.db().collection('held').countDocuments({}, { readConcern: { level: 'snapshot' } });
  await beforeDeadline(async (until) => {
    await c.insertOne({ until }, { writeConcern: { w: 3 } });
    for (const member of set.members) {
      await waitFor('a snapshot that shows it', async () => Date.now() >= until || (await count(member)) === 1);
    }
  });
  for (const member of [...(await set.secondaries()), await set.primary()]) {
    assert.equal(await count(member), 0);
  }
});

test('$$CLUSTER_TIME is the time at which the command began', async () => {
  const { operationTime } = await db.command({ insert: 'times', documents: [{}] });
  const { at } = await db.collection('times').aggregate([{ $project: { at: '$$CLUSTER_TIME' } }]).next();
  assert.ok(at.greaterThanOrEqual(operationTime));
});
