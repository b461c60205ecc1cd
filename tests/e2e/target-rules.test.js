// The rules archive, rollUp, cascade and evict, as users meet them. tests/unit/target_model_test.c has the fine timing,
// and tests/durability/rules.js the crashes and failovers.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BSON, Decimal128, GridFSBucket, Long, MongoClient } from 'mongodb';
import { Machines } from '../faults/machines.js';
import { assertRefused, startGuarded } from './support/access.js';
import { isValid, storedCount } from './support/backlog.js';
import { EBB_TOOL, ids, run, secondsFromNow, sharedServer, startServer, waitFor } from './support/index.js';
import { WITH_HTTP, ask, scrape } from './support/monitoring.js';
import { assertErased, assertStored, newSecret } from './support/secrets.js';
import { brief, take, watch } from './support/streams.js';
import { CONFLICT, begin } from './support/transactions.js';

const shared = await sharedServer();

const ARCHIVE = { name: 'cold', archive: 'at_1', into: 'old' };
const CASCADE = { name: 'kids', cascade: 'at_1', to: 'kids', foreignField: 'parent' };
const COUNT = { name: 'sums', rollUp: 'at_1', into: 'sums', group: { _id: null, n: { $count: {} } } };
const INVALID = { codeName: 'InvalidOptions' };

const past = (ms = 0) => new Date(1e12 + ms);
const future = (ms = 0) => new Date(4e12 + ms);
const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
const all = (db, name) => db.collection(name).find({}, { sort: { _id: 1 } }).toArray();
const setRules = (c, expiryRules, more) => c.db.command({ collMod: c.collectionName, expiryRules, ...more });
const steer = (c, removal) => c.db.command({ collMod: c.collectionName, index: { name: 'at_1', removal } });
const purge = (c) => c.db.command({ expiryPurge: c.collectionName });
const untilCount = (db, name, count) =>
  waitFor(`${count} documents in ${name}`, async () => (await db.collection(name).countDocuments()) === count);

async function ruled(db, name, ...rules) {
  const c = db.collection(name);
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await setRules(c, rules);
  return c;
}

async function paused(...args) {
  const c = await ruled(...args);
  await steer(c, { paused: true });
  return c;
}

test('an archive gets what expires, whole, and nothing that is live or deleted', async () => {
  const db = shared.freshDb();
  const c = await ruled(db, 'c', ARCHIVE);
  const expired = range(0, 3000).map((_id) => ({ _id, at: past(_id), text: 'x'.repeat(_id % 500) }));
  await c.insertMany([{ _id: 'live', at: future() }, { _id: 'deleted', at: future() }, { _id: 'undated' }]);
  await c.deleteOne({ _id: 'deleted' });
  await c.insertMany([...expired, { _id: 3000, at: past(), text: 'y'.repeat(15e6) }]);
  await untilCount(db, 'old', 3001);
  assert.deepEqual((await all(db, 'old')).slice(0, 3000), expired);
  assert.deepEqual(await ids(c), ['live', 'undated']);
});

test('a document that a write, a transaction or a drop removes is archived too, under a new _id if need be', async () => {
  const db = shared.freshDb();
  const c = await paused(db, 'c', ARCHIVE);
  await c.createIndex({ key: 1 }, { unique: true });
  await c.insertOne({ _id: 1, key: 'a', at: past() });
  await c.insertOne({ _id: 1, key: 'b', at: past() });
  await c.insertOne({ _id: 2, key: 'b', at: past() });
  await shared.client.withSession(async (session) => {
    session.startTransaction();
    await c.insertOne({ _id: 2, key: 'aborted', at: past() }, { session });
    await session.abortTransaction();
    await session.withTransaction(() => c.insertOne({ _id: 2, key: 'c', at: past() }, { session }));
  });
  await c.drop();
  const archived = (await all(db, 'old')).map(({ _id, _archivedId, key }) => `${_archivedId ?? _id}${key}`);
  assert.deepEqual(archived, ['1a', '2b', '1b', '2c']);
});

test('the rules of each index that has expired a document get it once, as it was at its deadline', async () => {
  const db = shared.freshDb();
  const c = await paused(db, 'c');
  await c.createIndex({ forget: 1 }, { expireAfterSeconds: 0 });
  await c.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await setRules(c, [
    ARCHIVE,
    { ...ARCHIVE, name: 'also', archive: 'until_1' },
    { name: 'idle', slide: 'at_1', notAfter: 'limit' },
    { name: 'ip', unset: ['ip'], at: 'seen', afterSeconds: 0 },
  ]);
  await db.command({ collMod: 'c', index: { name: 'expiryRules.ip', removal: { paused: true } } });
  const seen = secondsFromNow(0.2);
  await c.insertMany([
    { _id: 1, at: past(2), forget: past(1), until: past(3) },
    { _id: 2, at: future(), forget: past() },
    { _id: 3, at: future(), limit: past() },
    { _id: 4, at: seen, seen, ip: '10.0.0.1' },
  ]);
  await untilCount(db, 'c', 0);
  await purge(c);
  assert.deepEqual(await ids(db.collection('old')), [1, 3, 4]);
  assert.deepEqual(await db.collection('old').findOne({ _id: 4 }), { _id: 4, at: seen, seen });
});

