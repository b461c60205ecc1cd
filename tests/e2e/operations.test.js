// Sessions, currentOp, killOp, the profiler and the counters.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Long, UUID } from 'mongodb';
import { startGuarded } from './support/access.js';
import { sharedServer, startServer, waitFor } from './support/index.js';
import { Wire } from './support/wire.js';

const server = await sharedServer();
const newSession = () => ({ id: new UUID() });
const profileOf = (db, filter = {}) =>
  db
    .collection('system.profile')
    .find({ ns: `${db.databaseName}.c`, ...filter })
    .toArray();

/** Starts a getMore that waits for an hour, and returns its entry in currentOp and its coming reply. */
async function startWaiting(t, lsid) {
  const $db = server.freshDb().databaseName;
  const wire = await Wire.open(t, server.port);
  await wire.command({ create: 'c', capped: true, size: 4096, $db });
  await wire.command({ insert: 'c', documents: [{}], $db });
  const { cursor } = await wire.command({ find: 'c', tailable: true, awaitData: true, lsid, $db });
  const reply = wire.command({ getMore: cursor.id, collection: 'c', maxTimeMS: 3_600_000, comment: 'mine', lsid, $db });
  const entry = await waitFor(
    'the getMore',
    async () => (await server.admin({ currentOp: 1, op: 'getmore', ns: `${$db}.c` })).inprog[0],
  );
  return { wire, reply, entry };
}

test('killOp stops the operation that currentOp showed, and not the next one', async (t) => {
  const { wire, reply, entry } = await startWaiting(t, newSession());
  assert.partialDeepStrictEqual(entry, { active: true, command: { comment: 'mine' } });
  await server.admin({ killOp: 1, op: entry.opid });
  assert.equal((await reply).codeName, 'Interrupted');
  await server.admin({ killOp: 1, op: entry.opid });
  assert.deepEqual(await wire.command({ ping: 1 }), { ok: 1 });
  const listed = async (more) => (await server.admin({ currentOp: 1, desc: entry.desc, ...more })).inprog.length;
  assert.deepEqual([await listed({}), await listed({ $all: true })], [0, 1]);
});

test('a cursor serves one getMore at a time', async (t) => {
  const lsid = newSession();
  const { reply, entry } = await startWaiting(t, lsid);
  const other = await Wire.open(t, server.port);
  const { getMore, $db } = entry.command;
  const refusal = await other.command({ getMore: Long.fromValue(getMore), collection: 'c', lsid, $db });
  assert.partialDeepStrictEqual(refusal, { code: 143, codeName: 'CursorInUse' });
  await server.admin({ killOp: 1, op: entry.opid });
  await reply;
});

test('currentOp shows the statement that a write is running', async () => {
  const c = server.freshDb().collection('c');
  await c.insertMany(Array.from({ length: 5000 }, () => ({ n: 1_000_000 })));
  const endless = { $expr: { $lt: [{ $sum: { $range: [0, '$n'] } }, 0] } };
  const stopped = assert.rejects(c.deleteMany(endless), { code: 11601 });
  const filter = { currentOp: 1, ns: c.namespace, 'command.q': { $exists: true } };
  const entry = await waitFor('the delete', async () => (await server.admin(filter)).inprog[0]);
  await server.admin({ killOp: 1, op: entry.opid });
  await stopped;
  assert.deepEqual(entry.command, { q: endless, limit: 0 });
});

test('killSessions stops the operations of those sessions alone', async (t) => {
  const lsid = newSession();
  const [victim, bystander] = [await startWaiting(t, lsid), await startWaiting(t, newSession())];
  await server.admin({ killSessions: [lsid] });
  assert.equal((await victim.reply).codeName, 'Interrupted');
  await server.db(bystander.entry.ns.split('.')[0]).collection('c').insertOne({ _id: 'awaited' });
  assert.deepEqual((await bystander.reply).cursor.nextBatch, [{ _id: 'awaited' }]);
});

test('killing a session stops its updates and deletes', async (t) => {
  const db = server.freshDb();
  await db.collection('c').insertMany(Array.from({ length: 10_000 }, () => ({ n: 1_000_000 })));
  const q = { $expr: { $lt: [{ $sum: { $range: [0, '$n'] } }, 0] } }; // Minutes of work.
  const wire = await Wire.open(t, server.port);
  for (const write of [
    { update: 'c', updates: [{ q, u: { $set: { a: 1 } }, multi: true }] },
    { delete: 'c', deletes: [{ q, limit: 0 }] },
  ]) {
    const lsid = newSession();
    for (const kill of [{ killSessions: [lsid] }, { killSessions: [] }, { killAllSessions: [] }]) {
      const reply = wire.command({ ...write, lsid, $db: db.databaseName });
      const running = { currentOp: 1, 'lsid.id': lsid.id, 'command.q': { $exists: true } };
      await waitFor('the statement', async () => (await server.admin(running)).inprog[0]);
      await server.admin(kill);
      assert.partialDeepStrictEqual(await reply, { code: 11601, errmsg: 'operation was interrupted' });
    }
  }
});

