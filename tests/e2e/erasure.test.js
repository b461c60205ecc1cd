// docs/erasure.md: what is removed leaves every file, and erasedThrough never says so too soon. $EBB_SEED varies the data.
import assert from 'node:assert/strict';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Long, MongoClient } from 'mongodb';
import { sleepUntil, startServer, waitFor } from './support/index.js';
import { ReplicaSet, address } from './support/replica-set.js';
import { Plot, assertErased, assertStored, newSecret } from './support/secrets.js';

const report = (server) => server.admin({ expiryReport: 1 });
const erase = (server) => server.admin({ expiryErase: 1 });
const hurry = (server) => server.admin({ setParameter: 1, eraseWithinSeconds: 10 });
const reasons = (reply) => reply.erasure.heldBy.map(({ reason }) => reason);

/** With `step` as erase, it runs rounds itself. */
function erasedThrough(server, time, step = report) {
  return waitFor('erasure', async () => (await step(server).catch(() => ({}))).erasedThrough >= time);
}

async function settle(server, plot) {
  for (const name of ['tokens', 'runs', 'notes', 'dropped']) {
    await server.db(plot.name).command({ compact: name, force: true });
  }
}

/** A collection with a TTL and one document, which holds a secret. */
async function oneSecret(server, name, { ttl = true, at } = {}) {
  const collection = server.db().collection(name);
  const secret = newSecret();
  if (ttl) {
    await collection.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  }
  await collection.insertOne({ _id: secret, at });
  return secret;
}

/** Starts a read that would take hours over its first row, and so cannot renew its snapshot. Returns once it runs. */
async function startLongRead(server, client = server.client) {
  const slow = client.db('other').collection('slow');
  await slow.insertMany(Array.from({ length: 3000 }, (_, a) => ({ a })));
  const unindexable = { $match: { $expr: { $gt: [{ $add: ['$a', 1] }, '$$x'] } } };
  const lookUp = (inner) => ({
    $lookup: { from: 'slow', let: { x: '$a' }, as: 'z', pipeline: [unindexable, ...inner, { $count: 'n' }] },
  });
  const outcome = slow.aggregate([lookUp([lookUp([lookUp([])])])]).toArray().catch((error) => error);
  await waitFor('the read', () => isReading(server));
  return { outcome };
}

async function isReading(server) {
  return (await server.admin({ currentOp: 1, ns: 'other.slow' })).inprog.length > 0;
}

test('a single server erases on command after a kill, and by itself in spite of a long reader', async (t) => {
  const server = await startServer(t);
  const first = new Plot('first');
  await first.plant(server.client, () => settle(server, first));
  await server.restart({ kill: true });
  assertStored(server, first.doomed);
  await server.db('first').command({ profile: 2 });
  const before = new Date();
  const removed = await first.remove(server.client);
  const removing = new Date();
  await server.restart({ kill: true });
  assert.ok((await report(server)).erasedThrough < removing, 'a restart forgets no removal');
  await erasedThrough(server, removed, erase);
  assertErased(server, first.doomed);
  await first.assertSurvivors(server);
  await server.restart({ kill: true });
  assert.ok((await report(server)).erasedThrough > before);

  const second = new Plot('second');
  await second.plant(server.client, () => settle(server, second));
  assertStored(server, second.doomed);
  const { outcome } = await startLongRead(server);
  await hurry(server);
  const began = Date.now();
  const ended = outcome.then(() => Date.now());
  await erasedThrough(server, await second.remove(server.client));
  assertErased(server, second.doomed);
  await second.assertSurvivors(server);
  assert.equal((await outcome).codeName, 'SnapshotTooOld');
  assert.ok((await ended) - began >= 7000, 'it had all the time that the deadline could spare');
});

test('long sorts, groups, joins, $out and updateMany go on while a round passes them', async (t) => {
  const server = await startServer(t, { parameters: { eraseWithinSeconds: 24 } });
  const slow = server.db('other').collection('slow');
  await slow.insertMany(Array.from({ length: 50_000 }, (_, _id) => ({ _id })));
  const count = { $reduce: { input: { $range: [0, 10_000] }, initialValue: '$_id', in: { $add: ['$$value', 1] } } };
  const filter = { $expr: { $gt: [count, 0] } };
  const lookUp = { $lookup: { from: 'slow', localField: '_id', foreignField: '_id', as: 'self' } };
  const pipelines = [[{ $sort: { a: 1 } }], [{ $group: { _id: '$a' } }], [lookUp, { $count: 'n' }], [{ $out: 'copy' }]];
  const outcomes = [
    ...pipelines.map((stages) => slow.aggregate([{ $match: filter }, ...stages]).toArray()),
    slow.updateMany(filter, { $set: { b: 1 } }),
  ].map((promise) => promise.catch(({ codeName }) => codeName));
  const running = async () => (await server.admin({ currentOp: 1, ns: { $regex: '^other\\.' } })).inprog;
  await waitFor('the reads', async () => (await running()).length === outcomes.length);
  const secret = await oneSecret(server, 'c');
  await server.db().collection('c').deleteMany({});
  await erase(server);
  assertErased(server, [secret]);
  await Promise.all((await running()).map(({ opid }) => server.admin({ killOp: 1, op: opid })));
  assert.deepEqual(new Set(await Promise.all(outcomes)), new Set(['Interrupted']));
});