test('a target gets the fields that outlived a document, whichever sweep comes first', async (t) => {
  const server = await startServer(t, { parameters: { ttlMonitorSleepSecs: 3600 } });
  const db = server.db();
  const c = await db.createCollection('c', { expiryRules: [ARCHIVE, { name: 'ip', unset: ['ip'], at: 'seen', afterSeconds: 0 }] });
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  const whole = { _id: 1, at: past(), seen: past(1), ip: 'a' };
  await c.insertMany([whole, { _id: 2, at: past(1), seen: past(), ip: 'b' }, { _id: 3, seen: past(), ip: 'c' }]);
  await purge(c);
  assert.deepEqual(await all(db, 'old'), [whole, { _id: 2, at: past(1), seen: past() }]);
  assert.deepEqual(await all(db, 'c'), [{ _id: 3, seen: past() }]);
  const { indexes } = await db.command({ expiryReport: 'c' });
  assert.deepEqual(indexes.map(({ name, removed }) => [name, removed.documents]), [['expiryRules.ip', 1], ['at_1', 2]]);
  assert.ok(await isValid(db, 'c'));
});

test('a roll-up in many steps comes to what $group does in one', async () => {
  const db = shared.freshDb();
  const values = [1, 2.5, Long.fromBigInt(2n ** 40n), null, 'text', undefined, 2 ** 31 - 1, -7];
  const group = { _id: { page: '$page' }, n: { $count: {} }, price: { $avg: '$price' } };
  for (const operator of ['sum', 'min', 'max', 'avg', 'first', 'last']) {
    group[operator] = { [`$${operator}`]: '$value' };
  }
  const c = await ruled(db, 'c', { ...COUNT, group });
  const events = range(0, 300).map((_id) => ({
    _id,
    at: past((_id * 131) % 300),
    page: _id % 7 ? `p${_id % 7}` : undefined,
    value: values[_id % values.length],
    price: new Decimal128(`${_id}.25`),
  }));
  for (let from = 0; from < events.length; from += 60) {
    await c.insertMany(events.slice(from, from + 60), { ignoreUndefined: true });
    await purge(c);
  }
  await db.collection('raw').insertMany(events, { ignoreUndefined: true });
  const read = (name, ...stages) => db.collection(name).aggregate([...stages, { $sort: { _id: 1 } }], { promoteValues: false }).toArray();
  assert.deepEqual(await read('sums', { $unset: '_rollUp' }), await read('raw', { $sort: { at: 1 } }, { $group: group }));
});

test("a roll-up notes no date for a user's value, or for a document that has none", async () => {
  const db = shared.freshDb();
  await db.collection('sums').insertOne({ _id: 'all', first: 'mine' });
  const group = { _id: 'all', first: { $first: '$_id' }, last: { $last: '$_id' } };
  const c = await ruled(db, 'c', { ...COUNT, group }, { name: 'idle', slide: 'at_1', notAfter: 'limit' });
  for (const document of [{ _id: 'undated', limit: past() }, { _id: 'dated', at: past() }]) {
    await c.insertOne(document);
    await purge(c);
  }
  assert.deepEqual(await all(db, 'sums'), [{ _id: 'all', first: 'mine', last: 'undated', _rollUp: { last: null } }]);
});

test('a target has a TTL and rules of its own, and a document that breaks an expression stops nothing', async () => {
  const db = shared.freshDb();
  await ruled(db, 'hourly', { ...COUNT, group: { _id: null, n: { $sum: '$n' }, rate: { $sum: '$rate' } } });
  const group = { _id: '$page', at: { $max: '$at' }, n: { $sum: 1 }, rate: { $sum: { $divide: [6, '$ms'] } } };
  const c = await ruled(db, 'c', { ...COUNT, into: 'hourly', group });
  await c.insertMany([{ page: 'a', ms: 2 }, { page: 'a', ms: 0 }, { page: ['no', 'id'], ms: 3 }].map((event) => ({ ...event, at: past() })));
  await waitFor('both steps', async () => (await db.collection('sums').findOne())?.n === 3);
  assert.deepEqual(await all(db, 'sums'), [{ _id: null, n: 3, rate: 5 }]);
});

