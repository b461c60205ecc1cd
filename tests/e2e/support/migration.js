// Runs `ebb migrate`, gives it data of every kind and writes to follow, and compares the two sides by other means.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { BSON, Double, Long, MaxKey, ObjectId, Timestamp } from 'mongodb';
import { PASSWORD } from './access.js';
import { EBB_TOOL, secondsFromNow, waitFor } from './index.js';

export const LONG_AGO = new Date('2020-01-01');
const FAR_OFF = new Date('2090-01-01');
const CASELESS = { locale: 'en', strength: 2 };

/** `ended` gives its exit status, or the signal that ended it. */
export function startMigration(t, args, env = {}) {
  const child = spawn(EBB_TOOL, ['migrate', ...args], { env: { ...process.env, ...env } });
  const tool = { pid: child.pid, output: '', ended: once(child, 'close').then(([code, signal]) => code ?? signal) };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => (tool.output += text));
  }
  t.after(() => child.kill('SIGKILL'));
  tool.printed = (pattern, options) =>
    waitFor(`ebb migrate to print ${pattern}`, () => pattern.test(tool.output) || assert.equal(child.exitCode ?? child.signalCode, null, tool.output), options);
  tool.ready = (options) => tool.printed(/^Ready/m, options);
  tool.signal = (name) => child.kill(name) && tool.ended;
  tool.finish = async () => assert.equal(await tool.signal('SIGINT'), 0, tool.output);
  return tool;
}

/** The database "shop" gets a collection of each kind, a user and a role. */
export async function loadVariety(client) {
  const shop = client.db('shop');
  const range = (count, make) => Array.from({ length: count }, (_, i) => make(i));
  await shop.collection('sessions').createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await shop.collection('sessions').insertMany(range(300, (_id) => ({ _id, until: FAR_OFF })));
  await shop.collection('seats').createIndex({ seat: 1 }, { unique: true });
  await shop.collection('seats').insertMany(range(20, (_id) => ({ _id, seat: _id })));

  const odd = await shop.createCollection('odd', { validator: { absent: { $exists: true } } });
  const ids = [null, 1, new Double(2.5), Long.fromInt(3), 'a', { b: 1 }, new ObjectId(), LONG_AGO, new MaxKey()];
  const documents = ids.map((_id) => ({ _id, $price: 1, 'a.b': -0, stamp: new Timestamp({ t: 0, i: 0 }) }));
  await shop.command({ insert: 'odd', documents, bypassDocumentValidation: true, bypassEmptyTsReplacement: true });
  await odd.createIndexes([
    { key: { words: 'text' }, weights: { words: 3 } },
    { key: { place: '2dsphere' } },
    { key: { hashed: 'hashed' } },
    { key: { 'any.$**': 1 } },
    { key: { a: 1, b: -1 }, sparse: true, hidden: true },
    { key: { at: -1 }, expireAfterSeconds: 60, partialFilterExpression: { kind: 'brief' } },
  ]);

  const names = await shop.createCollection('names', { collation: CASELESS });
  await names.createIndexes([{ key: { a: 1 } }, { key: { b: 1 }, collation: { locale: 'simple' } }]);
  await names.insertMany(['a', 'B', 'c', 'D', 'é'].map((_id) => ({ _id })));
  const clustered = { clusteredIndex: { key: { _id: 1 }, unique: true }, expireAfterSeconds: 3600 };
  await (await shop.createCollection('clustered', clustered)).insertMany([{ _id: FAR_OFF }, { _id: 'a' }, { _id: 1 }]);
  const log = await shop.createCollection('log', { capped: true, size: 65536, max: 50 });
  await log.insertMany(range(60, (i) => ({ _id: (i * 37) % 60 })));

  const timeseries = { timeField: 'at', metaField: 'sensor', granularity: 'minutes' };
  const weather = await shop.createCollection('weather', { timeseries, expireAfterSeconds: 86400 });
  const lab = { expireAfterSeconds: 7200, partialFilterExpression: { 'sensor.site': 'lab' } };
  await weather.createIndex({ at: 1 }, lab);
  const readings = range(200, (i) => ({ celsius: i % 7, at: secondsFromNow(-i * 9), sensor: { site: 'lab', id: i % 3 } }));
  await shop.command({ insert: 'weather', documents: [...readings, readings[0]] });

  await shop.createCollection('low', { viewOn: 'names', pipeline: [{ $limit: 9 }], collation: CASELESS });
  await shop.createCollection('empty', { changeStreamPreAndPostImages: { enabled: true } });
  await client.db('admin').collection('notes').insertOne({ _id: 1 });
  const privileges = [{ resource: { db: 'shop', collection: 'seats' }, actions: ['find'] }];
  await shop.command({ createRole: 'clerk', privileges, roles: [] });
  await shop.command({ createUser: 'ada', pwd: PASSWORD, roles: ['clerk'], mechanisms: ['SCRAM-SHA-256'] });
}

