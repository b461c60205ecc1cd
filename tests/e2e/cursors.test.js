// Batches, and what happens to a cursor between them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Long } from 'mongodb';
import { HOUR_S, setLifetime, storedCount } from './support/backlog.js';
import { beforeDeadline, secondsFromNow, sharedServer, startServer, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';
import { body, documentOf, FLAG, HEADER_SIZE, message, Wire } from './support/wire.js';

const server = await sharedServer();

/** Sends cursor commands in one logical session, as drivers do. */
function reader(t, db) {
  const session = db.client.startSession();
  t.after(() => session.endSession());
  const send = (command) => db.command(command, { session, useBigInt64: true, readPreference: 'nearest' });
  const batch = ({ cursor }) => ({ id: cursor.id, ids: (cursor.firstBatch ?? cursor.nextBatch).map((d) => d._id) });
  return {
    send,
    find: async (options) => batch(await send({ find: 'c', ...options })),
    more: async (id, options) => batch(await send({ getMore: id, collection: 'c', ...options })),
  };
}

async function numbered(db, count) {
  const collection = db.collection('c');
  await collection.insertMany(Array.from({ length: count }, (_, i) => ({ _id: i, n: i })));
  return collection;
}

test('a cursor resumes from its position and sees what changed meanwhile', async (t) => {
  const db = server.freshDb();
  const c = await numbered(db, 6);
  await c.createIndex({ n: -1 });
  const { find, more } = reader(t, db);
  const first = await find({ sort: { n: -1 }, batchSize: 2 });
  assert.deepEqual(first.ids, [5, 4]);
  await c.deleteMany({ _id: { $in: [4, 3] } });
  await c.insertOne({ _id: 9, n: 0.5 });
  assert.deepEqual(await more(first.id), { id: 0n, ids: [2, 1, 9, 0] });
  await assert.rejects(more(first.id), { code: 43 });
});

test('a limit that the batch reaches closes the cursor', async (t) => {
  const db = server.freshDb();
  await numbered(db, 6);
  assert.deepEqual(await reader(t, db).find({ skip: 1, limit: 2, batchSize: 2 }), { id: 0n, ids: [1, 2] });
});

test('a batch stops short of 16 MiB and loses nothing', async (t) => {
  const db = server.freshDb();
  await db.collection('c').insertMany([0, 1, 2, 3, 4].map((_id) => ({ _id, text: 'x'.repeat(6 << 20) })));
  const { find, more } = reader(t, db);
  const { id, ids } = await find({});
  assert.deepEqual([ids, (await more(id)).ids, await more(id)], [[0, 1], [2, 3], { id: 0n, ids: [4] }]);
});

test('a document that expires between batches is not returned, even from a finished sort', async (t) => {
  const { cursors, more } = await beforeDeadline(async (until) => {
    const db = server.freshDb();
    const c = db.collection('c');
    await c.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
    await c.insertMany([{ _id: 0, n: 0 }, { _id: 1, n: 1, until }, { _id: 2, n: 2 }]);
    const { find, ...rest } = reader(t, db);
    return { cursors: [await find({ batchSize: 1 }), await find({ batchSize: 1, sort: { n: 1 } })], ...rest };
  });
  for (const { id } of cursors) {
    assert.deepEqual((await more(id)).ids, [2]);
  }
});

/**
 * Leaves documents 1 to 5 waiting in a sort on `readFrom`, changes them through `db`, and gives those that come after
 * their first deadline. 1 is refreshed, 2 expires, 3 is brought forward, 4 expires and its _id is reused, 5 is untouched.
 */
async function waitingRows(t, db, readFrom) {
  const c = db.collection('c');
  const arrival = (filter) => waitFor('a write', () => readFrom.collection('c').findOne(filter, { readPreference: 'nearest' }));
  const later = secondsFromNow(HOUR_S);
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  const { id, more } = await beforeDeadline(async (soon) => {
    await c.deleteMany({});
    await c.insertMany([later, soon, soon, later, soon, later].map((at, n) => ({ _id: n, n, at, soon })));
    await arrival({ _id: 5, soon });
    const { find, ...rest } = reader(t, readFrom);
    const first = await find({ batchSize: 1, sort: { n: 1 } });
    await c.updateOne({ _id: 1 }, { $set: { at: later } });
    await c.updateOne({ _id: 3 }, { $set: { at: soon } });
    await c.updateOne({ _id: 4 }, { $set: { at: new Date(soon - 1) } }); // So that its first deadline cannot decide.
    return { id: first.id, ...rest };
  });
  await waitFor('the reaper', async () => (await storedCount(c)) === 3);
  await c.insertOne({ _id: 4, n: 4, at: later });
  await arrival({ _id: 4 });
  return (await more(id)).ids;
}

test('a waiting document is left out only if it has really expired', async (t) => {
  const db = server.freshDb();
  assert.deepEqual(await waitingRows(t, db, db), [1, 5]);
});

test('so it is on a secondary', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(2);
  const [secondary] = await set.secondaries();
  assert.deepEqual(await waitingRows(t, set.client.db('test'), secondary.db('test')), [1, 5]);
});

