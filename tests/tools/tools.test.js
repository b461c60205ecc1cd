// MongoDB's own tools against Ebb. They need $MONGOD and the tools on PATH, so ./dev compare runs these, not CI.
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { Random } from '../differential/generate/random.js';
import { document } from '../differential/generate/values.js';
import { show } from '../differential/notation.js';
import { HOUR_S } from '../e2e/support/backlog.js';
import { ids, run, secondsFromNow, sharedServer } from '../e2e/support/index.js';
import { TIME_SERIES, comparable, readingsOf, variedReadings } from '../e2e/support/readings.js';

const ebb = await sharedServer();
const mongod = await sharedServer({ program: process.env.MONGOD ?? 'mongod' });
const folder = await mkdtemp(join(tmpdir(), 'ebb-tools-'));
after(() => rm(folder, { recursive: true }));

const EXACT = { promoteValues: false, bsonRegExp: true };
const tool = (name, server, ...args) => run(name, [`--host=127.0.0.1:${server.port}`, ...args]);
const contents = async (collection) => (await collection.find({}, { sort: { _id: 1 }, ...EXACT }).toArray()).map(show);

function randomDocuments(count) {
  const r = new Random(1);
  return Array.from({ length: count }, (_, id) => document(r, id));
}

async function fill(db) {
  const hour = { expireAfterSeconds: HOUR_S };
  await db.collection('varied').insertMany(randomDocuments(5000));
  await db.collection('varied').createIndexes([
    { key: { s: 1, n: -1 }, collation: { locale: 'fr', strength: 2 } },
    { key: { 'items.k': 1 }, sparse: true, hidden: true },
    { key: { i: 1, _id: 1 }, unique: true, partialFilterExpression: { b: true } },
  ]);
  await db.collection('logins').insertMany([1, 2].map((_id) => ({ _id, at: new Date() })));
  await db.collection('logins').createIndex({ at: -1 }, hour);
  await db.collection('places').insertOne({ _id: 1, at: { type: 'Point', coordinates: [1, 2] }, pair: [500, 2] });
  await db.collection('places').createIndexes([
    { key: { at: '2dsphere' } },
    { key: { kind: 1, at: '2dsphere' }, '2dsphereIndexVersion': 2, finestIndexedLevel: 20 },
    { key: { pair: '2d', kind: 1 }, bits: 30, min: -1000, max: 1000 },
  ]);
  await db.createCollection('capped', { capped: true, size: 65536, max: 10 });
  await db.collection('capped').insertMany([3, 1, 2].map((_id) => ({ _id })));
  await db.createCollection('clustered', { clusteredIndex: { key: { _id: 1 }, unique: true }, ...hour });
  await db.collection('clustered').insertOne({ _id: new Date() });
  const timeseries = { timeField: 'at', bucketMaxSpanSeconds: 90, bucketRoundingSeconds: 90 };
  await db.createCollection('readings', { timeseries, ...hour });
  await db.createCollection('checked', { validator: { n: { $gt: 0 } }, collation: { locale: 'en', strength: 1 } });
  await db.createCollection('view', { viewOn: 'varied', pipeline: [{ $match: { i: 1 } }] });
}

/** Each collection's options, indexes and documents. */
async function snapshot(db) {
  const byName = {};
  for (const { name, type, options } of await db.listCollections({ name: { $not: /^system\./ } }).toArray()) {
    const indexes = type === 'view' ? [] : await db.collection(name).indexes();
    byName[name] = {
      options,
      indexes: Object.fromEntries(indexes.map((index) => [index.name, index])),
      documents: await contents(db.collection(name)),
    };
  }
  return byName;
}

async function copy(from, to, source, target) {
  const archive = `--archive=${join(folder, `${source}.archive`)}`;
  await tool('mongodump', from, `--db=${source}`, archive);
  await tool('mongorestore', to, archive, '--stopOnError', `--nsFrom=${source}.*`, `--nsTo=${target}.*`);
}

test('a dump goes from mongod to Ebb and back with the same documents, indexes and lifetimes', async () => {
  await fill(mongod.db('original'));
  const original = await snapshot(mongod.db('original'));
  assert.equal(Object.keys(original).length, 8);

  await copy(mongod, ebb, 'original', 'moved');
  assert.deepEqual(await snapshot(ebb.db('moved')), original);
  const logins = ebb.db('moved').collection('logins');
  await logins.insertOne({ _id: 3, at: secondsFromNow(-HOUR_S) });
  assert.deepEqual(await ids(logins), [1, 2]);
  assert.deepEqual(await ids(ebb.db('moved').collection('places'), { pair: { $near: [900, 0] } }), [1]);

  await copy(ebb, mongod, 'moved', 'returned');
  assert.deepEqual(await snapshot(mongod.db('returned')), original);
});

