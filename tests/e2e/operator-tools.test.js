// What monitoring and backup tools ask of a server: its load, its log level, the fsync lock, and a set's own settings.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { cp, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ttlMetrics } from './support/backlog.js';
import { ids, secondsFromNow, sleepUntil, startServer, waitFor } from './support/index.js';
import { mongosh } from './support/mongosh.js';
import { ReplicaSet, address } from './support/replica-set.js';
import { Wire } from './support/wire.js';

const status = (server) => server.admin({ serverStatus: 1 });
const queuedWriters = async (server) => (await status(server)).globalLock.currentQueue.writers;

test('serverStatus counts commands, their failures and their time', async (t) => {
  const server = await startServer(t);
  const db = server.db();
  const before = await status(server);
  await db.collection('c').insertOne({});
  await db.collection('c').findOne();
  await assert.rejects(db.command({ find: 'c', filter: { $nonsense: 1 } }), { code: 2 });
  await assert.rejects(db.command({ find: 'c', nonsense: 1 }), { code: 40415 });
  await assert.rejects(db.command({ nonsense: 1 }), { code: 59 });
  const { metrics, asserts, opLatencies, extra_info: process, globalLock } = await status(server);

  assert.deepEqual(before.metrics.commands.find, { failed: 0, total: 0 });
  assert.deepEqual(metrics.commands.find, { failed: 2, total: 3 });
  assert.equal(metrics.commands['<UNKNOWN>'], 1);
  assert.equal(asserts.user - before.asserts.user, 3);
  assert.deepEqual([opLatencies.reads.ops, opLatencies.writes.ops], [2, 1]);
  assert.ok(opLatencies.writes.latency > 0 && process.page_reclaims > 0 && process.page_faults >= 0);
  assert.ok(globalLock.totalTime > before.globalLock.totalTime);
  assert.deepEqual(globalLock.currentQueue, { total: 0, readers: 0, writers: 0 });
});

test('serverStatus counts the kinds of collection', async (t) => {
  const server = await startServer(t);
  const kinds = [{}, { capped: true, size: 4096 }, { clusteredIndex: { key: { _id: 1 }, unique: true } }];
  kinds.push({ viewOn: 'c0' }, { timeseries: { timeField: 'at' } });
  await Promise.all(kinds.map((options, i) => server.db().command({ create: `c${i}`, ...options })));
  await server.db('admin').command({ create: 'own' });
  const counts = { collections: 3, capped: 1, clustered: 1, timeseries: 1, views: 1 };
  assert.deepEqual((await status(server)).catalogStats, { ...counts, internalCollections: 1, internalViews: 0 });
});

test('connections are logged once `quiet` is turned off', async (t) => {
  const server = await startServer(t, { args: ['--quiet'] });
  assert.doesNotMatch(server.log, /opened from/);
  assert.equal((await server.admin({ setParameter: 1, quiet: false })).was, true);
  await Wire.open(t, server.port);
  await waitFor('the line', () => server.log.includes('opened from'));
});

describe('autoCompact', { concurrency: true }, () => {
  const LOOK_MS = 10_000;
  const compactions = async (server) => (await ttlMetrics(server)).compactions;

  /** Deletes one in `step` of 12 MB of documents, and sees that the next look leaves them on the disk. */
  async function startWithGarbage(t, order, step) {
    const server = await startServer(t);
    const blobs = server.db().collection('blobs');
    await server.admin(order);
    await blobs.insertMany(Array.from({ length: 1200 }, (_, _id) => ({ _id, bytes: randomBytes(10_000) })));
    await server.admin({ fsync: 1 });
    await blobs.deleteMany({ _id: { $mod: [step, 0] } });
    await sleep(LOOK_MS + 1000);
    assert.equal(await compactions(server), 0);
    return server;
  }

  for (const [title, order, step, next] of [
    ['false keeps the garbage until true', { autoCompact: false }, 1, {}],
    ['freeSpaceTargetMB keeps less than that', { autoCompact: true, freeSpaceTargetMB: 20 }, 1, { freeSpaceTargetMB: 5 }],
    ['runOnce takes garbage that is thinly spread', { autoCompact: true }, 4, { runOnce: true }],
  ]) {
    test(title, async (t) => {
      const server = await startWithGarbage(t, order, step);
      await server.admin({ autoCompact: true, ...next });
      await waitFor('the disk to come back', async () => (await status(server)).storageEngine.tableFileBytes < 10e6);
    });
  }
});