test('every member of a set erases, also one that lagged, was killed or has copied the data', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(3, { client: { w: 3 }, settings: { electionTimeoutMillis: 3000 } });
  await set.awaitHealth();
  const plot = new Plot('test');
  await plot.plant(set.client, () => Promise.all(set.members.map((member) => settle(member, plot))));
  set.members.forEach((member) => assertStored(member, plot.doomed));

  const primary = await set.primary();
  const [lagging, killed] = await set.secondaries();
  await lagging.kill();
  await set.client.close();
  await set.connect();
  const removed = await plot.remove(set.client);
  await erasedThrough(primary, removed, erase);
  assertErased(primary, plot.doomed);
  const listed = (await report(primary)).erasure.members;
  assert.equal(listed.find(({ name }) => name === address(lagging)).erasedThrough, null);
  assert.ok(listed.find(({ name }) => name === address(killed)).erasedThrough < removed);

  await set.revive(lagging);
  assert.ok((await report(lagging)).erasedThrough < removed);
  await set.awaitHealth();
  await killed.kill();
  await set.revive(killed);
  const { outcome } = await startLongRead(primary);
  await Promise.all(set.members.map(hurry));
  await waitFor('every member', async () =>
    (await report(await set.primary())).erasure.members?.every((member) => member.erasedThrough >= removed),
  );
  for (const member of set.members) {
    assertErased(member, plot.doomed);
    await plot.assertSurvivors(member);
  }
  assert.doesNotMatch(lagging.log, /copying the data/, 'erasure costs a lagging member no copy');

  await lagging.stop();
  await set.revive(lagging, { empty: true });
  await waitFor('the hold of a copy', async () => reasons(await report(await set.primary())).includes('memberCopy'));
  await waitFor('a copy', () => lagging.log.includes('the copy is whole'));
  await set.awaitHealth();
  await erasedThrough(lagging, new Date());
  assertErased(lagging, plot.doomed);

  // They start again from logs that have no entries left.
  await Promise.all(set.members.map((member) => member.kill()));
  await outcome;
  await Promise.all(set.members.map((member) => set.revive(member)));
  await set.client.db('test').collection('notes').insertOne({});
  await set.assertAlike('test');
});

test('a member that wakes from a pause claims nothing of the time that it has missed', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(3);
  await set.awaitHealth();
  const primary = await set.primary();
  const [secondary, other] = await set.secondaries();
  await erasedThrough(secondary, new Date());
  const signal = (name, ...members) => members.forEach(({ pid }) => process.kill(pid, name));
  try {
    signal('SIGSTOP', secondary);
    await sleepUntil(Date.now() + 900); // Heartbeats gather in its socket.
    signal('SIGSTOP', primary, other);
    const silent = Date.now() + 200;
    for (const member of [secondary, primary]) {
      await sleepUntil(silent + 100);
      signal('SIGCONT', member);
      await sleepUntil(Date.now() + 100);
      assert.ok((await report(member)).erasedThrough < silent);
      signal('SIGSTOP', member);
    }
  } finally {
    signal('SIGCONT', ...set.members);
  }
});

test('a retried write whose result is erased does not run again', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(1);
  const server = await set.primary();
  const secret = await oneSecret(server, 'c');
  const session = server.client.startSession();
  const take = () => server.db().command({ findAndModify: 'c', remove: true, txnNumber: new Long(100) }, { session });
  assert.equal((await take()).value._id, secret);
  await server.db().collection('c').insertOne({ _id: 'next' });
  assert.equal((await take()).value._id, secret);
  await erase(server);
  assertErased(server, [secret]);
  await assert.rejects(take(), { codeName: 'IncompleteTransactionHistory' });
  assert.equal(await server.db().collection('c').countDocuments(), 1);
});

test('nothing is written unless something is owed, and a TTL that comes or goes leaves nothing out', async (t) => {
  const server = await startServer(t);
  const db = server.db();
  const store = join(server.dbpath, 'store');
  const logs = () => readdirSync(store).filter((name) => name.endsWith('.log'));
  const files = () => logs().map((name) => [name, statSync(join(store, name)).size]);
  const [loses, gains] = [await oneSecret(server, 'loses'), await oneSecret(server, 'gains', { ttl: false })];
  await db.command({ compact: 'gains' });
  await db.collection('gains').deleteMany({});
  const [quiet, asked] = [files(), new Date()];
  const idle = await erase(server);
  assert.ok(idle.erasedThrough >= asked);
  assert.deepEqual([idle.erasure.rounds, files()], [0, quiet]);

  await db.collection('loses').deleteMany({});
  await db.collection('loses').dropIndex('at_1');
  await server.restart({ kill: true });
  await server.db().collection('gains').createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  assertStored(server, [loses, gains]);
  await erase(server);
  assertErased(server, [loses, gains]);
});

