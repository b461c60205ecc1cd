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

const readAt = (member, name, atClusterTime) =>
  member.db().command({ distinct: name, key: 'n', readConcern: { level: 'snapshot', ...(atClusterTime && { atClusterTime }) } });
const setWindow = (seconds) =>
  Promise.all(set.members.map((member) => member.admin({ setParameter: 1, minSnapshotHistoryWindowInSeconds: seconds })));
await setWindow(600);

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

test('secondaries apply an entry that has both a new collection and many writes to sort', async () => {
  const c = db.collection('filled');
  const work = async (session) => {
    await c.createIndex({ n: 1 }, { session });
    await c.insertMany(Array.from({ length: 200 }, (_, _id) => ({ _id, n: -_id })), { session });
  };
  await db.client.withSession((session) => session.withTransaction(work, { writeConcern: { w: 3 } }));
  await set.assertAlike(db.databaseName);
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

test("getMore may repeat its cursor's read concern, as PyMongo's does", async (t) => {
  await db.collection('paged').insertMany([{ _id: 1 }, { _id: 2 }], { writeConcern: { w: 3 } });
  const session = db.client.startSession();
  t.after(() => session.endSession());
  const { cursor } = await db.command({ find: 'paged', batchSize: 1, readConcern: { level: 'snapshot' } }, { session, promoteLongs: false });
  await db.collection('paged').deleteMany({});
  const readConcern = { level: 'snapshot', atClusterTime: cursor.atClusterTime };
  const more = await db.command({ getMore: cursor.id, collection: 'paged', readConcern }, { session });
  assert.deepEqual(more.cursor.nextBatch, [{ _id: 2 }]);
});

test('a new snapshot of an idle set hides what has expired, and an earlier one goes on showing it', async () => {
  const c = db.collection('held');
  await c.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await db.command({ collMod: 'held', index: { name: 'until_1', removal: { paused: true } } });
  for (const member of [(await set.secondaries())[0], await set.primary()]) {
    let earlier;
    await beforeDeadline(async (until) => {
      await c.deleteMany({});
      await readAt(member, 'held', (await db.command({ insert: 'held', documents: [{ n: 1, until }] })).operationTime);
      earlier = await readAt(member, 'held');
    });
    assert.deepEqual(earlier.values, [1]);
    const later = await readAt(member, 'held');
    assert.deepEqual(later.values, []);
    for (const each of set.members) {
      assert.deepEqual((await readAt(each, 'held', earlier.atClusterTime)).values, [1]);
    }
    assert.deepEqual((await readAt(member, 'held', later.atClusterTime)).values, []);
  }
});

test('a member that applies a write after its deadline judges that time as the primary did', async () => {
  const late = (await set.secondaries())[0];
  await db.collection('late').createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  process.kill(late.pid, 'SIGSTOP');
  let time;
  try {
    time = await beforeDeadline(async (until) => {
      await db.collection('late').deleteMany({});
      return (await db.command({ insert: 'late', documents: [{ n: 1, until }] })).operationTime;
    });
  } finally {
    process.kill(late.pid, 'SIGCONT');
  }
  assert.deepEqual((await readAt(late, 'late', time)).values, [1]);
});

test('erasure does not wait out a long window, and the times that it takes are refused', async (t) => {
  const own = new ReplicaSet(() => ({ args: ['--setParameter', 'minSnapshotHistoryWindowInSeconds=600'] }));
  t.after(() => own.close());
  await own.initiate(1);
  const server = await own.primary();
  await server.admin({ setParameter: 1, eraseWithinSeconds: 10 });
  await server.db().collection('c').createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  const { operationTime } = await server.db().command({ insert: 'c', documents: [{ n: 1 }] });
  await server.db().collection('c').deleteMany({});
  await server.admin({ expiryErase: 1, maxTimeMS: 60000 });
  await assert.rejects(readAt(server, 'c', operationTime), { code: 239 });
});

test('$$CLUSTER_TIME is the time at which the command began', async () => {
  const { operationTime } = await db.command({ insert: 'times', documents: [{}] });
  const { at } = await db.collection('times').aggregate([{ $project: { at: '$$CLUSTER_TIME' } }]).next();
  assert.ok(at.greaterThanOrEqual(operationTime));
});

// Last, since it takes the window away.
test('every member serves any time within the window, also across changes of schema, and none beyond it', async () => {
  const write = async (command) => (await db.command(command)).operationTime;
  const times = [
    [await write({ insert: 'past', documents: [{ _id: 1, n: 1 }] }), [1]],
    [await write({ update: 'past', updates: [{ q: {}, u: { n: 2 } }] }), [2]],
    [await write({ createIndexes: 'past', indexes: [{ key: { n: 1 }, name: 'n' }] }), [2]],
    [await write({ drop: 'past' }), []],
    [await write({ insert: 'past', documents: [{ _id: 1, n: 3 }] }), [3]],
  ];
  const primary = await set.primary();
  const { operationTime } = await db.command({ insert: 'past', documents: [{ n: 4 }] });
  for (const member of set.members) {
    for (const [time, values] of times) {
      assert.deepEqual((await readAt(member, 'past', time)).values, values);
    }
  }
  await waitFor('the next second', () => Date.now() >= (operationTime.t + 1) * 1000 + 100);
  await write({ delete: 'past', deletes: [{ q: {}, limit: 0 }] });
  let i = 1e6; // A time that has been read is kept for longer, so each try names another between the two entries.
  const between = () => readAt(primary, 'past', new Timestamp({ t: operationTime.t, i: i++ }));
  assert.deepEqual((await between()).values, [3, 4]);
  await setWindow(0);
  await waitFor('the window to pass', () => between().then(() => false, ({ code }) => code === 239));
});