test("a cascade removes a GridFS file's chunks, which streams see expire", async (t) => {
  const db = shared.freshDb();
  const bucket = new GridFSBucket(db, { chunkSizeBytes: 4 });
  for (const id of ['gone', 'kept']) {
    await new Promise((resolve) => bucket.openUploadStream(id, { id }).end('twelve bytes', resolve));
  }
  const [files, chunks] = [db.collection('fs.files'), db.collection('fs.chunks')];
  await files.createIndex({ uploadDate: 1 }, { expireAfterSeconds: 3600 });
  await setRules(files, [{ name: 'chunks', cascade: 'uploadDate_1', to: 'fs.chunks', foreignField: 'files_id' }]);
  const stream = await watch(t, chunks);
  await files.updateOne({ _id: 'gone' }, { $set: { uploadDate: past() } });
  assert.deepEqual((await take(stream, 3)).map(({ expired }) => expired), [true, true, true]);
  assert.deepEqual(await chunks.distinct('files_id'), ['kept']);
});

test('a cascade finds the same children with any index or none, and goes on to theirs', async () => {
  const collation = { locale: 'en', strength: 2 };
  for (const index of [undefined, [{ parent: -1, n: 1 }], [{ parent: 1 }, { collation }]]) {
    const db = shared.freshDb();
    const c = await ruled(db, 'c', CASCADE);
    const kids = await ruled(db, 'kids', { ...CASCADE, to: 'toys' });
    await (index && kids.createIndex(...index));
    const parents = [1, 1.0, [9, 1], 'a', { k: 1 }, null, 'A', 2, undefined, [], { k: 2 }];
    await kids.insertMany(parents.map((parent, _id) => ({ _id, parent })), { ignoreUndefined: true });
    await db.collection('toys').insertMany([0, 7].map((parent) => ({ _id: parent, parent })));
    await c.insertMany([Long.ONE, 'a', { k: 1 }, null].map((_id) => ({ _id, at: past() })), { forceServerObjectId: true });
    await purge(c);
    await purge(kids);
    assert.deepEqual([await ids(kids), await ids(db.collection('toys'))], [[6, 7, 8, 9, 10], [7]]);
  }
});

test('an _id of null takes no child that only lacks the field somewhere', async () => {
  const db = shared.freshDb();
  const [c, kids] = [await ruled(db, 'c', { ...CASCADE, foreignField: 'links.to' }), db.collection('kids')];
  await kids.insertMany([[{ to: null }], [{ to: 5 }, {}], []].map((links, _id) => ({ _id, links })));
  await c.insertOne({ _id: null, at: past() }, { forceServerObjectId: true });
  await purge(c);
  assert.deepEqual(await ids(kids), [1, 2]);
});

test('a later batch leaves out what a cascade or a budget has taken since its rows were sorted', async () => {
  const db = shared.freshDb();
  const [c, kids] = [await ruled(db, 'c', CASCADE), db.collection('kids')];
  await c.insertMany(range(0, 4).map((_id) => ({ _id, at: future(_id), n: -_id })));
  await kids.insertMany(range(0, 4).map((_id) => ({ _id, parent: _id, n: -_id })));
  const cursors = [c, kids].map((each) => each.find({}, { sort: { n: 1 }, batchSize: 1 }).map(({ _id }) => _id));
  await Promise.all(cursors.map((cursor) => cursor.next()));
  await setRules(c, [CASCADE, { name: 'budget', evict: 'at_1', maxDocuments: 2 }]);
  await untilCount(db, 'kids', 2);
  assert.deepEqual(await Promise.all(cursors.map((cursor) => cursor.toArray())), [[2], [2]]);
});

test('a transaction that has written a child neither holds up its cascade nor brings it back', async (t) => {
  const db = shared.freshDb();
  const [c, kids] = [await ruled(db, 'c', CASCADE), db.collection('kids')];
  await kids.insertOne({ _id: 1, parent: 1 });
  const session = begin(t, shared.client);
  await kids.updateOne({ _id: 1 }, { $set: { n: 1 } }, { session });
  await c.insertOne({ _id: 1, at: past() });
  await untilCount(db, 'kids', 0);
  await assert.rejects(session.commitTransaction(), CONFLICT);
  assert.deepEqual(await ids(kids), []);
});

