// mongod's buckets, in which its tools dump and restore a time series. tests/tools has the tools themselves.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Binary, BSON, Long } from 'mongodb';
import { startGuarded, UNAUTHORIZED } from './support/access.js';
import { sharedServer } from './support/index.js';
import { TIME_SERIES, comparable, readingsOf, recordedBuckets, recordedReadings } from './support/readings.js';
import { ReplicaSet } from './support/replica-set.js';
import { EXACT } from '../differential/connection.js';

const server = await sharedServer();
const at = (seconds) => new Date(Date.UTC(2024, 0, 1) + seconds * 1000);
const bucketOf = (data, control = {}) => ({ control: { version: 2, ...control }, data });
const plainBucket = (...seconds) => bucketOf({ t: { ...seconds.map(at) } }, { version: 1 });
const column = (hex) => new Binary(Buffer.from(hex.replaceAll(' ', ''), 'hex'), 7);
const EPOCH = '0900 0000000000000000';
const ONE = '1000 01000000';

async function create(db = server.freshDb(), options = {}) {
  const series = await db.createCollection('c', { timeseries: TIME_SERIES, ...options });
  return { db, series, buckets: db.collection('system.buckets.c') };
}

test("mongod's buckets unpack to the readings that it was given, and so do those that Ebb makes", async () => {
  const expected = comparable(recordedReadings());
  const [first, second] = [await create(), await create()];
  const recorded = recordedBuckets();
  assert.equal((await first.buckets.insertMany(recorded)).insertedCount, recorded.length);
  assert.deepEqual(await readingsOf(first.series), expected);

  const made = await first.buckets.find({}, { batchSize: 7, ...EXACT }).toArray();
  assert.ok(made.length < expected.length / 50, `${made.length} buckets`);
  assert.equal(await first.buckets.estimatedDocumentCount(), made.length);
  assert.equal((await second.db.command({ insert: 'c', documents: made, rawData: true })).n, made.length);
  assert.deepEqual(await readingsOf(second.series), expected);
});

test('a bucket holds one series, one span and one class of value at each path, and knows their ends', async () => {
  const { db, series } = await create(undefined, { collation: { locale: 'en' } });
  await series.insertMany([
    { _id: 1, t: at(61), m: 'a', v: { n: 5, l: [1, 'B'] } },
    { _id: 2, t: at(62), m: 'a', v: { n: 2.5, l: [3, 'a', null] } },
    { _id: 3, t: at(63), m: 'a', v: { n: 'none' } },
    { _id: 4, t: at(3660), m: 'a' },
    { _id: 5, t: at(3661), m: 'b' },
  ]);
  const { cursor } = await db.command({ find: 'c', filter: { meta: 'a' }, rawData: true });
  assert.deepEqual(
    cursor.firstBatch.map(({ _id, data }) => [_id.getTimestamp(), data._id]),
    [
      [at(60), { 0: 1, 1: 2 }],
      [at(60), { 0: 3 }],
      [at(3660), { 0: 4 }],
    ],
  );
  assert.deepEqual(cursor.firstBatch[0].control, {
    version: 1,
    min: { t: at(60), _id: 1, v: { n: 2.5, l: [1, 'a', null] } },
    max: { t: at(62), _id: 2, v: { n: 5, l: [3, 'B', null] } },
  });
});

test('an expired reading is in no bucket', async () => {
  const { buckets } = await create(undefined, { expireAfterSeconds: 3600 });
  const [old, recent] = [-3601_000, 0].map((ms) => new Date(Date.now() + ms));
  await buckets.insertOne(bucketOf({ t: { 0: old, 1: recent } }, { version: 1 }));
  assert.deepEqual(await buckets.distinct('data.t'), [{ 0: recent }]);
});

test('a malformed bucket is refused whole, and the others are stored', async () => {
  const { db, series } = await create();
  const withValues = (hex) => bucketOf({ t: column(`${EPOCH} 00`), v: column(hex) });
  const reference = Buffer.from(BSON.serialize({ a: 1, b: 1 })).toString('hex');
  const repeats = (words) => '80 ff00000000000000'.repeat(words);
  const cases = [
    [{ t: at(0) }, 2],
    [bucketOf({ t: { 0: at(0) } }, { version: 4 }), 2],
    [bucketOf({ t: { 0: at(0) } }, { count: 2 }), 2],
    [bucketOf({ t: { 0: at(0), 1: 'noon' } }), 2],
    [bucketOf({ t: { 0: at(0) }, v: { 1: 1 } }), 2],
    [bucketOf({ v: { 0: 1 } }), 2],
    [bucketOf({ t: column(`${EPOCH} ${repeats(53)} 00`) }), 2], // 101,761 readings.
    [withValues(`${ONE} ${ONE} 00`), 2],
    [withValues(ONE), 22],
    [withValues(`${ONE} 00 00`), 22],
    [withValues('0200 ffffff7f 00'), 22],
    [withValues('80 0000000000000000 00'), 22],
    [withValues('80 2e00000000000000 00'), 22],
    [withValues('f1 0500000000 00 00'), 22],
    [withValues(`f1 ${reference} 80 0e00000000000000 80 0d00000000000000 00 00`), 22],
  ];
  const documents = [...cases.map(([bucket]) => bucket), withValues(`${ONE} 00`)];
  const { n, writeErrors } = await db.command({ insert: 'system.buckets.c', documents, ordered: false });
  assert.deepEqual(
    writeErrors.map(({ index, code }) => [index, code]),
    cases.map(([, code], index) => [index, code]),
  );
  assert.equal(n, 1);
  assert.deepEqual(await series.find().toArray(), [{ t: new Date(0), v: 1 }]);
});

test('buckets cannot be changed, and other collections have none', async () => {
  const { db, buckets } = await create();
  const deletes = [{ q: {}, limit: 0 }];
  await assert.rejects(db.command({ delete: 'c', deletes, rawData: true }), { code: 238, message: /rawData/ });
  await assert.rejects(buckets.deleteMany({}), { code: 73 });

  await db.command({ insert: 'plain', documents: [{ _id: 1 }], rawData: true });
  assert.deepEqual((await db.command({ find: 'plain', rawData: true })).cursor.firstBatch, [{ _id: 1 }]);
  assert.deepEqual(await db.collection('system.buckets.plain').find().toArray(), []);
  await assert.rejects(db.collection('system.buckets.plain').insertOne(plainBucket(0)), { code: 73 });
});

test('buckets need the privileges of their time series', async (t) => {
  const { root, userWith } = await startGuarded(t);
  await create(root.db('plant'));
  const as = async (role) => (await userWith(role)).db('plant').collection('system.buckets.c');
  const [restorer, reader, outsider] = [await as('restore@admin'), await as('read@plant'), await as('read@other')];
  await restorer.insertOne(plainBucket(0));
  assert.equal((await reader.find().toArray()).length, 1);
  await assert.rejects(reader.insertOne(plainBucket(1)), UNAUTHORIZED);
  await assert.rejects(outsider.findOne(), UNAUTHORIZED);
});

test('sent again in a set, a bucket is stored once', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(1);
  await set.primary();
  const { db, series } = await create(set.client.db('plant'));
  const session = set.client.startSession();
  const all = [plainBucket(0, 1, 2), plainBucket(3, 4)];
  for (const count of [1, 2, 2]) {
    const insert = { insert: 'system.buckets.c', documents: all.slice(0, count), txnNumber: Long.ONE };
    assert.equal((await db.command(insert, { session })).n, count);
  }
  assert.equal(await series.countDocuments(), 5);
});
