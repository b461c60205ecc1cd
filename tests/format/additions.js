// What directories hold from format 2 on, in the database "news": the newer kinds of index, a time series, the state of
// expiry rules, a patched document and a role of one's own. As with contents.js, what is written here may not change.
import assert from 'node:assert/strict';
import { ids, waitFor } from '../e2e/support/index.js';

const PAST = new Date('2020-01-01');
const FUTURE = new Date('9000-01-01');
const LONG_TEXT = 'tide '.repeat(4000);
const PRIVILEGE = { resource: { db: 'news', collection: 'places' }, actions: ['find'] };

const INDEXES = [{ about: 'text' }, { at: '2dsphere' }, { pair: '2d' }, { code: 'hashed' }, { 'specs.$**': 1 }];
const PLACES = ['running water', 'the runner', 'still ponds'].map((about, _id) => ({
  _id,
  about,
  at: { type: 'Point', coordinates: [_id, 50] },
  pair: [_id, 50],
  code: `c${_id}`,
  specs: { sizes: [_id, 9] },
}));
const READINGS = Array.from({ length: 300 }, (_, n) => ({
  at: new Date(FUTURE.getTime() + n * 1000),
  sensor: `s${n % 2}`,
  _id: n,
  ...{ count: n, heat: n / 4, note: n % 7 ? `n${n % 3}` : { odd: [n] } },
}));
const PACKED = 250;

const pending = async (db) => (await db.command({ expiryReport: 'visits' })).rules.map((rule) => rule.pending);

/** The archive refuses the second document, which stays in the outbox. */
async function writeRules(server, db) {
  await db.createCollection('old', { validator: { _id: { $ne: 2 } } });
  const visits = await db.createCollection('visits', {
    expiryRules: [
      { name: 'cold', archive: 'at_1', into: 'old' },
      { name: 'sums', rollUp: 'at_1', into: 'sums', group: { _id: 'all', ms: { $avg: '$ms' } } },
    ],
  });
  await visits.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await server.admin({ setParameter: 1, ttlMonitorEnabled: true });
  await visits.insertMany([1, 2].map((_id) => ({ _id, at: PAST, ms: _id * 10 })));
  await waitFor('the rules to act', async () => `${await pending(db)}` === '1,0');
  await server.admin({ setParameter: 1, ttlMonitorEnabled: false });

  const orders = await db.createCollection('orders', { expiryRules: [{ name: 'ip', unset: ['ip'], at: 'at', afterSeconds: 0 }] });
  await orders.insertMany([PAST, FUTURE].map((at, _id) => ({ _id, at, ip: '192.0.2.7' })));
}

/** Before all else, since it releases the brake for a moment. */
export async function writeAdditions(server) {
  const db = server.db('news');
  await writeRules(server, db);
  await db.collection('places').insertMany(PLACES);
  await db.collection('places').createIndexes(INDEXES.map((key) => ({ key })));
  const weather = await db.createCollection('weather', { timeseries: { timeField: 'at', metaField: 'sensor' } });
  await weather.insertMany(READINGS.slice(0, PACKED));
  await db.command({ compact: 'weather' });
  await weather.insertMany(READINGS.slice(PACKED));
  await db.collection('large').insertOne({ _id: 1, text: LONG_TEXT, n: 0 });
  await db.admin().command({ fsync: 1 });
  await db.collection('large').updateOne({ _id: 1 }, { $inc: { n: 1 } });
  await db.command({ createRole: 'guide', privileges: [PRIVILEGE], roles: [] });
}

/** With the brake released. */
export async function assertAdditions(db) {
  const places = db.collection('places');
  for (const [filter, expected] of [
    [{ $text: { $search: 'runs' } }, [0]],
    [{ at: { $near: { $geometry: PLACES[2].at, $maxDistance: 80_000 } } }, [1, 2]],
    [{ pair: { $near: [0, 50], $maxDistance: 0.5 } }, [0]],
  ]) {
    assert.deepEqual(await ids(places, filter), expected);
  }
  assert.deepEqual(await places.findOne({ code: 'c1' }, { hint: 'code_hashed' }), PLACES[1]);
  assert.deepEqual(await places.findOne({ 'specs.sizes': 2 }, { hint: 'specs.$**_1' }), PLACES[2]);
  assert.deepEqual(await db.collection('weather').find().sort({ at: 1 }).toArray(), READINGS);
  assert.deepEqual(await db.collection('large').findOne(), { _id: 1, text: LONG_TEXT, n: 1 });
  assert.deepEqual((await db.command({ rolesInfo: 'guide', showPrivileges: true })).roles[0].privileges, [PRIVILEGE]);
  assert.deepEqual(await ids(db.collection('orders'), { ip: null }), [0]);

  assert.deepEqual(await pending(db), [1, 0]);
  await db.command({ collMod: 'old', validator: {} });
  await db.collection('visits').insertOne({ _id: 3, at: PAST, ms: 60 });
  await waitFor('the archive', async () => `${await ids(db.collection('old'))}` === '1,2,3');
  await waitFor('the mean of all three', async () => (await db.collection('sums').findOne()).ms === 30);
  for (const name of ['places', 'weather', 'large', 'orders']) {
    assert.ok((await db.command({ validate: name })).valid, name);
  }
}