test('a write that reuses an _id completes its cascade first', async () => {
  const db = shared.freshDb();
  const [c, kids] = [await paused(db, 'c', CASCADE), db.collection('kids')];
  const inTransaction = (steps) => shared.client.withSession((session) => session.withTransaction(() => steps({ session })));
  const ways = [
    (_id) => c.insertOne({ _id }).then(() => kids.insertOne({ _id: `new ${_id}`, parent: _id })),
    (_id) => c.updateOne({ _id }, { $set: { n: 1 } }, { upsert: true }).then(() => kids.insertOne({ _id: `new ${_id}`, parent: _id })),
    (_id) =>
      inTransaction(async (options) => {
        await kids.insertOne({ _id: `new ${_id}`, parent: _id }, options);
        await c.insertOne({ _id }, options);
      }),
  ];
  for (const [_id, reuse] of ways.entries()) {
    await kids.insertOne({ parent: _id });
    await c.insertOne({ _id, at: past() });
    await reuse(_id);
    assert.deepEqual(await ids(kids, { parent: _id }), [`new ${_id}`]);
  }
  await purge(c);
  assert.deepEqual(await ids(kids), ['new 0', 'new 1', 'new 2']);
});

test('a budget takes those nearest their deadline, down to 95%, and they count as expired', async (t) => {
  const db = shared.freshDb();
  const c = await ruled(db, 'c', ARCHIVE, { name: 'budget', evict: 'at_1', maxDocuments: 100 });
  await c.insertMany([{ _id: 'undated' }, ...range(1, 100).map((_id) => ({ _id, at: future(-_id) }))]);
  await purge(c);
  assert.equal(await c.countDocuments(), 100);
  const stream = await watch(t, c);
  await c.insertOne({ _id: 0, at: future() });
  await untilCount(db, 'old', 6);
  assert.deepEqual(await ids(c), [...range(0, 94), 'undated']);
  assert.deepEqual((await take(stream, 7)).map(brief), ['insert 0', ...range(94, 100).map((id) => `expire ${id}`)]);

  await setRules(c, [{ name: 'budget', evict: 'at_1', maxBytes: 1000 }]);
  const bytes = async () => (await db.command({ collStats: 'c' })).size;
  await waitFor('the eviction', async () => (await bytes()) <= 1000);
  assert.ok((await bytes()) >= 950);
});

test('steering and the brake hold a budget back', async (t) => {
  const server = await startServer(t, { parameters: { ttlMonitorEnabled: false } });
  const db = server.db();
  const budget = { name: 'budget', evict: 'at_1', maxDocuments: 10 };
  const [free, held, capped] = [await ruled(db, 'free', budget), await paused(db, 'held', budget), await ruled(db, 'capped', budget)];
  await steer(capped, { maxPerSecond: 40, keepSeconds: 3600 });
  for (const c of [free, held, capped]) {
    await c.insertMany(range(0, 30).map((_id) => ({ _id, at: future(_id) })));
  }
  assert.equal(await storedCount(free), 30);
  await server.admin({ setParameter: 1, ttlMonitorEnabled: true });
  await untilCount(db, 'free', 10);
  await untilCount(db, 'capped', 10);
  assert.equal(await storedCount(held), 30);
  await steer(held, 'off');
  await untilCount(db, 'held', 10);
});

test('no rule follows a leap of the clock until it is accepted', async (t) => {
  const machines = await Machines.start(1, { namespaces: false });
  const server = await startServer(t, machines.serverOptions(0));
  t.after(() => machines.close());
  const db = server.db();
  const c = await ruled(db, 'c', ARCHIVE, CASCADE, { name: 'ip', unset: ['ip'], at: 'seen', afterSeconds: 0 });
  const soon = secondsFromNow(3600);
  await db.collection('kids').insertOne({ _id: 1, parent: 1 });
  await c.insertMany([{ _id: 1, at: soon }, { _id: 2, ip: 'a', seen: soon }]);
  const state = () => Promise.all([ids(c, { ip: 'a' }), ids(db.collection('old')), ids(db.collection('kids'))]);
  machines.skew(0, 365 * 86_400_000);
  await waitFor('the guard', async () => (await server.admin({ serverStatus: 1 })).clockGuard.tripped);
  await purge(c);
  assert.deepEqual(await state(), [[2], [], [1]]);
  await server.admin({ expiryAcceptClock: 1 });
  await purge(c);
  assert.deepEqual(await state(), [[], [1], []]);
});