/** Changes each sort of definition that loadVariety() has made. */
export async function alterVariety(client) {
  const shop = client.db('shop');
  await shop.command({ collMod: 'sessions', index: { name: 'until_1', expireAfterSeconds: 1 } });
  await shop.collection('odd').updateMany({}, { $set: { n: 1 } }, { bypassDocumentValidation: true });
  await shop.command({ collMod: 'odd', validator: {}, validationAction: 'warn' });
  await shop.collection('odd').dropIndex('hashed_hashed');
  await shop.collection('names').deleteOne({ _id: 'a' });
  await shop.collection('names').insertOne({ _id: 'A' });
  await shop.collection('names').createIndex({ c: 1 }, { unique: true, sparse: true });
  await shop.collection('odd').aggregate([{ $project: { n: 1 } }, { $out: 'made' }]).toArray();
  await shop.collection('made').rename('empty', { dropTarget: true });
  await shop.collection('clustered').deleteOne({ _id: 'a' });
  await shop.command({ collMod: 'low', viewOn: 'names', pipeline: [{ $limit: 8 }] });
  await shop.collection('weather').deleteMany({ 'sensor.id': 1 });
  await client.db('admin').collection('notes').updateOne({ _id: 1 }, { $set: { read: true } });
  await shop.command({ updateUser: 'ada', customData: { desk: 4 } });
  await shop.command({ createRole: 'idler', privileges: [], roles: ['clerk'] });
}

/** Writes until the function that it returns is called. A write that a failover cuts off is left as it fell. */
export function keepWriting(t, client) {
  const shop = client.db('shop');
  const [sessions, seats] = [shop.collection('sessions'), shop.collection('seats')];
  let isStopped = false;
  async function write(i) {
    await sessions.insertOne({ until: secondsFromNow(0.3) });
    await sessions.updateOne({ _id: i % 300 }, { $set: { until: secondsFromNow(i % 5 ? 3600 : 0.2) } }, { upsert: true });
    const { seat } = await seats.findOneAndUpdate({ _id: i % 20 }, { $set: { seat: `${new ObjectId()}` } });
    await seats.updateOne({ _id: (i + 7) % 20 }, { $set: { seat } });
    await shop.collection('log').insertOne({ _id: -i - Math.random() });
    await shop.collection('weather').insertOne({ at: new Date(), sensor: { site: 'roof' }, i });
  }
  const done = (async () => {
    let completed = 0;
    for (let i = 0; !isStopped; i++) {
      await Promise.allSettled([write(i).then(() => completed++)]);
      await sleep(20);
    }
    return completed;
  })();
  t.after(() => (isStopped = true));
  return async () => {
    isStopped = true;
    assert.ok((await done) > 0, 'every write has failed');
  };
}

const INDEX_FIELDS = ['name', 'key', 'unique', 'sparse', 'hidden', 'expireAfterSeconds', 'partialFilterExpression', 'weights'];

async function describeCollection(db, { name, type, options }) {
  const indexes = type === 'view' ? [] : await db.collection(name).indexes();
  // Only sessions expire during a test, and those that do are due within seconds.
  const filter = name === 'sessions' ? { until: { $gt: secondsFromNow(600) } } : {};
  const found = await db.collection(name).find(filter, { promoteValues: false }).toArray();
  const fields = (document) => (type === 'timeseries' ? Object.entries(document).sort() : Object.entries(document));
  const documents = found.map((document) => BSON.EJSON.stringify(fields(document), { relaxed: false }));
  const { validator = {}, validationAction = 'error', timeseries, collation, pipeline, size, max } = options;
  const { expireAfterSeconds, expiryRules, changeStreamPreAndPostImages } = options;
  return {
    options: [type, validator, validationAction, timeseries?.granularity, collation?.strength, pipeline, size, max],
    expiry: [expireAfterSeconds, expiryRules, changeStreamPreAndPostImages],
    indexes: indexes
      .filter((index) => !index.clustered)
      .map((index) => JSON.stringify([INDEX_FIELDS.map((field) => index[field]), index.collation?.strength]))
      .sort(),
    documents: options.capped ? documents : documents.sort(),
  };
}

async function describe(client) {
  const all = {};
  const { databases } = await client.db('admin').admin().listDatabases({ nameOnly: true });
  for (const db of databases.filter(({ name }) => !/^(config|local)$/.test(name)).map(({ name }) => client.db(name))) {
    for (const info of await db.listCollections({ name: { $not: /^system\./ } }).toArray()) {
      all[`${db.databaseName}.${info.name}`] = await describeCollection(db, info);
    }
  }
  for (const name of ['system.users', 'system.roles']) {
    all[name] = await client.db('admin').collection(name).find({ db: 'shop' }).sort({ _id: 1 }).toArray();
  }
  return all;
}

export async function assertSame(source, target) {
  assert.deepEqual(await describe(target), await describe(source));
}