test("a user's kill does not reach another's session, and an administrator's does", async (t) => {
  const { root, userWith } = await startGuarded(t);
  const [owner, other] = [await userWith('readWrite@shop'), await userWith('readWrite@shop')];
  const carts = owner.db('shop').collection('carts');
  await carts.insertMany(Array.from({ length: 10_000 }, () => ({ n: 1_000_000 })));
  const session = owner.startSession();
  const endless = { $expr: { $lt: [{ $sum: { $range: [0, '$n'] } }, 0] } };
  const outcome = carts.deleteMany(endless, { session }).catch((error) => error.code);
  const running = async () => (await root.db('admin').command({ currentOp: 1, 'lsid.id': session.id.id })).inprog[0];
  await waitFor('the delete', running);
  await other.db('admin').command({ killSessions: [session.id] });
  await other.db('admin').command({ killSessions: [] });
  assert.equal(await Promise.race([outcome, sleep(300, 'running')]), 'running');
  await root.db('admin').command({ killAllSessions: [{ user: owner.name, db: 'admin' }] });
  assert.equal(await outcome, 11601);
});

test('endSessions stops nothing that runs', async (t) => {
  const lsid = newSession();
  const { reply, entry } = await startWaiting(t, lsid);
  await server.admin({ endSessions: [lsid] });
  await server.db(entry.ns.split('.')[0]).collection('c').insertOne({ _id: 'awaited' });
  assert.deepEqual((await reply).cursor.nextBatch, [{ _id: 'awaited' }]);
});

test('validate takes the options that PyMongo sends', async () => {
  const db = server.freshDb();
  await db.collection('c').insertOne({});
  assert.equal((await db.command({ validate: 'c', scandata: true, full: false, background: true })).valid, true);
});

test('validate says which collection and indexes it has checked', async () => {
  const db = server.freshDb();
  await db.collection('c').createIndex({ a: 1 }, { sparse: true });
  const [{ info }] = await db.listCollections().toArray();
  const { uuid, indexDetails, extraIndexEntries, missingIndexEntries } = await db.command({ validate: 'c' });
  assert.deepEqual([uuid, extraIndexEntries, missingIndexEntries], [info.uuid, [], []]);
  assert.deepEqual(indexDetails.a_1, { valid: true, spec: { v: 2, key: { a: 1 }, name: 'a_1', sparse: true } });
});

test('both forms of explain name the command and the server', async () => {
  const db = server.freshDb();
  const command = { aggregate: 'c', pipeline: [{ $limit: 1 }], cursor: {} };
  for (const reply of [await db.command({ explain: command }), await db.command({ ...command, explain: true })]) {
    assert.deepEqual([reply.command.pipeline, reply.serverInfo.port], [command.pipeline, server.port]);
    assert.equal(reply.serverParameters.internalQueryMaxBlockingSortMemoryUsageBytes, 100 * 2 ** 20);
  }
});

test("mistyped arguments of an operator's commands have mongod's codes", async () => {
  const currentOp = { aggregate: 1, pipeline: [{ $currentOp: { idleCursors: null } }], cursor: {} };
  for (const command of [currentOp, { logRotate: {} }, { autoCompact: 1 }]) {
    await assert.rejects(server.admin(command), { code: 14 });
  }
  await assert.rejects(server.admin({ killOp: 1, op: 2 ** 31 }), { code: 26823 });
  await assert.rejects(server.admin({ autoCompact: true, freeSpaceTargetMB: 0 }), { code: 2 });
});

test('a session takes its own cursors with it', async (t) => {
  const $db = server.freshDb().databaseName;
  const wire = await Wire.open(t, server.port);
  await wire.command({ insert: 'c', documents: [{}, {}], $db });
  const sessions = [(await wire.command({ startSession: 1 })).id, newSession()];
  const getMores = [];
  for (const lsid of sessions) {
    const { cursor } = await wire.command({ find: 'c', batchSize: 1, lsid, $db });
    getMores.push({ getMore: cursor.id, collection: 'c', lsid, $db });
  }
  await wire.command({ endSessions: [sessions[0]] });
  assert.equal((await wire.command(getMores[0])).codeName, 'CursorNotFound');
  assert.equal((await wire.command(getMores[1])).cursor.nextBatch.length, 1);
});

