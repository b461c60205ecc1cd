// Time-series collections where they meet expiry, its rules and steering, cursors, transactions, crashes and sets.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isValid, storedCount } from './support/backlog.js';
import { beforeDeadline, sharedServer, startServer, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';
import { assertErased, assertStored, newSecret } from './support/secrets.js';
import { createSeries, DAY_MS, HOUR_MS, pack, steer } from './support/series.js';

const server = await sharedServer();
const HELD_BACK = { code: 96, message: /revive/ };

/** For each of three series, a reading in the middle of each of the last `hours` hours. */
function hourly(hours) {
  const now = Date.now();
  const reading = (i) => ({ at: new Date(now - (Math.floor(i / 3) + 0.5) * HOUR_MS), m: { id: i % 3 }, v: i });
  return Array.from({ length: 3 * hours }, (_, i) => reading(i));
}

async function filled(db, hours, options) {
  const readings = await createSeries(db, 'readings', options);
  await readings.insertMany(hourly(hours));
  await pack(readings);
  return readings;
}

const keepHours = (readings, hours, more) =>
  readings.db.command({ collMod: 'readings', expireAfterSeconds: hours * 3600, ...more });
const awaitStored = (readings, count) =>
  waitFor(`${count} stored readings`, async () => (await storedCount(readings)) === count);

test('a reading vanishes at its own deadline, from its block and from an open cursor', async () => {
  const [readings, cursor] = await beforeDeadline(async (deadline) => {
    const collection = await createSeries(server.freshDb(), 'readings', { expireAfterSeconds: 3600 });
    await collection.insertMany([0, 600_000, 700_000].map((ms, v) => ({ at: new Date(deadline - HOUR_MS + ms), v })));
    await pack(collection);
    assert.equal(await collection.estimatedDocumentCount(), 3);
    const sorted = collection.find({}, { sort: { v: -1 }, batchSize: 1 }).map(({ v }) => v);
    assert.equal(await sorted.next(), 2);
    return [collection, sorted];
  });
  assert.deepEqual(await cursor.toArray(), [1]);
  assert.deepEqual(await readings.distinct('v'), [1, 2]);
  assert.equal(await readings.estimatedDocumentCount(), 2);
  assert.equal((await readings.deleteMany({ v: 0 })).deletedCount, 0);
  await keepHours(readings, 24);
  assert.deepEqual(await readings.distinct('v'), [1, 2]);
});

test('a cursor gives each reading once, in either direction, while rows are packed under it', async () => {
  for (const $natural of [1, -1]) {
    const readings = await createSeries(server.freshDb(), 'readings');
    const at = (v) => new Date(Math.floor(v / 1.5));
    await readings.insertMany(Array.from({ length: 12 }, (_, v) => ({ at: at(v), v })));
    const seen = [];
    for await (const { v } of readings.find({}, { hint: { $natural }, batchSize: 1 })) {
      seen.push(v);
      await pack(readings);
    }
    assert.deepEqual($natural > 0 ? seen : seen.reverse(), [...Array(12).keys()]);
  }
});

test('paused readings are reported, cannot be revived, and come back with the brake', async (t) => {
  const own = await startServer(t);
  const readings = await filled(own.db(), 48, { expireAfterSeconds: 30 * 86400 });
  const dryRun = (index) => own.db().command({ expiryReport: 'readings', ...index, expireAfterSeconds: 36000 });
  assert.equal((await dryRun({ name: '_time_' })).wouldExpireNow, 3 * 38);
  assert.equal((await dryRun({ keyPattern: { at: 1 } })).wouldExpireNow, 3 * 38);
  assert.equal((await dryRun({ keyPattern: { at: 1 }, partialFilterExpression: { 'm.id': 1 } })).wouldExpireNow, 38);
  await assert.rejects(dryRun({ keyPattern: { v: 1 } }), { code: 72 });
  await steer(readings, { paused: true });
  await keepHours(readings, 10);
  const [{ backlog, due }] = (await own.db().command({ expiryReport: 'readings' })).indexes;
  assert.deepEqual([backlog, due.hour, due.day], [3 * 38, 3, 30]);
  await assert.rejects(keepHours(readings, 11), HELD_BACK);
  await own.restart({ kill: true });
  const again = own.db().collection('readings');
  assert.equal(await again.countDocuments(), 30);
  await own.admin({ setParameter: 1, ttlMonitorEnabled: false });
  await keepHours(again, 20);
  await own.admin({ setParameter: 1, ttlMonitorEnabled: true });
  assert.equal(await again.countDocuments(), 60);
  await steer(again, { paused: false, maxPerSecond: 200 });
  await awaitStored(again, 60);
  assert.ok(await isValid(own.db(), 'readings'));
});

test('erasure rewrites a block that holds expired, deleted and relabelled readings', async (t) => {
  const own = await startServer(t);
  const readings = await createSeries(own.db(), 'readings', { expireAfterSeconds: 86400 });
  const [expired, deleted, label, kept] = Array.from({ length: 4 }, newSecret);
  const at = (ms) => new Date(Date.now() - DAY_MS + ms);
  await steer(readings, { paused: true });
  await readings.insertMany([
    ...[expired, deleted, kept].map((note, i) => ({ at: at(i * 600_000 - 1000), m: 1, note })),
    { at: at(HOUR_MS), m: label },
  ]);
  await pack(readings);
  assertStored(own, [label]);
  await steer(readings, 'off');
  await readings.deleteOne({ note: deleted });
  await readings.updateMany({ m: label }, { $set: { m: 2 } });
  const began = new Date();
  assert.ok((await own.admin({ expiryErase: 1 })).erasedThrough >= began);
  assertErased(own, [expired, deleted, label]);
  assertStored(own, [kept]);
});

test('expired readings wait in their block for no more than a quarter of the deadline of erasure', async (t) => {
  const own = await startServer(t);
  const readings = await createSeries(own.db(), 'readings', { expireAfterSeconds: 86400 });
  // The reaper's first visit to a collection takes all that is due, so it must be over.
  await readings.insertOne({ at: new Date(0) });
  await awaitStored(readings, 0);
  await readings.insertMany([0, HOUR_MS].map((ms) => ({ at: new Date(Date.now() - DAY_MS + ms) })));
  assert.deepEqual([await readings.countDocuments(), await storedCount(readings)], [1, 2]);
  await own.admin({ setParameter: 1, eraseWithinSeconds: 10 });
  await awaitStored(readings, 1);
});

test('a sort by time takes one partition at a time, in either direction', async (t) => {
  const own = await startServer(t, { parameters: { internalQueryMaxBlockingSortMemoryUsageBytes: 50_000 } });
  const readings = await filled(own.db(), 1000);
  const sorted = (sort, more) => readings.find({}, { sort, allowDiskUse: false, batchSize: 24, ...more });
  const values = (cursor) => cursor.map(({ v }) => v).toArray();
  assert.deepEqual(await values(sorted({ at: -1, v: 1 })), [...Array(3000).keys()]);
  assert.deepEqual(await values(sorted({ at: 1, v: -1 })), [...Array(3000).keys()].reverse());
  await assert.rejects(sorted({ v: 1 }).next(), { code: 292 });
  const { executionStats } = await sorted({ at: -1, v: 1 }, { limit: 5 }).explain('executionStats');
  assert.ok(executionStats.totalDocsExamined <= 2 * 3 * 24);
});

test('collStats counts blocks as buckets, and a renamed collection goes on expiring', async () => {
  const db = server.freshDb();
  const old = await createSeries(db, 'old');
  await old.insertMany([0, 1, 2, 3].map((v) => ({ at: new Date(v), m: v % 2 })));
  await pack(old);
  const readings = await old.rename('readings');
  const { count, timeseries } = await db.command({ collStats: 'readings' });
  const { bucketsNs, bucketCount, avgBucketSize } = timeseries;
  assert.deepEqual([count, bucketCount, bucketsNs], [4, 2, `${db.databaseName}.system.buckets.readings`]);
  assert.ok(avgBucketSize > 0);
  await keepHours(readings, 1);
  await awaitStored(readings, 0);
});

test('rules roll up and archive each expired reading once', async () => {
  const db = server.freshDb();
  const group = { _id: '$m.id', n: { $sum: 1 }, sum: { $sum: '$v' }, first: { $first: '$v' } };
  const expiryRules = [
    { name: 'sums', rollUp: '_time_', into: 'sums', group },
    { name: 'old', archive: '_time_', into: 'old' },
  ];
  const readings = await filled(db, 48);
  await db.command({ insert: 'readings', documents: [{ at: new Date(0), m: { id: 0 }, v: 1000 }] });
  const expected = await readings
    .aggregate([{ $match: { v: { $gte: 30 } } }, { $sort: { at: 1 } }, { $group: group }, { $sort: { _id: 1 } }])
    .toArray();
  await keepHours(readings, 10, { expiryRules });
  const rolledUp = () => db.collection('sums').find({}, { sort: { _id: 1 }, projection: { _rollUp: 0 } }).toArray();
  await waitFor('the roll-up', async () => (await rolledUp()).reduce((all, { n }) => all + n, 0) === 115);
  assert.deepEqual(await rolledUp(), expected);
  await waitFor('the archive', async () => (await db.collection('old').countDocuments()) === 115);
  assert.ok(await isValid(db, 'old'));
  await assert.rejects(keepHours(readings, 10, { expiryRules: [{ name: 's', slide: '_time_' }] }), { code: 72 });
});

test('an evict rule keeps the latest readings of all series within the budget', async () => {
  const db = server.freshDb();
  const readings = await filled(db, 400, { expireAfterSeconds: 100 * 86400 });
  await db.command({ collMod: 'readings', expiryRules: [{ name: 'budget', evict: '_time_', maxDocuments: 600 }] });
  await waitFor('the budget', async () => (await readings.countDocuments()) <= 600);
  const left = await readings.distinct('v');
  assert.ok(left.length >= 570 && left.every((v, i) => v === i), `${left}`);
});

test('a transaction reads a time-series collection as of its start, and cannot write to one', async () => {
  const db = server.freshDb();
  const readings = await filled(db, 5);
  await server.client.withSession(async (session) => {
    session.startTransaction();
    assert.equal(await readings.countDocuments({}, { session }), 15);
    await readings.deleteMany({ 'm.id': 1 });
    assert.equal((await readings.find({}, { session, sort: { at: -1 }, limit: 14 }).toArray()).length, 14);
    await assert.rejects(readings.insertOne({ at: new Date() }, { session }), { code: 263 });
  });
  await assert.rejects(readings.watch().next(), { code: 166 });
});

test('readings of any shape and date come back byte for byte', async () => {
  const db = server.freshDb();
  const readings = await createSeries(db, 'readings');
  const deep = (levels) => (levels > 0 ? { d: [deep(levels - 1)] } : 1);
  const shapes = [
    Object.fromEntries(Array.from({ length: 3000 }, (_, i) => [`f${i}`, i])),
    { text: 'é'.repeat(1_000_000), list: [...Array(100).keys()], deep: deep(40) },
    ...Array.from({ length: 1500 }, (_, i) => ({ [`only${i}`]: i / 7 })),
  ];
  const dates = [-8.64e15, -1, 0, 8.64e15];
  const all = shapes.map((shape, _id) => ({ at: new Date(dates[_id % 7] ?? 5), m: 'm', _id, ...shape }));
  await readings.insertMany(all);
  await pack(readings);
  assert.equal(JSON.stringify(await readings.find().sort({ _id: 1 }).toArray()), JSON.stringify(all));
  assert.ok(await isValid(db, 'readings'));
});

test('a reading is refused unless it can be dumped and archived', async () => {
  const db = server.freshDb();
  const expiryRules = [{ name: 'cold', archive: '_time_', into: 'old' }];
  const readings = await db.createCollection('readings', { timeseries: { timeField: 'at', metaField: 'm' }, expireAfterSeconds: 2e9, expiryRules });
  const insert = (fields) => db.command({ insert: 'readings', documents: [{ at: new Date(0), ...fields }] }); // With no _id.
  const largest = { text: Math.floor((2 ** 24 - 165) / 3), m: 2 ** 24 - 140 };
  for (const [name, size] of Object.entries(largest)) {
    assert.equal((await insert({ [name]: 'x'.repeat(size + 1) })).writeErrors[0].code, 10334);
    assert.equal((await insert({ [name]: 'x'.repeat(size) })).n, 1);
  }
  assert.equal((await db.collection('system.buckets.readings').find().toArray()).length, 2);
  await db.command({ collMod: readings.collectionName, expireAfterSeconds: 1 });
  await db.command({ expiryPurge: 'readings' });
  assert.equal(await db.collection('old').countDocuments(), 2);
  await db.dropDatabase();
});

test('an index inside the meta field leads to its series alone', async () => {
  const readings = await filled(server.freshDb(), 5);
  await readings.createIndex({ 'm.id': 1, at: 1 });
  const { queryPlanner, executionStats } = await readings.find({ 'm.id': 2 }).explain('executionStats');
  assert.equal(queryPlanner.winningPlan.indexName, 'm.id_1_at_1');
  assert.deepEqual([executionStats.nReturned, executionStats.totalDocsExamined], [5, 5]);
});

test('members agree on packed and expired readings, and a new primary goes on with them', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(3);
  const readings = await filled(set.client.db('test'), 48);
  await readings.insertMany(hourly(48));
  await keepHours(readings, 30);
  await awaitStored(readings, 180);
  await set.assertAlike('test');
  await (await set.primary()).admin({ replSetStepDown: 30 });
  await waitFor('a new primary', () => readings.countDocuments().catch(() => 0));
  await readings.insertMany(hourly(48));
  await pack(readings);
  await keepHours(readings, 10);
  await awaitStored(readings, 90);
  await set.assertAlike('test');
});