test('$currentOp lists idle cursors, and $collStats counts scans', async (t) => {
  const server = await startServer(t);
  const notes = server.db().collection('notes');
  await notes.insertMany([{ _id: 1 }, { _id: 2 }, { _id: 3 }]);
  const cursor = notes.find({ absent: null }, { batchSize: 2, noCursorTimeout: true });
  await cursor.next();
  await notes.findOne({ _id: 1 });
  const idle = () => server.db('admin').aggregate([{ $currentOp: { idleCursors: true } }, { $match: { type: 'idleCursor' } }]).toArray();
  const [{ ns, cursor: shown }] = await idle();
  assert.deepEqual([ns, shown.nDocsReturned, shown.noCursorTimeout], ['test.notes', 2, true]);
  assert.deepEqual(shown.originatingCommand.filter, { absent: null });
  await cursor.toArray();
  assert.deepEqual(await idle(), []);
  const { queryExecStats } = await notes.aggregate([{ $collStats: { queryExecStats: {} } }]).next();
  assert.deepEqual(queryExecStats, { collectionScans: { total: 1, nonTailable: 1 } });
});

test("a getMore is profiled with the command and the comment of its cursor", async (t) => {
  const server = await startServer(t);
  const db = server.db();
  await db.collection('notes').insertMany([{}, {}]);
  await db.command({ profile: 2 });
  const session = server.client.startSession();
  const { cursor } = await db.command({ find: 'notes', batchSize: 1, comment: 'report' }, { session, promoteLongs: false });
  await db.command({ getMore: cursor.id, collection: 'notes' }, { session });
  assert.deepEqual(await db.collection('system.profile').distinct('op', { 'command.comment': 'report' }), ['getmore', 'query']);
  assert.deepEqual(await db.collection('system.profile').distinct('op', { 'originatingCommand.find': 'notes' }), ['getmore']);
});

test('getParameter lists by when a parameter can be set, and there is one feature version', async (t) => {
  const server = await startServer(t);
  const listed = (setAt) => server.admin({ getParameter: { allParameters: true, setAt } });
  assert.deepEqual([(await listed('startup')).maxSessions, (await listed('runtime')).maxSessions], [1e6, undefined]);
  assert.equal((await server.admin({ getParameter: 1, enableTestCommands: 1 })).enableTestCommands, false);
  const setVersion = (version, confirm) => server.admin({ setFeatureCompatibilityVersion: version, confirm });
  assert.equal((await setVersion('8.3', true)).ok, 1);
  await assert.rejects(setVersion('8.3', false), { code: 7369100 });
  await assert.rejects(setVersion('7.0', true), { code: 4926900 });
  await assert.rejects(server.admin({ create: 'c', validator: { a: 1 } }), { code: 72 });
});