test('sessions are bounded, and idle cursors time out', async (t) => {
  const own = await startServer(t, { parameters: { maxSessions: 2, cursorTimeoutMillis: 1 } });
  const wire = await Wire.open(t, own.port);
  const [a, b, c] = [newSession(), newSession(), newSession()];
  assert.equal((await wire.command({ refreshSessions: [a, b] })).ok, 1);
  assert.equal((await wire.command({ ping: 1, lsid: c })).codeName, 'TooManyLogicalSessions');
  await wire.command({ endSessions: [a] });
  assert.equal((await wire.command({ ping: 1, lsid: c })).ok, 1);

  await wire.command({ insert: 'c', documents: [{}, {}] });
  const { cursor } = await wire.command({ find: 'c', batchSize: 1 });
  await waitFor('the time-out', async () => (await wire.command({ serverStatus: 1 })).metrics.cursor.timedOut);
  assert.equal((await wire.command({ getMore: cursor.id, collection: 'c' })).codeName, 'CursorNotFound');
});

test('level 2 records what each operation did, in its own database', async () => {
  const [db, other] = [server.freshDb(), server.freshDb()];
  const c = db.collection('c');
  assert.partialDeepStrictEqual(await db.command({ profile: 2 }), { was: 0, slowms: 100, sampleRate: 1 });
  await c.insertMany([{ _id: 1 }, { _id: 2 }]);
  await c.find({ a: null }).toArray();
  await c.updateMany({}, { $set: { a: 1 } });
  await c.deleteOne({ _id: 1 });
  await assert.rejects(c.find({ $nonsense: 1 }).toArray());
  await other.collection('c').insertOne({});
  assert.equal((await db.command({ profile: 0 })).was, 2);
  await c.findOne();

  const entries = await profileOf(db);
  assert.equal(entries.length, 5);
  assert.partialDeepStrictEqual(entries, [
    { op: 'insert', ninserted: 2 },
    { op: 'query', nreturned: 2, docsExamined: 2, planSummary: 'COLLSCAN', command: { filter: { a: null } } },
    { op: 'update', nMatched: 2, nModified: 2, command: { u: { $set: { a: 1 } } } },
    { op: 'remove', ndeleted: 1, command: { q: { _id: 1 } } },
    { op: 'query', ok: 0, errCode: 2 },
  ]);
  assert.deepEqual(await profileOf(other), []);
});

test('level 1 goes by slowms and sampleRate, or by a filter', async (t) => {
  const own = await startServer(t);
  const db = own.db();
  for (const [comment, settings] of Object.entries({
    fast: { slowms: 1_000_000 },
    slow: { slowms: 0 },
    unsampled: { sampleRate: 0 },
    chosen: { filter: { 'command.comment': 'chosen' } },
    passed: { sampleRate: 1 },
    unfiltered: { filter: 'unset' },
  })) {
    await db.command({ profile: 1, ...settings });
    await db.collection('c').findOne({}, { comment });
  }
  assert.deepEqual(
    (await profileOf(db)).map((entry) => entry.command.comment),
    ['slow', 'chosen', 'unfiltered'],
  );
  await waitFor('the log', () => /slow query on test\.c.*unfiltered/.test(own.log));
  assert.doesNotMatch(own.log, /unsampled/);
});

test('a large command is cut short in the profile, which only the profiler writes', async () => {
  const db = server.freshDb();
  await db.command({ profile: 2 });
  await db.collection('c').findOne({ a: 'x'.repeat(2_000_000) }, { comment: 'large' });
  const [{ command }] = await profileOf(db);
  assert.equal(command.comment, 'large');
  assert.match(command.$truncated, /find/);
  await assert.rejects(db.collection('system.profile').insertOne({}), { code: 73 });
  await assert.rejects(db.command({ drop: 'system.profile' }), { code: 20 });
  await db.dropDatabase();
  assert.deepEqual(await db.listCollections().toArray(), []);
});

test('opcounters count documents and statements', async (t) => {
  const own = await startServer(t);
  const c = own.db().collection('c');
  await c.insertMany([{ _id: 1 }, { _id: 2 }, { _id: 3 }]);
  await c.find({}, { batchSize: 2 }).toArray();
  await c.bulkWrite([1, 2].map((_id) => ({ updateOne: { filter: { _id }, update: { $set: { a: 1 } } } })));
  await c.deleteMany({});
  assert.partialDeepStrictEqual(await own.admin({ serverStatus: 1 }), {
    opcounters: { insert: 3, query: 1, getmore: 1, update: 2, delete: 1 },
    metrics: { document: { inserted: 3, returned: 3, updated: 2, deleted: 3 } },
  });
});