test('a dump of a time series goes from mongod to Ebb and back with the same readings, options and indexes', async () => {
  const readings = variedReadings(2, 1200);
  const options = { timeseries: { ...TIME_SERIES, granularity: 'minutes' } };
  const original = await mongod.db('measured').createCollection('c', options);
  await original.createIndex({ 'm.kind': 1, t: -1 });
  await original.createIndex({ t: 1 }, { expireAfterSeconds: 1e9, partialFilterExpression: { m: 'ints' } });
  await original.insertMany(readings);
  const shape = async (collection) => ({
    options: await collection.options(),
    indexes: (await collection.indexes()).sort((a, b) => a.name.localeCompare(b.name)),
  });

  await copy(mongod, ebb, 'measured', 'unpacked');
  await copy(ebb, mongod, 'unpacked', 'repacked');
  const repacked = mongod.db('repacked').collection('c');
  for (const collection of [ebb.db('unpacked').collection('c'), repacked]) {
    assert.deepEqual(await shape(collection), await shape(original));
    assert.deepEqual(await readingsOf(collection), comparable(readings));
  }
  // mongod answers these from the ends that each bucket states.
  for (const filter of [{ v: { $gt: 900 } }, { 'v.a': { $lt: 1 } }, { v: { $gte: 'q' } }, { t: { $lt: new Date(0) } }]) {
    assert.deepEqual(await readingsOf(repacked, filter), await readingsOf(original, filter));
  }
  await repacked.insertOne({ t: readings[0].t, m: 'ints', v: 1 });
  assert.equal((await repacked.deleteMany({ m: 'ints', v: { $exists: true } })).deletedCount, 1201);
  const { errors } = await mongod.db('repacked').command({ validate: 'c', checkBSONConformance: true });
  assert.deepEqual(errors, []);
});

test('a dump carries expiry rules, which get what has expired since, and mongod refuses it', async () => {
  const expiryRules = [
    { name: 'cold', archive: 'at_1', into: 'old' },
    { name: 'sums', rollUp: 'at_1', into: 'sums', group: { _id: null, n: { $count: {} } } },
    { name: 'kids', cascade: 'at_1', to: 'kids', foreignField: 'parent' },
    { name: 'idle', slide: 'at_1', notAfter: 'limit' },
    { name: 'ip', unset: ['ip'], at: 'seen', afterSeconds: 0 },
  ];
  const [db, back] = [ebb.db('ruled'), ebb.db('restored')];
  const c = await db.createCollection('c', { expiryRules });
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await c.insertOne({ _id: 0, at: secondsFromNow(-1) });
  await db.command({ expiryPurge: 'c' });
  await db.collection('kids').insertMany([1, 2, 3].map((_id) => ({ _id, parent: _id })));
  const old = secondsFromNow(-1);
  await ebb.admin({ setParameter: 1, ttlMonitorEnabled: false });
  await c.insertMany([{ _id: 1, at: old }, { _id: 2, limit: old }, { _id: 3, ip: 'a', seen: old }]);
  const archive = `--archive=${join(folder, 'ruled.archive')}`;
  await tool('mongodump', ebb, '--db=ruled', archive).finally(() => ebb.admin({ setParameter: 1, ttlMonitorEnabled: true }));

  await tool('mongorestore', ebb, archive, '--stopOnError', '--nsFrom=ruled.*', '--nsTo=restored.*');
  await back.command({ expiryPurge: 'c' });
  assert.deepEqual(await back.collection('c').options(), { expiryRules });
  assert.deepEqual(await back.collection('c').find().toArray(), [{ _id: 3, seen: old }]);
  assert.deepEqual([await ids(back.collection('old')), await ids(back.collection('kids'))], [[0, 1, 2], [3]]);
  assert.deepEqual(await back.collection('sums').findOne(), { _id: null, n: 3 });
  await assert.rejects(tool('mongorestore', mongod, archive), /expiryRules/);
});

test('mongoexport writes the same from both, and mongoimport reads it back', async () => {
  const exportFrom = (server, ...args) =>
    tool('mongoexport', server, '--db=files', '--collection=out', '--jsonFormat=canonical', '--sort={_id:1}', ...args);
  for (const server of [ebb, mongod]) {
    await server.db('files').collection('out').insertMany(randomDocuments(500));
  }
  assert.equal(await exportFrom(ebb, '--query={"i":2}'), await exportFrom(mongod, '--query={"i":2}'));

  const file = join(folder, 'export.json');
  await exportFrom(ebb, `--out=${file}`);
  for (const mode of ['insert', 'upsert', 'merge']) {
    await tool('mongoimport', ebb, '--db=files', `--collection=${mode}`, `--mode=${mode}`, file);
    await tool('mongoimport', mongod, '--db=files', `--collection=${mode}`, `--mode=${mode}`, file);
    const imported = await contents(ebb.db('files').collection(mode));
    assert.equal(imported.length, 500);
    assert.deepEqual(imported, await contents(mongod.db('files').collection(mode)));
  }
});

/** Inserts into `collection` for as long as the promise is pending. */
async function underLoad(collection, promise) {
  let pending = true;
  const load = async () => {
    while (pending) {
      await collection.insertOne({});
    }
  };
  const [result] = await Promise.all([promise.finally(() => (pending = false)), load()]);
  return result;
}

test('mongostat shows inserts and connections', async () => {
  const output = await underLoad(ebb.db('busy').collection('c'), tool('mongostat', ebb, '--json', '--rowcount=2'));
  const [row] = Object.values(JSON.parse(output.trim().split('\n').at(-1)));
  assert.ok(Number(row.insert) > 0 && Number(row.conn) > 0, output);
});

test('mongotop shows the writes to a collection', async () => {
  const output = await underLoad(ebb.db('busy').collection('c'), tool('mongotop', ebb, '--json', '--rowcount=1'));
  assert.ok(JSON.parse(output).totals['busy.c'].write.count > 0, output);
});