test('a target that cannot be written loses nothing, blocks nothing else, and holds erasure', async (t) => {
  const server = await startServer(t);
  let db = server.db();
  await db.createCollection('old', { validator: { fit: true } });
  const c = await ruled(db, 'c', ARCHIVE, COUNT);
  const secret = newSecret();
  await c.insertOne({ _id: 1, at: past(), secret });
  await purge(c);
  assert.deepEqual([await storedCount(c), await all(db, 'sums')], [0, [{ _id: null, n: 1 }]]);
  await waitFor('the warning', () => /cold.*test.c.*cannot write.*test.old.*DocumentValidationFailure/.test(server.log));
  const { erasure } = await server.admin({ expiryErase: 1 });
  assert.deepEqual(erasure.heldBy.map(({ reason }) => reason), ['ruleTarget']);
  assertStored(server, [secret]);

  await c.drop();
  await server.restart({ kill: true });
  db = server.db();
  await db.command({ collMod: 'old', validator: {} });
  await untilCount(db, 'old', 1);
  assert.deepEqual(await all(db, 'old'), [{ _id: 1, at: past(), secret }]);
  await db.collection('old').drop();
  assert.deepEqual((await server.admin({ expiryErase: 1 })).erasure.heldBy, []);
  assertErased(server, [secret]);
});

test('an archive that is stopped part of the way goes on from there, also after a crash', async (t) => {
  const server = await startServer(t);
  const old = await server.db().createCollection('old', { validator: { _id: { $ne: 700 } } });
  const c = await paused(server.db(), 'c', ARCHIVE);
  await c.insertMany(range(0, 1500).map((_id) => ({ _id, at: past(_id) })));
  await purge(c);
  assert.deepEqual(await ids(old), range(0, 700));
  await server.restart({ kill: true });
  const db = server.db();
  assert.equal((await db.command({ expiryReport: 'c' })).rules[0].pending, 800);
  await db.command({ collMod: 'old', validator: {} });
  await waitFor('the delivery', async () => (await db.command({ expiryReport: 'c' })).rules[0].pending === 0);
  assert.deepEqual(await ids(db.collection('old')), range(0, 1500));
});

test('a document with no room for a new _id waits aside, also over a crash, and holds up no other', async (t) => {
  const server = await startServer(t);
  await server.db().collection('old').insertOne({ _id: 1 });
  const c = await paused(server.db(), 'c', ARCHIVE);
  const large = { _id: 1, at: past(1), text: '' };
  large.text = 'x'.repeat(16 * 2 ** 20 - 8 - BSON.calculateObjectSize(large));
  for (const document of [{ _id: 0, at: past() }, large, { _id: 2, at: past(2) }]) {
    await c.insertOne(document);
  }
  await purge(c);
  assert.deepEqual(await ids(server.db().collection('old')), [0, 1, 2]);

  await server.restart({ kill: true });
  const db = server.db();
  const report = async () => (await db.command({ expiryReport: 'c' })).rules[0];
  const { pending, error } = await waitFor('the failure', () => report().then((rule) => rule.error && rule));
  assert.equal(pending, 1);
  assert.match(error.errmsg, /remove from the target the document with the _id 1$/);
  await db.collection('old').deleteOne({ _id: 1 });
  await waitFor('the delivery', async () => (await report()).pending === 0);
  assert.deepEqual(await all(db, 'old'), [{ _id: 0, at: past() }, large, { _id: 2, at: past(2) }]);
});

test('a roll-up goes on when its groups are too large for one transaction', async () => {
  const db = shared.freshDb();
  const sums = db.collection('sums');
  await sums.insertMany(range(0, 24).map((_id) => ({ _id, n: 1, notes: 'x'.repeat(2e6) })));
  const c = await paused(db, 'c', { ...COUNT, group: { _id: '$page', n: { $count: {} } } });
  await c.insertMany(range(0, 25).map((_id) => ({ _id, page: _id % 24, at: past() })));
  await purge(c);
  assert.partialDeepStrictEqual((await db.command({ expiryReport: 'c' })).rules, [{ documents: 25, pending: 0 }]);
  assert.deepEqual(await sums.find({}, { sort: { _id: 1 }, projection: { n: 1 } }).map(({ n }) => n).toArray(), [3, ...Array(23).fill(2)]);
  await db.dropDatabase();
});

test('a cascade waits while its target has become a time series', async () => {
  const db = shared.freshDb();
  const c = await ruled(db, 'c', CASCADE);
  const kids = await db.createCollection('kids', { timeseries: { timeField: 'at', metaField: 'parent' } });
  await c.insertOne({ _id: 1, at: past() });
  await purge(c);
  const report = async () => (await db.command({ expiryReport: 'c' })).rules[0];
  assert.match((await report()).error.errmsg, /cannot write to the time-series collection/);
  await kids.drop();
  await waitFor('the delivery', async () => (await report()).pending === 0);
});

