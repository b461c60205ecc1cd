// What a snapshot reads when names change their meaning after it, and what it holds up.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sharedServer, startServer } from './support/index.js';
import { begin } from './support/transactions.js';

const server = await sharedServer();
const timeseries = { timeField: 't', metaField: 'm' };
const readings = (count) => Array.from({ length: count }, (_, n) => ({ t: new Date(n * 1000), m: n % 2, n }));

const make = {
  async series(db, count) {
    await (await db.createCollection('c', { timeseries })).insertMany(readings(count));
  },
  plain: (db, count) => db.collection('c').insertMany(readings(count)),
  view: (db) => db.createCollection('c', { viewOn: 'other', pipeline: [] }),
  nothing() {},
};

const projection = { _id: 0 }; // Each read makes its own buckets, with new ids.
const READS = [
  { find: 'c' },
  { find: 'c', rawData: true, projection },
  { find: 'system.buckets.c', projection },
  { find: 'view' },
  { aggregate: 'system.buckets.c', pipeline: [{ $count: 'n' }], cursor: {} },
  { aggregate: 'other', pipeline: [{ $lookup: { from: 'c', pipeline: [], as: 'all' } }], cursor: {} },
  { distinct: 'system.buckets.c', key: 'meta' },
];

async function answers(db, reads, more, options) {
  const all = [];
  for (const read of reads) {
    const { cursor, values } = await db.command({ ...read, ...more }, options);
    all.push(values ?? cursor.firstBatch);
  }
  return all;
}

for (const [before, after] of [
  ['series', 'nothing'],
  ['series', 'series'],
  ['series', 'plain'],
  ['series', 'view'],
  ['plain', 'series'],
]) {
  test(`a snapshot keeps its answers when ${before} gives way to ${after}`, async (t) => {
    const db = server.freshDb();
    await make[before](db, 5);
    await db.collection('other').insertOne({});
    await db.createCollection('view', { viewOn: 'c', pipeline: [{ $match: { m: 0 } }] });
    const { info } = await db.listCollections({ name: 'c' }).next();
    const reads = before === 'plain' ? [...READS, { find: 'c', collectionUUID: info.uuid }] : READS;
    const expected = await answers(db, reads);
    assert.deepEqual([expected[0].length, expected[2].length], [5, before === 'series' ? 2 : 0]);
    const { atClusterTime } = await db.command({ distinct: 'other', key: '_id', readConcern: { level: 'snapshot' } });
    const session = begin(t, server.client);
    await db.collection('other').findOne({}, { session });

    await (before === 'plain' ? db.renameCollection('c', 'moved') : db.dropCollection('c'));
    await db.dropCollection('view');
    await make[after](db, 1);
    assert.deepEqual(await answers(db, reads, { readConcern: { level: 'snapshot', atClusterTime } }), expected);
    assert.deepEqual(await answers(db, reads, {}, { session }), expected);
  });
}

test('compact waits for a transaction that began before it', async (t) => {
  const own = await startServer(t);
  const db = own.db();
  await make.plain(db, 3);
  const session = own.client.startSession();
  session.startTransaction();
  await db.collection('other').findOne({}, { session });
  await db.collection('c').deleteMany({});
  await assert.rejects(db.command({ compact: 'c', maxTimeMS: 300 }), { code: 50 });
  assert.equal(await db.collection('c').countDocuments({}, { session }), 3);
  await session.endSession();
  assert.equal((await db.command({ compact: 'c' })).ok, 1);
});