test('a log level above 0 logs every command, or every write', async (t) => {
  const server = await startServer(t, { args: ['--slowms', '1000000'] });
  const setLevels = (logComponentVerbosity) => server.admin({ setParameter: 1, logComponentVerbosity });
  const use = async (name) => {
    await server.db().collection(`${name}-written`).insertOne({});
    await server.db().collection(`${name}-read`).findOne();
  };
  await use('quiet');
  await setLevels({ write: { verbosity: 2 }, storage: { journal: 9 } });
  await use('writes');
  const { was } = await setLevels({ verbosity: 1, write: -1 });
  await use('all');

  await waitFor('the last line', () => server.log.includes('all-read'));
  assert.deepEqual(server.log.match(/(?<= on test\.)\w+-\w+/g), ['writes-written', 'all-written', 'all-read']);
  assert.deepEqual([was.write, was.storage.journal, was.query.verbosity], [{ verbosity: 2 }, { verbosity: 5 }, -1]);
  await assert.rejects(setLevels({ verbosity: 0, nonsense: 1 }), { code: 2 });
  await assert.rejects(setLevels({ query: 'high' }), { code: 2 });
  assert.equal((await server.admin({ getParameter: 1, logLevel: 1 })).logLevel, 1);
});

async function describeFiles(folder) {
  const names = (await readdir(folder)).filter((name) => !name.startsWith('LOG')).sort();
  return Promise.all(names.map(async (name) => [name, (await stat(join(folder, name))).size]));
}

test('under fsyncLock writes wait and the files can be copied, while reads and expiry go on', async (t) => {
  const server = await startServer(t);
  const codes = server.db().collection('codes');
  await codes.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await server.db().command({ profile: 2 });
  const deadline = secondsFromNow(1);
  await codes.insertMany([{ _id: 'kept' }, { _id: 'expiring', at: deadline }]);
  await assert.rejects(server.admin({ fsyncUnlock: 1 }), { code: 20 });

  assert.equal((await server.admin({ fsync: 1, lock: true })).lockCount, 1);
  const files = await describeFiles(join(server.dbpath, 'store'));
  const waiting = codes.insertOne({ _id: 'late' });
  await waitFor('the write to queue', async () => (await queuedWriters(server)) === 1);
  await sleepUntil(deadline);
  assert.deepEqual([await ids(codes), await codes.countDocuments()], [['kept'], 1]);
  await assert.rejects(codes.deleteMany({}, { maxTimeMS: 20 }), { code: 50 });
  await assert.rejects(codes.aggregate([{ $out: 'copy' }], { maxTimeMS: 20 }).toArray(), { code: 50 });
  await assert.rejects(server.admin({ backup: 1 }), { code: 20 });
  assert.equal((await server.db().command({ expiryReport: 'codes' })).ok, 1);
  assert.equal((await server.admin({ currentOp: 1 })).fsyncLock, true);
  assert.equal((await server.admin({ fsync: 1, lock: true })).lockCount, 2);
  assert.equal((await server.admin({ fsyncUnlock: 1 })).lockCount, 1);
  const copy = await startServer(t);
  await copy.stop();
  await rm(copy.dbpath, { recursive: true });
  await cp(server.dbpath, copy.dbpath, { recursive: true, filter: (path) => !/ballast|\.new$/.test(path) });
  assert.deepEqual(await describeFiles(join(server.dbpath, 'store')), files);

  assert.equal((await server.admin({ fsyncUnlock: 1 })).lockCount, 0);
  await waiting;
  assert.deepEqual(await ids(codes), ['kept', 'late']);
  await copy.launch();
  assert.deepEqual(await ids(copy.db().collection('codes')), ['kept']);
});

test('a locked server stops cleanly', async (t) => {
  const server = await startServer(t);
  await server.admin({ fsync: 1, lock: true });
  const refused = assert.rejects(server.db().collection('c').insertOne({}));
  await waitFor('the write to queue', async () => (await queuedWriters(server)) === 1);
  await server.restart();
  await refused;
  await server.db().collection('c').insertOne({});
});