test('the row that did not fit a batch outlasts its deadline if the TTL is raised', async (t) => {
  const { first, more } = await beforeDeadline(async (at) => {
    const db = server.freshDb();
    await db.collection('c').createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await db.collection('c').insertMany([0, 1].map((_id) => ({ _id, at, padding: 'x'.repeat(9 << 20) })));
    const { find, ...rest } = reader(t, db);
    const found = await find({});
    await setLifetime(db, 'c', HOUR_S);
    return { first: found, ...rest };
  });
  assert.deepEqual([first.ids, (await more(first.id)).ids], [[0], [1]]);
});

test('a later batch leaves out the expired fields of documents that were found nearest first', async (t) => {
  const { more, first } = await beforeDeadline(async (at) => {
    const db = server.freshDb();
    const expiryRules = [{ name: 'ip', unset: ['ip'], at: 'at', afterSeconds: 0 }];
    const c = await db.createCollection('c', { expiryRules });
    await db.command({ collMod: 'c', index: { name: 'expiryRules.ip', removal: { paused: true } } });
    await c.createIndex({ place: '2d' });
    await c.insertMany([0, 1, 2].map((_id) => ({ _id, place: [_id, 0], ip: 'x', at })));
    const { find, send } = reader(t, db);
    return {
      first: await find({ filter: { place: { $near: [0, 0] } }, sort: { _id: -1 }, batchSize: 1 }),
      more: async (getMore) => (await send({ getMore, collection: 'c' })).cursor.nextBatch,
    };
  });
  assert.deepEqual(
    (await more(first.id)).map(({ _id, ip }) => [_id, ip]),
    [1, 0].map((_id) => [_id, undefined]),
  );
});

test('under a limit, the next readings of a time series replace those that expire, also once packed', async (t) => {
  const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
  const opened = await beforeDeadline(async (deadline) => {
    const db = server.freshDb();
    const timeseries = { timeField: 'at', metaField: 'sensor' };
    const c = await db.createCollection('c', { timeseries, expireAfterSeconds: 0 });
    // Readings 2 and 3 expire. The others lie in three partitions, and 4 to 9 share their time.
    const at = (i) => new Date(+deadline + (i < 4 ? 0 : i < 10 ? 30 : 60 + i) * HOUR_S * 1000);
    const early = range(0, 2).map((i) => ({ _id: i, n: i, at: at(2), sensor: 0 }));
    await c.insertMany([...early, ...range(2, 12).map((i) => ({ _id: i, n: i, at: at(i), sensor: i + 10 }))]);
    const { find, more } = reader(t, db);
    const sorts = [{ at: 1 }, { at: 1, sensor: 1 }, { n: 1 }];
    const pages = [];
    for (const sort of sorts) {pages.push(await find({ sort, limit: 7, batchSize: 2 }));}
    return { db, more, pages };
  });
  await opened.db.command({ compact: 'c' });
  for (const { id, ids } of opened.pages) {
    assert.deepEqual([...ids, ...(await opened.more(id)).ids], [0, 1, ...range(4, 9)]);
  }
});

test('under a limit, the next matches replace those that a cascade takes', async (t) => {
  const db = server.freshDb();
  await numbered(db, 8);
  const expiryRules = [{ name: 'children', cascade: 'at_1', to: 'c', foreignField: 'n' }];
  const parents = await db.createCollection('parents', { expiryRules });
  await parents.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  const { find, more } = reader(t, db);
  const first = await find({ sort: { n: 1 }, limit: 4, batchSize: 1 });
  await parents.insertMany([1, 3].map((_id) => ({ _id, at: new Date(0) })));
  await db.command({ expiryPurge: 'parents' });
  assert.deepEqual(await more(first.id), { id: 0n, ids: [2, 4, 5] });
});