test('the children of a cascade are erased, though their collection has no TTL', async (t) => {
  const server = await startServer(t);
  const [c, kids] = [await ruled(server.db(), 'c', CASCADE), server.db().collection('kids')];
  const [doomed, kept] = [newSecret(), newSecret()];
  await kids.createIndex({ secret: 1 });
  const neighbours = range(0, 600).map(() => ({ parent: 1, secret: doomed })); // Enough to go by a range delete.
  await kids.insertMany([...neighbours, { parent: 2, secret: kept }]);
  await server.admin({ fsync: 1 });
  await c.insertOne({ _id: 1, at: past() });
  await purge(c);
  await server.admin({ expiryErase: 1 });
  assertErased(server, [doomed]);
  assertStored(server, [kept]);
  assert.ok(await isValid(server.db(), 'kids'));
});

test('the report names the failure of a target by its number if it has no other name', async () => {
  const db = shared.freshDb();
  await db.collection('old').createIndex({ place: '2dsphere' });
  const c = await ruled(db, 'c', ARCHIVE);
  await c.insertOne({ at: past(), place: 'nowhere' });
  const error = await waitFor('the failure', async () => (await db.command({ expiryReport: 'c' })).rules[0].error);
  assert.partialDeepStrictEqual(error, { code: 16755, codeName: 'Location16755' });
  await db.dropDatabase();
});

test('the report, the metrics and ebb tell what each rule has done and what stops it', async (t) => {
  const server = await startServer(t, WITH_HTTP);
  const db = server.db();
  await db.createCollection('later', { expiryRules: [COUNT] });
  await db.collection('old').createIndex({ key: 1 }, { unique: true });
  await db.collection('kids').insertMany([{ parent: 1 }, { parent: 1 }, { parent: 1 }]);
  const sums = { ...COUNT, group: { _id: { $toInt: '$key' } } };
  const c = await ruled(db, 'c', ARCHIVE, sums, CASCADE, { name: 'budget', evict: 'at_1', maxDocuments: 1 });
  await c.insertMany([{ _id: 1, at: past(), key: 'private' }, { _id: 2, at: past(), key: 'private' }, {}, {}]);
  await purge(c);
  const report = async () => (await db.command({ expiryReport: 1 })).rules;
  const [{ error, ...cold }, ...others] = await report();
  assert.partialDeepStrictEqual(cold, { ns: 'test.c', kind: 'archive', index: 'at_1', target: 'old', documents: 1, pending: 1 });
  assert.match(`${error.codeName} ${error.errmsg}`, /^DuplicateKey .*private/);
  assert.partialDeepStrictEqual(others, [
    { name: 'sums', documents: 2, misfits: 2, pending: 0, waiting: false },
    { name: 'kids', documents: 3, scansTarget: true },
    { name: 'budget', overBudget: true },
    { ns: 'test.later', waiting: true },
  ]);

  const metric = await scrape(server);
  const wanted = { failing: 'cold', pending_documents: 'cold', documents_total: 'kids', over_budget: 'budget' };
  assert.deepEqual(Object.entries(wanted).map(([name, rule]) => metric(`rule_${name}`, { rule })), [1, 1, 3, 1]);
  assert.doesNotMatch((await ask(server, '/status.json')).body + server.log, /private/);
  const printed = await run(EBB_TOOL, ['report', server.uri]);
  assert.match(printed, /Rule cold of test.c cannot write to old \(DuplicateKey\)[^]*sums of test.later waits/);

  await setRules(c, []);
  assert.partialDeepStrictEqual(await report(), [{ name: 'cold', lifted: true, pending: 1 }]);
  await db.collection('old').dropIndex('key_1');
  await waitFor('the delivery', async () => (await report()).length === 1);
  assert.deepEqual(await ids(db.collection('old')), [1, 2]);
});

test('a dry run tells what the rules then do', async () => {
  const db = shared.freshDb();
  const [c, kids] = [db.collection('c'), db.collection('kids')];
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 86_400 });
  await c.insertMany(range(0, 100).map((_id) => ({ _id, at: secondsFromNow(_id < 10 ? -7200 : _id), n: _id % 50 })));
  await kids.createIndex({ parent: 1 });
  await kids.insertMany(range(0, 30).map((n) => ({ parent: n >> 1 })));
  await db.createCollection('old', { validator: { n: { $lt: 49 } } });
  const budget = { name: 'budget', evict: 'at_1', maxDocuments: 80 };
  const rules = [ARCHIVE, { ...COUNT, group: { _id: null, n: { $count: {} }, x: { $max: { $divide: [1, '$n'] } } } }, CASCADE];
  const dry = (trial) => db.command({ expiryReport: 'c', ...trial });
  assert.partialDeepStrictEqual(await dry({ rule: budget }), { wouldExpireNow: 24, expireLater: 76 });
  await assert.rejects(dry({ rule: { ...ARCHIVE, into: 'c' } }), /would make a loop/);

  await setRules(c, rules);
  const trial = await dry({ name: 'at_1', expireAfterSeconds: 3600 });
  assert.deepEqual(trial.rules.map(({ documents, misfits }) => [documents, misfits]), [[10, 2], [10, 2], [20, undefined]]);
  await db.command({ collMod: 'c', index: { name: 'at_1', expireAfterSeconds: 3600 } });
  await purge(c);
  assert.deepEqual((await db.command({ expiryReport: 'c' })).rules.map(({ documents }) => documents), [10, 10, 20]);
  await setRules(c, [budget]);
  await untilCount(db, 'c', 76);
});

