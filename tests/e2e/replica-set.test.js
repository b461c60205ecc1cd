// One set of three processes lives through these tests in order. Each ends with the same data on every member.
import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { after, afterEach, test } from 'node:test';
import { Long, UUID } from 'mongodb';
import { handOver } from './support/hand-over.js';
import { ids, inTime, secondsFromNow, sleepUntil, waitFor } from './support/index.js';
import { ReplicaSet, STEADY, address, hello } from './support/replica-set.js';

const set = new ReplicaSet();
after(() => set.close());
await set.initiate(3, { settings: { ...STEADY, logSizeMB: 1 } });
const db = set.client.db('shop');
afterEach(() => set.assertAlike('shop'));

const range = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const stored = async (server, name) => (await server.db('shop').command({ collStats: name })).count;
const reaped = async (server) => (await server.admin({ serverStatus: 1 })).metrics.ttl.deletedDocuments;
const brake = (server, on) => server.admin({ setParameter: 1, ttlMonitorEnabled: !on });
const steer = (removal) => db.command({ collMod: 'codes', index: { name: 'until_1', removal } });

/** A function that sends a command as a numbered write of one session, through any member's direct client. */
function numberedWrites(id = new UUID(randomUUID())) {
  return async (server, number, command) => {
    const session = server.client.startSession();
    session.serverSession.id = { id };
    try {
      return await server.db('shop').command({ ...command, txnNumber: Long.fromNumber(number) }, { session });
    } finally {
      session.serverSession.isDirty = true; // So that the client does not use the id again.
      await session.endSession();
    }
  };
}

test('a driver finds the set, writes to its primary and reads its own writes from a secondary', async () => {
  const [primary, secondaries] = [await set.primary(), await set.secondaries()];
  const reply = await hello(primary);
  assert.deepEqual(reply.hosts, set.members.map(address));
  assert.equal(reply.primary, address(primary));

  await set.client.withSession(async (session) => {
    for (let n = 1; n <= 5; n++) {
      await db.collection('orders').updateOne({ _id: 1 }, { $set: { n } }, { upsert: true, session });
      assert.equal((await db.collection('orders').findOne({}, { session, readPreference: 'secondary' })).n, n);
    }
  });
  assert.equal((await db.collection('orders').findOne({}, { readConcern: { level: 'linearizable' } })).n, 5);
  const copy = { aggregate: 'orders', pipeline: [{ $out: 'copy' }], cursor: {}, readConcern: { level: 'linearizable' } };
  await assert.rejects(db.command(copy), { code: 72 });
  await db.collection('orders').insertOne({ _id: 2 }, { writeConcern: { w: 3 } });
  await assert.rejects(db.collection('orders').insertOne({ _id: 3 }, { writeConcern: { w: 4 } }), { code: 100 });

  const orders = secondaries[0].db('shop').collection('orders');
  await assert.rejects(orders.insertOne({ _id: 4 }), { code: 10107, errorLabelSet: new Set(['RetryableWriteError']) });
  await assert.rejects(orders.drop(), { code: 10107 });
  await assert.rejects(orders.findOne({}, { readConcern: { level: 'linearizable' } }), { code: 10107 });
  await assert.rejects(orders.aggregate([{ $out: 'copy' }]).toArray(), { code: 10107 });
});

test('secondaries follow every kind of change to the catalog', async () => {
  const things = db.collection('things');
  await things.insertMany(range(600, (i) => ({ _id: i, code: `c${i}`, tags: i < 300 ? 'one' : ['a', 'b'] })));
  await things.createIndexes([{ key: { code: 1 }, unique: true }, { key: { tags: 1 } }, { key: { spare: 1 } }]);
  await things.dropIndex('spare_1');
  await assert.rejects(things.createIndex({ tags: -1 }, { unique: true }), { code: 11000 });
  await db.command({ collMod: 'things', validator: { code: { $type: 'string' } } });
  await things.aggregate([{ $limit: 10 }, { $out: 'orders' }]).toArray();
  await db.collection('orders').rename('sample');
  await db.createCollection('firsts', { viewOn: 'things', pipeline: [{ $limit: 2 }] });
  await db.collection('doomed').insertOne({});
  await db.collection('doomed').drop();
  await set.assertAlike('shop');

  const copy = (await set.secondaries())[0].db('shop');
  assert.deepEqual(await ids(copy.collection('firsts')), [0, 1]);
  assert.equal(await copy.collection('things').countDocuments({ tags: { $in: ['a', 'b'] } }, { hint: 'tags_1' }), 300);
  assert.equal(await copy.collection('sample').estimatedDocumentCount(), 10);
});