test('a find that slides documents along the index that it scans gives each once', async () => {
  const c = await server.freshDb().createCollection('c', { expiryRules: [{ name: 'idle', slide: 'at_1' }] });
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 4 * HOUR_S });
  const all = [0, 1, 2, 3, 4];
  await c.insertMany(all.map((_id) => ({ _id, at: secondsFromNow(_id - HOUR_S) })));
  const found = c.find({ _id: { $in: all } }, { sort: { at: 1 }, hint: 'at_1', batchSize: 2 });
  assert.deepEqual(await found.map(({ _id }) => _id).toArray(), all);
  assert.equal(await c.countDocuments({ at: { $gt: secondsFromNow(-HOUR_S / 2) } }), all.length);
});

test('dropping its index, or dropping or renaming its collection, kills a plan', async (t) => {
  for (const change of [(c) => c.dropIndex('n_1'), (c) => c.drop(), (c) => c.rename('other')]) {
    const db = server.freshDb();
    const c = await numbered(db, 3);
    await c.createIndex({ n: 1 });
    const { find, more } = reader(t, db);
    const { id } = await find({ hint: 'n_1', batchSize: 1 });
    await change(c);
    await assert.rejects(more(id), { code: 175 });
  }
});

test('a cursor answers only to its namespace and session, until it is killed', async (t) => {
  const db = server.freshDb();
  await numbered(db, 3);
  const { send, find, more } = reader(t, db);
  const { id } = await find({ batchSize: 1 });
  await assert.rejects(more(id, { collection: 'other' }), { code: 13 });
  await assert.rejects(reader(t, db).more(id), { code: 50738 });
  assert.deepEqual((await more(id, { batchSize: 1 })).ids, [1]);
  const killed = await send({ killCursors: 'c', cursors: [id, 5n] });
  assert.deepEqual([killed.cursorsKilled, killed.cursorsNotFound], [[id], [5n]]);
  await assert.rejects(more(id), { code: 43 });
});

test('an idle cursor times out unless it asked not to', async (t) => {
  const db = (await startServer(t, { parameters: { cursorTimeoutMillis: 1 } })).db('test');
  await numbered(db, 3);
  const { find, more } = reader(t, db);
  const kept = await find({ batchSize: 1, noCursorTimeout: true });
  const idle = await find({ batchSize: 1 });
  await waitFor('the time-out', async () => (await db.command({ serverStatus: 1 })).metrics.cursor.timedOut > 0);
  await assert.rejects(more(idle.id), { code: 43 });
  assert.deepEqual((await more(kept.id)).ids, [1, 2]);
});

test('a tailable cursor waits for inserts, and says so when it is overtaken', async (t) => {
  const db = server.freshDb();
  await db.createCollection('c', { capped: true, size: 100_000, max: 3 });
  const c = await numbered(db, 2);
  const { find, more } = reader(t, db);
  const { id, ids } = await find({ tailable: true, awaitData: true });
  assert.deepEqual(ids, [0, 1]);
  assert.deepEqual(await more(id, { maxTimeMS: 10 }), { id, ids: [] });

  const waiting = more(id, { maxTimeMS: 60_000 });
  await waitFor('the getMore', async () => (await db.command({ serverStatus: 1 })).metrics.cursor.open.pinned > 0);
  await c.insertOne({ _id: -1 });
  assert.deepEqual(await waiting, { id, ids: [-1] });

  await c.insertMany([10, 11, 12, 13].map((_id) => ({ _id })));
  await assert.rejects(more(id), { code: 136 });
});

test('an exhaust cursor sends every batch for one getMore', async (t) => {
  const db = server.freshDb();
  await numbered(db, 7);
  const wire = await Wire.open(t, server.port);
  const $db = db.databaseName;
  const { cursor } = await wire.command({ find: 'c', batchSize: 0, $db });
  const more = { getMore: Long.fromString(`${cursor.id}`), collection: 'c', batchSize: 3, $db };
  await wire.send(message([body(more)], FLAG.EXHAUST_ALLOWED));
  const batches = [];
  for (let goesOn = true; goesOn; ) {
    const reply = await wire.receive();
    batches.push(documentOf(reply).cursor.nextBatch.map(({ n }) => n));
    goesOn = (reply.readInt32LE(HEADER_SIZE) & FLAG.MORE_TO_COME) !== 0;
  }
  assert.deepEqual(batches, [[0, 1, 2], [3, 4, 5], [6]]);
  assert.equal((await wire.command({ ping: 1 })).ok, 1);
});