test('a dry run counts a child of many parents once, and reads it once', async () => {
  const db = shared.freshDb();
  const c = await ruled(db, 'c', CASCADE);
  await db.command({ collMod: 'c', index: { name: 'at_1', expireAfterSeconds: 86_400 } });
  await c.insertMany(range(0, 3000).map((_id) => ({ _id, at: secondsFromNow(-60) })));
  await db.collection('kids').createIndex({ parent: 1 });
  await db.collection('kids').insertMany([{ parent: range(0, 3000) }, { parent: range(0, 3000) }, { parent: 7 }, { parent: [-1, -2] }]);
  const { rules } = await db.command({ expiryReport: 'c', name: 'at_1', expireAfterSeconds: 1 });
  assert.equal(rules[0].documents, 3);
});

test('a dry run of a notAfter tells what it ends, and advises no date where there is none', async () => {
  const c = await ruled(shared.freshDb(), 'c', ARCHIVE);
  await c.insertMany([{ limit: past() }, { limit: future() }, { limit: null }, {}, { limit: 'soon' }].map((each) => ({ at: future(), ...each })));
  const trial = await c.db.command({ expiryReport: 'c', rule: { name: 'idle', slide: 'at_1', notAfter: 'limit' } });
  assert.partialDeepStrictEqual(trial, { wouldExpireNow: 1, expireLater: 1, outsideFilter: 2, rules: [{ name: 'cold', documents: 1 }] });
  assert.deepEqual(trial.neverExpire, { string: 1 });
});

test('the rules get nothing from a $out until it has succeeded', async (t) => {
  const db = shared.freshDb();
  const c = await ruled(db, 'c', ARCHIVE, CASCADE, { name: 'budget', evict: 'at_1', maxDocuments: 1 });
  await c.createIndex({ key: 1 }, { unique: true, sparse: true });
  await db.collection('kids').insertMany([1, 2, 3].map((_id) => ({ _id, parent: _id })));
  const out = (...documents) => db.aggregate([{ $documents: documents }, { $out: 'c' }]).toArray();
  await assert.rejects(out({ _id: 1, at: past() }, { _id: 1 }, { _id: 1 }), { code: 11000 });
  await assert.rejects(out({ _id: 1, key: 1, at: past() }, { _id: 2, key: 1 }, { _id: 2 }), { code: 11000 });

  const inTheWay = begin(t, shared.client);
  await c.insertOne({ _id: 0 }, { session: inTheWay });
  const replacing = out({ _id: 1, at: past() }, { _id: 2, at: future() }, { _id: 3, at: future(1) });
  const { name } = await waitFor('the new documents', async () => {
    const temporary = await db.listCollections({ name: /^tmp/ }).next();
    return temporary && (await db.collection(temporary.name).countDocuments({ _id: 3 })) && temporary;
  });
  await purge(db.collection(name));
  assert.deepEqual([await ids(db.collection('old')), await ids(db.collection('kids'))], [[], [1, 2, 3]]);
  await inTheWay.abortTransaction();
  await replacing;
  await untilCount(db, 'old', 2);
  await untilCount(db, 'kids', 1);
  assert.deepEqual(await ids(c), [3]);
});

test('a database that is dropped does not come back for its rules', async () => {
  const db = shared.freshDb();
  await db.createCollection('old', { validator: { fit: true } });
  const c = await ruled(db, 'c', ARCHIVE);
  await c.insertOne({ _id: 'before', at: past() });
  await purge(c);
  await db.dropDatabase();
  await ruled(db, 'c', ARCHIVE);
  await c.insertOne({ _id: 'after', at: past() });
  await purge(c);
  assert.deepEqual(await ids(db.collection('old')), ['after']);
});

test('a rule waits for its index, and gets all that the build expires', async () => {
  const db = shared.freshDb();
  const c = await db.createCollection('c', { expiryRules: [ARCHIVE] });
  await c.insertMany(range(0, 50).map((_id) => ({ _id, at: past() })));
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 0, background: true });
  await untilCount(db, 'old', 50);
  await assert.rejects(c.dropIndex('at_1'), /expiry rule "cold" needs the TTL index "at_1"/);
});