test('a tailable cursor on a secondary wakes for an insert, and the cap holds across a step-down', async () => {
  const events = await db.createCollection('events', { capped: true, size: 4096, max: 3 });
  await events.insertMany(range(3, (i) => ({ _id: i })));
  await set.assertAlike('shop');
  const copy = (await set.secondaries())[0].db('shop').collection('events');
  const tail = copy.find({ _id: { $gte: 2 } }, { tailable: true, awaitData: true, maxAwaitTimeMS: 3_600_000 });
  assert.deepEqual(await tail.next(), { _id: 2 });
  const [next] = await Promise.all([tail.next(), events.insertOne({ _id: 3 })]);
  assert.deepEqual(next, { _id: 3 });
  await tail.close();

  for (const _id of [4, 5, 6]) {
    const before = await set.primary();
    await handOver(set);
    await events.insertOne({ _id });
    assert.notEqual(await set.primary(), before);
    assert.deepEqual(await events.find().toArray(), [{ _id: _id - 2 }, { _id: _id - 1 }, { _id }]);
    await assert.rejects(db.collection('sample').insertMany([{ _id: 100 + _id }, { _id: 104 }]), { code: 11000 });
  }
});

test('a tailable cursor that has lost its place is told so, also after a step-down', async () => {
  const queue = await db.createCollection('queue', { capped: true, size: 4096 });
  await queue.insertMany(range(3, (i) => ({ _id: i })));
  await set.assertAlike('shop');
  const tails = (await set.secondaries()).map((server) => server.db('shop').collection('queue').find({}, { tailable: true }));
  for (const tail of tails) {
    assert.deepEqual([await tail.next(), await tail.next(), await tail.next()], range(3, (i) => ({ _id: i })));
  }
  await queue.deleteMany({});
  await handOver(set);
  await queue.insertMany(range(9, (i) => ({ _id: 3 + i })));
  await set.assertAlike('shop');
  for (const tail of tails) {
    await assert.rejects(tail.tryNext(), { codeName: 'CappedPositionLost' });
  }
});

test('a new primary packs the readings that the last one left as rows', async () => {
  const readings = await set.client.db('plant').createCollection('readings', { timeseries: { timeField: 'at' } });
  for (const ms of [1, 2, 3]) {
    await readings.insertOne({ at: new Date(ms) });
  }
  await handOver(set);
  const stats = () => set.client.db('plant').command({ collStats: 'readings' });
  await waitFor('one block', async () => (await stats()).timeseries.bucketCount === 1);
  await set.client.db('plant').dropDatabase();
});

test('only the primary removes expired documents; a secondary hides them by its own clock', async () => {
  const [primary, secondaries] = [await set.primary(), await set.secondaries()];
  const codes = db.collection('codes');
  const deadline = secondsFromNow(1);
  await brake(primary, true);
  await codes.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await codes.insertMany([...range(1000, (i) => ({ _id: i, until: deadline })), { _id: 'kept' }]);
  await set.assertAlike('shop');
  await sleepUntil(deadline.getTime() + 300);
  for (const secondary of secondaries) {
    assert.deepEqual(await ids(secondary.db('shop').collection('codes')), ['kept']);
    assert.equal(await secondary.db('shop').collection('codes').estimatedDocumentCount(), 1);
    assert.equal(await stored(secondary, 'codes'), 1001);
  }

  await brake(primary, false);
  for (const server of set.members) {
    await waitFor('the removal', async () => (await stored(server, 'codes')) === 1);
  }
  assert.deepEqual(await Promise.all([primary, ...secondaries].map(reaped)), [1000, 0, 0]);
});

test('a new primary finishes the expiry of one that was killed, and that one rejoins', async () => {
  const victim = await set.primary();
  const until = (i) => secondsFromNow(i % 1000 === 0 ? 3600 : 0);
  await steer({ maxPerSecond: 20 });
  await db.collection('codes').insertMany(range(5000, (i) => ({ _id: i, until: until(i) })));
  await waitFor('expiry to begin', async () => (await reaped(victim)) > 1000);
  await victim.kill();

  await db.collection('codes').insertOne({ _id: 'after' });
  const successor = await set.primary();
  assert.ok((await stored(successor, 'codes')) > 7, 'the failover came after the last expiry');
  await steer('off');
  await waitFor('expiry to end', async () => (await stored(successor, 'codes')) === 7);
  assert.deepEqual(await ids(db.collection('codes')), [0, 1000, 2000, 3000, 4000, 'after', 'kept']);
  await set.revive(victim);
});