test('an overwritten value is erased though nothing is deleted, and its document is written all the while', async (t) => {
  const server = await startServer(t);
  const notes = server.db().collection('notes');
  await notes.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  for (const isBusy of [false, true]) {
    const text = newSecret();
    await notes.replaceOne({ _id: 1 }, { text }, { upsert: true });
    await server.db().command({ compact: 'notes' });
    await erase(server);
    assertStored(server, [text]);
    await notes.replaceOne({ _id: 1 }, { text: 'x'.repeat(text.length) });
    let isErasing = true;
    const round = erase(server).finally(() => (isErasing = false));
    while (isBusy && isErasing) {
      await notes.updateOne({ _id: 1 }, { $inc: { n: 1 } });
    }
    await round;
    assertErased(server, [text]);
  }
});

test('a round leaves alone the files that hold nothing removed', async (t) => {
  const server = await startServer(t);
  const big = server.db().collection('big');
  await big.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await big.insertMany(Array.from({ length: 20_000 }, (_, _id) => ({ _id, text: newSecret() })));
  await server.db().command({ compact: 'big' });
  await big.insertOne({ _id: 20_000, text: newSecret() });
  await big.deleteOne({ _id: 20_000 });
  const small = (await erase(server)).erasure.rewrittenBytes;
  await big.deleteOne({ _id: 10_000 });
  const large = (await erase(server)).erasure.rewrittenBytes - small;
  assert.ok(small * 10 < large, `${small} and ${large} bytes`);
});

test('erasedThrough waits for each of the exceptions, and names it', async (t) => {
  const server = await startServer(t);
  const db = server.db();
  async function assertHeld(reason, secret, removed, release) {
    const reply = await erase(server);
    assert.deepEqual(reasons(reply), [reason]);
    assert.ok(reply.erasedThrough <= removed);
    assertStored(server, [secret]);
    await release();
    await erasedThrough(server, new Date(removed.getTime() + 1), erase);
    assertErased(server, [secret]);
  }

  const copied = await oneSecret(server, 'copied');
  await server.admin({ fsync: 1 });
  await db.collection('copied').deleteMany({});
  const deleted = new Date();
  const session = server.client.startSession();
  const admin = server.db('admin');
  const { cursor } = await admin.command({ backup: 1 }, { session, promoteLongs: false });
  await assertHeld('backup', copied, deleted, () =>
    admin.command({ killCursors: '$cmd.backup', cursors: [cursor.id] }, { session }),
  );

  const pause = (paused) => db.command({ collMod: 'copied', index: { name: 'at_1', removal: { paused } } });
  const brake = (isOn) => server.admin({ setParameter: 1, ttlMonitorEnabled: !isOn });
  const period = (isOn) => server.admin({ setParameter: 1, ttlMonitorSleepSecs: isOn ? 3600 : 0 });
  for (const [reason, hold] of Object.entries({ steering: pause, brake, period })) {
    await hold(true);
    const at = new Date(Date.now() + 20);
    const secret = await oneSecret(server, 'copied', { at });
    await sleepUntil(at.getTime() + 5);
    await assertHeld(reason, secret, at, () => hold(false));
  }

  const seen = await oneSecret(server, 'copied');
  session.startTransaction();
  await db.collection('copied').findOne({}, { session });
  await db.collection('copied').deleteMany({});
  const hidden = new Date();
  await hurry(server);
  await waitFor('the deadline to be missed', () => server.log.includes('erasure is late'));
  const late = await report(server);
  assert.deepEqual(reasons(late), ['transaction']);
  assert.ok(late.erasedThrough <= hidden && late.erasure.overdueMillis > 0);
  assert.equal((await db.collection('copied').findOne({}, { session }))._id, seen);
  await session.commitTransaction();
  await erase(server);
  assertErased(server, [seen]);

  const pinned = await oneSecret(server, 'copied');
  await db.collection('copied').findOne({}, { readConcern: { level: 'snapshot' } });
  await db.collection('copied').deleteMany({});
  const unpinned = new Date();
  await assert.rejects(server.admin({ expiryErase: 1, maxTimeMS: 200 }), { codeName: 'MaxTimeMSExpired' });
  assert.deepEqual(reasons(await report(server)), ['snapshotRead']);
  await server.admin({ setParameter: 1, minSnapshotHistoryWindowInSeconds: 0, transactionLifetimeLimitSeconds: 1 });
  await erasedThrough(server, unpinned, erase);
  assertErased(server, [pinned]);

  const stream = db.collection('copied').watch();
  await stream.tryNext();
  const watched = await oneSecret(server, 'copied');
  await db.collection('copied').deleteMany({});
  await stream.close();
  await assertHeld('changeStreamHistory', watched, new Date(), () =>
    server.admin({ setParameter: 1, changeStreamHistorySeconds: 1 }),
  );
});

test('a read whose client has gone is ended', async (t) => {
  const server = await startServer(t);
  const client = await MongoClient.connect(server.uri, { retryReads: false, socketTimeoutMS: 2000 });
  t.after(() => client.close());
  const { outcome } = await startLongRead(server, client);
  assert.equal((await outcome).name, 'MongoNetworkTimeoutError');
  await waitFor('the read to end', async () => !(await isReading(server)));
});