test('a notAfter waits for the index too, so that a restore loses nothing to it', async () => {
  const db = shared.freshDb();
  const c = await db.createCollection('c', { expiryRules: [ARCHIVE, { name: 'idle', slide: 'at_1', notAfter: 'limit' }] });
  await c.insertMany([past(), future()].map((limit, _id) => ({ _id, at: future(), limit })));
  assert.deepEqual(await ids(c), [0, 1]);
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  assert.deepEqual(await ids(c), [1]);
  await untilCount(db, 'old', 1);
});

test('a roll-up that needs no index waits until mongorestore has filled its target and gone', async () => {
  const db = shared.freshDb();
  const restorer = await MongoClient.connect(shared.uri, { appName: 'mongorestore' });
  try {
    const expiryRules = [{ ...COUNT, rollUp: '_id_' }];
    const options = { clusteredIndex: { key: { _id: 1 }, unique: true }, expireAfterSeconds: 1, expiryRules };
    const c = await restorer.db(db.databaseName).createCollection('c', options);
    await c.insertOne({ _id: past() });
    await waitFor('the expiry', async () => (await db.command({ expiryReport: 'c' })).rules[0].pending === 1);
    await (await ruled(db, 'other', ARCHIVE)).insertOne({ at: past() });
    await untilCount(db, 'old', 1);
    await restorer.db(db.databaseName).command({ insert: 'sums', documents: [{ _id: null, n: 10 }] });
  } finally {
    await restorer.close();
  }
  await waitFor('the roll-up', async () => (await db.collection('sums').findOne()).n === 11);
});

test('loops and unfit targets are refused, however they would come about', async () => {
  const db = shared.freshDb();
  const a = await ruled(db, 'a', { ...ARCHIVE, into: 'b' });
  const b = await ruled(db, 'b', { ...CASCADE, to: 'c' });
  const back = [{ ...COUNT, into: 'a' }];
  const loop = { ...INVALID, message: /would make a loop/ };
  await assert.rejects(setRules(a, back), loop);
  await assert.rejects(setRules(b, back), loop);
  await assert.rejects(db.createCollection('c', { expiryRules: back }), loop);
  await assert.rejects((await ruled(db, 'd', ...back)).rename('c'), loop);
  await assert.rejects(shared.admin({ renameCollection: a.namespace, to: 'elsewhere.a' }), /cannot move/);
  await db.createCollection('view', { viewOn: 'a' });
  await db.createCollection('capped', { capped: true, size: 4096 });
  for (const into of ['view', 'capped', 'system.js']) {
    await assert.rejects(setRules(a, [{ ...ARCHIVE, into }]), INVALID, into);
  }
  await assert.rejects(setRules(a, [ARCHIVE, { ...ARCHIVE, name: 'again' }]), /into the target twice/);
  assert.deepEqual((await a.options()).expiryRules, [{ ...ARCHIVE, into: 'b' }]);
});

test('defining a rule takes the rights to do the same by hand', async (t) => {
  const { root, userWith, userMay } = await startGuarded(t);
  await ruled(root.db('test'), 'c');
  const on = async (...roles) => (await userWith(...roles)).db('test').collection('c');
  const [looker, writer, restorer] = [await on('dbAdmin@test', 'read@test'), await on('dbAdmin@test', 'readWrite@test'), await on('restore@admin')];
  const others = [{ evict: 'at_1', maxBytes: 9 }, { slide: 'at_1' }, { pull: 'list', afterSeconds: 0 }];
  for (const rule of [ARCHIVE, COUNT, CASCADE, ...others.map((other) => ({ name: 'other', ...other }))]) {
    await assertRefused(setRules(looker, [rule]));
    await assertRefused(looker.db.createCollection('new', { expiryRules: [rule] }));
    await setRules(writer, [rule]);
  }
  await setRules(looker, []);
  await restorer.db.createCollection('new', { expiryRules: [ARCHIVE] });

  const privilege = (collection, ...actions) => ({ resource: { db: 'test', collection }, actions });
  const targets = [privilege('old', 'insert'), privilege('sums', 'insert', 'update'), privilege('kids', 'remove')];
  const archivist = (await userMay(privilege('c', 'find', 'collMod'), ...targets)).db('test').collection('c');
  await setRules(archivist, [ARCHIVE]);
  for (const rule of [{ ...ARCHIVE, into: 'other' }, COUNT, CASCADE]) {
    await assertRefused(setRules(archivist, [rule]));
  }
});