test('a write that is sent again takes effect once, on the same primary or the next', async () => {
  const counters = db.collection('counters');
  const writes = [
    { insert: 'counters', documents: range(1500, (i) => ({ _id: i === 700 ? 0 : i })), ordered: false },
    { insert: 'events', documents: [{ _id: 7 }, { _id: 8 }] },
    { update: 'counters', updates: [1, 'new'].map((_id) => ({ q: { _id }, u: { $inc: { n: 1 } }, upsert: true })) },
    { findAndModify: 'counters', query: { _id: 2 }, update: { $inc: { n: 1 } }, new: true, fields: { _id: 0 } },
    { findAndModify: 'counters', query: { _id: { $gt: 1000 } }, remove: true },
    { delete: 'counters', deletes: [{ q: { _id: { $gt: 1000 } }, limit: 1 }] },
    { findAndModify: 'notes', query: { $text: { $search: 'tide' } }, remove: true, fields: { score: { $meta: 'textScore' } } },
  ].map((command) => ({ command, send: numberedWrites() }));
  const sendAll = async () => {
    const primary = await set.primary();
    const replies = [];
    for (const { command, send } of writes) {
      replies.push({ ...(await send(primary, 5, command)), operationTime: 0, $clusterTime: 0 });
    }
    return replies;
  };
  await db.collection('notes').createIndex({ text: 'text' });
  await db.collection('notes').insertOne({ text: 'low tide' });
  const first = await sendAll();
  assert.equal(first[6].value.score, 0.75);
  assert.deepEqual(first[3].value, { n: 1 });
  assert.deepEqual(await sendAll(), first);
  await handOver(set);
  assert.deepEqual(await sendAll(), first);
  assert.deepEqual(await ids(counters, { n: 1 }), [1, 2, 'new']);
  assert.equal(await counters.countDocuments(), 1498);

  const { command, send } = writes[2];
  await assert.rejects(send(await set.primary(), 4, command), { code: 225 });
  await send(await set.primary(), 6, command);
  assert.deepEqual(await ids(counters, { n: 2 }), [1, 'new']);
});

test('a primary without a majority acknowledges nothing and removes nothing', async () => {
  const { primary, secondaries, until } = await inTime(async (lifetimeS) => {
    const attempt = { primary: await set.primary(), secondaries: await set.secondaries(), until: secondsFromNow(lifetimeS) };
    await db.collection('codes').insertOne({ _id: 'brief', until: attempt.until });
    await Promise.all(attempt.secondaries.map((server) => server.kill()));
    if (Date.now() < attempt.until) {
      return attempt;
    }
    await Promise.all(attempt.secondaries.map((server) => set.revive(server)));
    await set.awaitHealth();
    return undefined;
  });
  const direct = primary.db('shop');
  const refused = (error) => [10107, 11602].includes(error.code);
  await Promise.all([
    assert.rejects(direct.command({ insert: 'sample', documents: [{ _id: 'unknown' }] }), refused),
    assert.rejects(direct.command({ delete: 'sample', deletes: [{ q: { _id: 'absent' }, limit: 1 }] }), refused),
  ]);
  assert.equal((await hello(primary)).isWritablePrimary, false);
  assert.equal(await direct.collection('sample').findOne({ _id: 'unknown' }), null);
  await sleepUntil(until);
  assert.equal(await stored(primary, 'codes'), 8);
  await Promise.all(secondaries.map((server) => set.revive(server)));
  await waitFor('the removal', async () => (await stored(await set.primary(), 'codes')) === 7);
});

test('a member that the log has left behind copies the data, and so does one that was emptied', async () => {
  const [absent, emptied] = await set.secondaries();
  await absent.stop();
  for (let i = 0; i < 60; i++) {
    await db.collection('blobs').insertOne({ _id: i, bytes: randomBytes(100_000) });
  }
  await db.collection('blobs').insertOne({ _id: 'large', bytes: Buffer.alloc(15_000_000) });
  await set.revive(absent);
  await waitFor('the copy', () => absent.log.includes('the copy is whole'));
  await set.assertAlike('shop');
  await emptied.kill();
  await set.revive(emptied, { empty: true });
  await waitFor('the second copy', () => emptied.log.includes('the copy is whole'));
});

test('a member is added from nothing while writes go on, and another is removed', async () => {
  const newcomer = await set.startMember();
  let added = false;
  const adding = set.reconfigure(({ members }) => members.push({ _id: 3, host: address(newcomer) }));
  adding.catch(() => {}).finally(() => (added = true));
  while (!added) {
    await db.collection('counters').updateOne({ _id: 3 }, { $inc: { n: 1 } });
    await sleepUntil(Date.now() + 10);
  }
  await adding;
  await set.assertAlike('shop');

  const leaver = (await set.secondaries())[0];
  await set.reconfigure((config) => (config.members = config.members.filter(({ host }) => host !== address(leaver))));
  await waitFor('it to learn of its removal', async () => (await hello(leaver)).isreplicaset);
  await assert.rejects(leaver.db('shop').collection('blobs').findOne(), { code: 13436 });
  set.members.splice(set.members.indexOf(leaver), 1);
  await leaver.close();
});

test('all three come back from a crash and from a clean stop with every acknowledged write', async () => {
  for (const end of ['kill', 'stop']) {
    await db.collection('marks').insertOne({ _id: end });
    await Promise.all(set.members.map((server) => server[end]()));
    await Promise.all(set.members.map((server) => set.revive(server)));
    await set.awaitHealth();
  }
  assert.deepEqual(await ids(db.collection('marks')), ['kill', 'stop']);
});