test('in a set', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(3);
  await set.awaitHealth();
  const primary = await set.primary();
  const [secondary] = await set.secondaries();
  const carts = set.client.db('shop').collection('carts');

  await t.test('each member has a profile of its own', async () => {
    const profile = (member) => member.db('shop').collection('system.profile');
    const comments = async (member, order) => {
      const entries = await profile(member).find({ ns: 'shop.carts' }).sort({ $natural: order }).toArray();
      return entries.map((entry) => entry.command.comment);
    };
    for (const member of [primary, secondary]) {
      await member.db('shop').command({ profile: 2 });
      for (const turn of ['first', 'second']) {
        await member.db('shop').collection('carts').findOne({}, { comment: `${turn} ${member.port}` });
      }
      await member.db('shop').command({ profile: 0 });
    }
    assert.deepEqual(await comments(primary, 1), [`first ${primary.port}`, `second ${primary.port}`]);
    assert.deepEqual(await comments(secondary, -1), [`second ${secondary.port}`, `first ${secondary.port}`]);
    assert.equal(await profile(secondary).estimatedDocumentCount(), 2);
    assert.deepEqual(await profile(secondary).distinct('op'), ['query']);
    await profile(primary).drop();
    assert.equal(await profile(primary).countDocuments(), 0);

    await primary.db('shop').createCollection('system.profile', { capped: true, size: 4096 });
    await primary.db('shop').command({ profile: 2 });
    for (let comment = 0; comment < 40; comment++) {
      await carts.findOne({}, { comment });
    }
    const kept = await comments(primary, -1);
    assert.ok(kept[0] === 39 && kept.length < 20, `${kept}`);
  });

  await t.test("mongosh's helpers show the lag, and set the log level", async () => {
    const script = `
      print(Object.keys(db.printSecondaryReplicationInfo().value).sort().join());
      db.setLogLevel(3, 'query');
      print(db.getLogComponents().query.verbosity);`;
    const sources = (await set.secondaries()).map((member) => `source: ${address(member)}`).sort();
    assert.equal(await mongosh([set.uri, '--quiet', '--eval', script]), `${sources}\n3\n`);
  });

  await t.test('the default write concern reaches writes that give none', async () => {
    const setDefaults = (defaults) => primary.admin({ setDefaultRWConcern: 1, ...defaults });
    for (const [defaults, code] of [
      [{}, 2],
      [{ defaultWriteConcern: { w: 0 } }, 2],
      [{ defaultWriteConcern: { j: true } }, 2],
      [{ defaultWriteConcern: { w: 'east' } }, 79],
      [{ defaultReadConcern: { level: 'snapshot' } }, 2],
    ]) {
      await assert.rejects(setDefaults(defaults), { code });
    }
    assert.equal((await primary.admin({ getDefaultRWConcern: 1 })).defaultWriteConcernSource, 'implicit');
    await primary.db('config').createCollection('settings', { collation: { locale: 'en' } }); // It changes the keys.
    await setDefaults({ defaultReadConcern: { level: 'majority' } });
    const { operationTime } = await setDefaults({ defaultWriteConcern: { w: 3, wtimeout: 50 }, writeConcern: { w: 3 } });
    await assert.rejects(setDefaults({ defaultWriteConcern: {} }), { code: 20 });
    const known = await secondary.admin({ getDefaultRWConcern: 1, readConcern: { afterClusterTime: operationTime } });
    assert.deepEqual([known.defaultReadConcern, known.defaultWriteConcern], [{ level: 'majority' }, { w: 3, wtimeout: 50 }]);

    await secondary.stop();
    await assert.rejects(carts.insertOne({ _id: 1 }), { code: 64 });
    await carts.insertOne({ _id: 2 }, { writeConcern: { w: 'majority' } });
    await set.revive(secondary);
    await setDefaults({ defaultWriteConcern: { w: 'majority' }, writeConcern: { w: 'majority' } });
  });

  await t.test('a locked secondary falls behind, and then catches up', async () => {
    await set.awaitHealth();
    await secondary.admin({ fsync: 1, lock: true });
    await carts.insertOne({ _id: 3 });
    assert.deepEqual(await ids(secondary.db('shop').collection('carts'), { _id: 3 }), []);
    await secondary.admin({ fsyncUnlock: 1 });
    await set.assertAlike('shop');
  });
});
