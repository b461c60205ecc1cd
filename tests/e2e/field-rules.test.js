// The rules unset, pull and slide, where they meet other features. tests/unit/trim_model_test.c has their fine timing.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DAY_S, HOUR_S, isValid } from './support/backlog.js';
import { beforeDeadline, ids, secondsFromNow, sharedServer, startServer, waitFor } from './support/index.js';
import { WITH_HTTP, scrape } from './support/monitoring.js';
import { ReplicaSet } from './support/replica-set.js';
import { assertErased, assertStored, newSecret } from './support/secrets.js';
import { IMAGES_ON, WITH_IMAGES, take, watch } from './support/streams.js';
import { CONFLICT, begin } from './support/transactions.js';

const shared = await sharedServer(WITH_HTTP);

const OLD = secondsFromNow(-HOUR_S);
const NEW = secondsFromNow(HOUR_S);
const ipRule = (afterSeconds) => ({ name: 'ip', unset: ['ip'], at: 'seen', afterSeconds });
const codesRule = (afterSeconds) => ({ name: 'codes', pull: 'codes', at: 'until', afterSeconds });
const both = (afterSeconds) => [ipRule(afterSeconds), codesRule(afterSeconds)];
const IDLE = { name: 'idle', slide: 'at_1' };

const setRules = (c, expiryRules, more) => c.db.command({ collMod: c.collectionName, expiryRules, ...more });
const ask = (c, options) => c.db.command({ expiryReport: c.collectionName, ...options });
const report = async (c, name) => (await ask(c)).indexes.find((index) => index.name === `expiryRules.${name}`);
const steer = (c, name, removal) =>
  c.db.command({ collMod: c.collectionName, index: { name: `expiryRules.${name}`, removal } });
const brake = (server, on) => server.admin({ setParameter: 1, ttlMonitorEnabled: !on });
const untilSwept = (c) => waitFor('the sweep', async () => (await ask(c)).indexes.every((each) => each.backlog === 0));

/** An even one has an old address and one old code. */
function user(_id) {
  const date = _id % 2 ? NEW : OLD;
  return { _id, team: _id % 3, ip: `ip ${_id}`, seen: date, codes: [{ until: date }, { until: NEW }] };
}
const users = (count) => Array.from({ length: count }, (_, _id) => user(_id));
function trimmed(_id) {
  const { ip, codes, ...rest } = user(_id);
  return _id % 2 ? { ...rest, ip, codes } : { ...rest, codes: codes.slice(1) };
}

/** Nothing has expired until the rules are shortened, and then nothing is removed until they are resumed. */
async function pausedUsers(db, documents, options) {
  const c = await db.createCollection('users', { expiryRules: both(DAY_S), ...options });
  await c.createIndexes([{ key: { ip: 1 } }, { key: { team: 1, ip: 1 } }, { key: { 'codes.until': 1 } }]);
  await Promise.all(['ip', 'codes'].map((name) => steer(c, name, { paused: true })));
  await c.insertMany(documents);
  return c;
}

async function resume(c) {
  await Promise.all(['ip', 'codes'].map((name) => steer(c, name, 'off')));
  await untilSwept(c);
}

async function assertTrimmed(c, count) {
  const all = users(count).map(({ _id }) => trimmed(_id));
  assert.deepEqual(await c.find().sort({ _id: 1 }).toArray(), all);
  assert.deepEqual(await c.findOne({ _id: 2 }), trimmed(2));
  assert.equal(await c.countDocuments({ ip: null }), count / 2);
  assert.equal(await c.countDocuments({ ip: { $gt: '' } }), count / 2);
  assert.equal(await c.countDocuments({ team: 0, ip: null }), count / 6);
  assert.equal(await c.countDocuments({ 'codes.until': OLD }), 0);
  assert.equal(await c.estimatedDocumentCount(), count);
  const addresses = all.flatMap(({ ip }) => ip ?? []).sort();
  assert.deepEqual(await c.distinct('ip', { ip: { $gt: '' } }), addresses);
  const page = c.find({}, { sort: { ip: 1 }, skip: count / 2, limit: 3, projection: { _id: 0, ip: 1 } });
  assert.deepEqual(await page.map(({ ip }) => ip).toArray(), addresses.slice(0, 3));
  const sample = await c.aggregate([{ $sample: { size: 12 } }]).toArray();
  assert.deepEqual(sample, sample.map(({ _id }) => all[_id]));
  assert.equal(new Set(sample.map(({ _id }) => _id)).size, 12);
}

test('reads agree before and after the sweep, and the report and the metrics follow it', async () => {
  const db = shared.freshDb();
  const c = await pausedUsers(db, users(600));
  assert.deepEqual(await c.findOne({ _id: 2 }), user(2)); // It is now in the cache.
  await setRules(c, both(60));
  await assertTrimmed(c, 600);
  const { backlog, heldBy } = await report(c, 'ip');
  assert.deepEqual([backlog, heldBy], [300, 'paused']);
  await assert.rejects(setRules(c, []), { code: 96 });

  await resume(c);
  await assertTrimmed(c, 600);
  assert.equal((await report(c, 'codes')).removed.documents, 300);
  const labels = { db: db.databaseName, index: 'expiryRules.ip' };
  assert.equal((await scrape(shared))('ttl_removed_documents_total', labels), 300);
  await setRules(c, []);
  await assertTrimmed(c, 600);
  assert.ok(await isValid(db, 'users'));
});

test('a scan and a search for duplicates read a document once, and not for each element', async () => {
  const db = shared.freshDb();
  const c = await db.createCollection('users', { expiryRules: [codesRule(DAY_S)] });
  await c.createIndex({ 'codes.n': 1 });
  await steer(c, 'codes', { paused: true });
  const codes = Array.from({ length: 100 }, (_, n) => (n > 0 ? { n } : { n, until: OLD }));
  await c.insertMany([1, 2, 3].map((_id) => ({ _id, codes, text: 'x'.repeat(3e6) })));
  await setRules(c, [codesRule(0)]);
  const { executionStats } = await c.find({ 'codes.n': { $gte: 0 } }, { hint: 'codes.n_1' }).explain('executionStats');
  assert.equal(executionStats.nReturned, 3);
  assert.ok(executionStats.totalDocsExamined <= 12, `${executionStats.totalDocsExamined} documents were read`);
  assert.equal(await c.countDocuments({ 'codes.n': 0 }), 0);
  const modify = (change) => db.command({ collMod: 'users', index: { name: 'codes.n_1', ...change } });
  await c.dropIndex('codes.n_1');
  await c.createIndex({ 'codes.n': 1 }, { partialFilterExpression: { 'codes.n': { $type: 'int' } } });
  await modify({ prepareUnique: true });
  await assert.rejects(modify({ unique: true }), { code: 359, violations: Array(99).fill({ ids: [1, 2, 3] }) });
  await db.dropDatabase();
});

test('a later batch leaves out what has expired since its rows were sorted', async () => {
  const c = await pausedUsers(shared.freshDb(), users(12));
  const cursors = [c.find({}, { sort: { seen: 1, _id: 1 }, batchSize: 1 }), c.find({}, { batchSize: 1 })];
  await Promise.all(cursors.map((cursor) => cursor.next()));
  await setRules(c, both(60));
  assert.deepEqual(await cursors[0].toArray(), [2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11].map(trimmed));
  assert.deepEqual(await cursors[1].toArray(), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11].map(trimmed));
});

test('a geo index follows a location that expires, and a field beside one', async () => {
  const db = shared.freshDb();
  const place = (_id) => ({ type: 'Point', coordinates: [_id / 100, 0] });
  const c = await pausedUsers(db, users(8).map((each) => ({ ...each, home: place(each._id), last: place(each._id) })));
  await c.createIndexes([{ key: { home: '2dsphere', ip: 1 } }, { key: { last: '2dsphere' } }]);
  const unsetting = (afterSeconds, ...unset) => setRules(c, [{ ...ipRule(afterSeconds), unset }, codesRule(60)]);
  await assert.rejects(unsetting(DAY_S, 'last.coordinates'), /needs whole/);
  await unsetting(DAY_S, 'ip', 'last');
  const near = (key, query = {}, more = []) =>
    c.aggregate([{ $geoNear: { near: place(0), distanceField: 'far', key, query } }, ...more], { batchSize: 1 });
  const sorted = near('home', {}, [{ $sort: { team: 1, far: 1 } }]);
  await sorted.next();
  await unsetting(60, 'ip', 'last');
  const rest = (await sorted.toArray()).map(({ _id, ip, far }) => [_id, ip !== undefined, far > 0]);
  assert.deepEqual(rest, [3, 6, 1, 4, 7, 2, 5].map((_id) => [_id, _id % 2 === 1, true]));
  for (const step of [() => {}, resume]) {
    await step(c);
    assert.deepEqual(await near('last').map(({ _id }) => _id).toArray(), [1, 3, 5, 7]);
    assert.deepEqual(await near('home', { ip: null }).map(({ _id }) => _id).toArray(), [0, 2, 4, 6]);
  }
  assert.ok(await isValid(db, 'users'));
});

test('text, hashed and wildcard indexes follow a field that expires', async () => {
  const db = shared.freshDb();
  const c = await pausedUsers(db, users(4).map((each) => ({ ...each, note: 'ip' })));
  await c.createIndexes([{ ip: 'text', note: 'text' }, { ip: 'hashed' }, { '$**': 1 }].map((key) => ({ key })));
  await setRules(c, both(60));
  const hinted = (filter, hint) => c.find(filter, { hint, sort: { _id: 1 } }).map(({ _id }) => _id).toArray();
  const score = { $meta: 'textScore' };
  const answers = () =>
    Promise.all([
      ids(c, { $text: { $search: '0 1 2' } }),
      hinted({ ip: null }, 'ip_hashed'),
      hinted({ ip: { $in: ['ip 0', 'ip 1'] } }, 'ip_hashed'),
      hinted({ ip: { $gt: '' } }, '$**_1'),
      hinted({ 'codes.until': OLD }, '$**_1'),
      c.find({ $text: { $search: 'ip' } }, { projection: { score }, sort: { score, _id: 1 } }).toArray(),
    ]);
  const before = await answers();
  assert.deepEqual(before.slice(0, -1), [[1], [0, 2], [1], [1, 3], []]);
  await resume(c);
  assert.deepEqual(await answers(), before);
  assert.ok(await isValid(db, 'users'));
});

test('the brake undoes a mistaken rule, and a crash brings nothing back', async (t) => {
  const server = await startServer(t);
  const collection = () => server.db().collection('users');
  await pausedUsers(server.db(), users(60));
  await setRules(collection(), both(60));
  await server.restart({ kill: true });
  await assertTrimmed(collection(), 60);
  await brake(server, true);
  await setRules(collection(), both(DAY_S));
  await brake(server, false);
  assert.deepEqual(await collection().find().sort({ _id: 1 }).toArray(), users(60));
});

test('what has expired is erased from the files, also from a document that is stored as patches', async (t) => {
  const server = await startServer(t);
  const secrets = Array.from({ length: 4 }, newSecret);
  const secret = (_id, text) => ({ _id, text, ip: secrets[_id], seen: OLD, codes: [{ is: secrets[_id + 2], until: OLD }] });
  const c = await pausedUsers(server.db(), [secret(0, ''), secret(1, 'x'.repeat(50_000))]);
  await c.updateMany({}, { $inc: { visits: 1 } });
  await server.admin({ fsync: 1 });
  assertStored(server, secrets);
  await setRules(c, both(60));
  await resume(c);
  await server.admin({ expiryErase: 1 });
  assertErased(server, secrets);
  await server.restart({ kill: true });
  const { text, ...rest } = await server.db().collection('users').findOne({ _id: 1 });
  assert.deepEqual([text.length, rest], [50_000, { _id: 1, seen: OLD, codes: [], visits: 1 }]);
});

test('a change stream gets an update marked expired, ahead of a write that meets the field', async (t) => {
  const c = await pausedUsers(shared.freshDb(), [0, 2].map((_id) => ({ _id, ip: 'a', seen: OLD })), IMAGES_ON);
  await setRules(c, both(60));
  const stream = await watch(t, c, WITH_IMAGES);
  await c.updateOne({ _id: 2 }, { $set: { n: 1 } });
  await resume(c);
  const brief = ({ operationType, expired, documentKey, updateDescription, fullDocumentBeforeChange }) =>
    [operationType, expired, documentKey._id, updateDescription.removedFields, fullDocumentBeforeChange.ip];
  assert.deepEqual((await take(stream, 3)).map(brief), [
    ['update', true, 2, ['ip'], 'a'],
    ['update', undefined, 2, [], undefined],
    ['update', true, 0, ['ip'], 'a'],
  ]);
});

test('a transaction keeps its view of a field, and cannot commit a write that would bring it back', async (t) => {
  const db = shared.freshDb();
  const c = await db.createCollection('users', { expiryRules: [ipRule(0)] });
  const { session, _id } = await beforeDeadline(async (seen, lifetimeS) => {
    await c.insertOne({ _id: lifetimeS, ip: 'a', seen });
    const attempt = { session: begin(t, shared.client), _id: lifetimeS };
    await c.updateOne({ _id: lifetimeS }, { $set: { seen: NEW } }, { session: attempt.session });
    return attempt;
  });
  assert.equal((await c.findOne({ _id })).ip, undefined);
  assert.equal((await c.findOne({ _id }, { session })).ip, 'a');
  await assert.rejects(session.commitTransaction(), CONFLICT);
  assert.equal((await c.findOne({ _id })).ip, undefined);
});

test('a transaction cannot take back an expired unique key that another document has taken since', async (t) => {
  const c = await shared.freshDb().createCollection('users', { expiryRules: [ipRule(DAY_S)] });
  await c.createIndex({ ip: 1 }, { unique: true, sparse: true });
  await c.insertOne({ _id: 1, ip: 'a', seen: OLD });
  await steer(c, 'ip', { paused: true });
  await setRules(c, [ipRule(0)]);
  const session = begin(t, shared.client);
  assert.equal((await c.findOne({ _id: 1 }, { session })).ip, undefined);
  await c.db.command({ expiryPurge: 'users' });
  await c.insertOne({ _id: 2, ip: 'a', seen: NEW });
  const retake = c.updateOne({ _id: 1 }, { $set: { ip: 'a', seen: NEW } }, { session });
  await assert.rejects(retake.then(() => session.commitTransaction()), CONFLICT);
  assert.deepEqual(await ids(c, { ip: 'a' }), [2]);
});

test('writers that race the sweep lose nothing, and leave the indexes whole', async () => {
  const db = shared.freshDb();
  const c = await db.createCollection('users', { expiryRules: both(0) });
  await c.createIndexes([{ key: { ip: 1 } }, { key: { 'codes.is': 1 }, unique: true, sparse: true }]);
  await c.insertMany([0, 1, 2].map((_id) => ({ _id, text: 'x'.repeat(_id * 9000) })));
  const write = async (_, writer) => {
    for (let i = 0; i < 75; i++) {
      const soon = secondsFromNow((i % 15) / 1000);
      const codes = { $each: [{ is: `${writer} ${i}`, until: soon }, { is: `kept ${writer} ${i}` }] };
      await c.updateOne({ _id: i % 3 }, { $set: { ip: i, seen: soon }, $push: { codes }, $inc: { n: 1 } });
    }
  };
  await Promise.all(Array.from({ length: 4 }, write));
  await waitFor('the last to expire', async () => (await c.countDocuments({ ip: null })) === 3);
  await waitFor('the last code to expire', async () => (await c.countDocuments({ 'codes.until': { $type: 9 } })) === 0);
  await untilSwept(c);
  assert.deepEqual(await c.find().map(({ n, codes }) => [n, codes.length]).toArray(), Array(3).fill([100, 100]));
  assert.ok(await isValid(db, 'users'));
});

test('a dry run tries a rule, and the report counts dates of the wrong type', async () => {
  const c = shared.freshDb().collection('users');
  await c.insertMany([...users(4), { _id: 4, ip: 'a', seen: '2020-01-01', codes: [{ until: 5 }, { until: 6 }] }, { _id: 5 }]);
  const counts = ({ wouldExpireNow, expireLater, neverExpire, outsideFilter }) =>
    [wouldExpireNow, expireLater, neverExpire, outsideFilter];
  const [ip, codes] = await Promise.all(both(60).map((rule) => ask(c, { rule })));
  assert.deepEqual(counts(ip), [2, 2, { string: 1 }, 1]);
  assert.deepEqual(counts(codes), [2, 6, { int: 2 }, 1]);
  assert.deepEqual(codes.advice[0].sampleIds, [4]);
  await c.updateMany(ip.advice[0].filter, ip.advice[0].update);
  await assert.rejects(ask(c, { rule: { ...ipRule(60), unset: ['_id'] } }), /cannot change _id/);
  await assert.rejects(ask(c, { rule: ipRule(60), name: '_id_' }), /not both/);
  assert.deepEqual(await c.findOne({ _id: 0 }), user(0));

  await setRules(c, both(DAY_S));
  assert.deepEqual(counts(await ask(c, { name: 'expiryRules.ip', expireAfterSeconds: 60 })), [2, 2, {}, 2]);
  await c.updateOne({ _id: 4 }, { $set: { n: 1 } });
  await c.updateOne({ _id: 4 }, { $push: { codes: { until: 'soon' } } });
  assert.equal((await report(c, 'codes')).wrongTypeWrites, 1);
});

test('a rule and a validator or an index that it would break are refused, whichever comes first', async () => {
  const validator = (value) => (c) => c.db.command({ collMod: c.collectionName, validator: value });
  const index = (key, options) => (c) => c.createIndex(key, options);
  const db = shared.freshDb();
  let collections = 0;
  for (const [rule, change, refusal] of [
    [ipRule(1), validator({ $jsonSchema: { required: ['ip'] } }), /fails the validator/],
    [ipRule(1), validator({ $jsonSchema: { properties: { ip: { bsonType: 'string' } } } })],
    [codesRule(1), validator({ $jsonSchema: { properties: { codes: { minItems: 1 } } } }), /fails the validator/],
    [codesRule(1), validator({ $jsonSchema: { required: ['codes.until'] } }), /fails the validator/],
    [ipRule(1), index({ ip: 1 }, { unique: true }), /the same key/],
    [ipRule(1), index({ ip: 1 }, { unique: true, sparse: true })],
    [codesRule(1), index({ 'codes.until': 1 }, { expireAfterSeconds: 5 }), /TTL index/],
    [IDLE, validator({ $expr: { $lt: ['$at', '$limit'] } }), /not its value/],
    [IDLE, validator({ at: { $type: 'date' }, $jsonSchema: { required: ['at'] } })],
    [IDLE, index({ at: 1, user: 1 }, { unique: true }), /duplicates/],
    [IDLE, (c) => c.db.command({ collMod: c.collectionName, index: { name: 'at_1', prepareUnique: true } }), /duplicates/],
  ]) {
    const add = (c) => setRules(c, [rule]);
    for (const [first, second] of [[add, change], [change, add]]) {
      const c = db.collection(`c${++collections}`);
      await c.createIndex({ at: 1 }, { expireAfterSeconds: 60 });
      await first(c);
      await (refusal ? assert.rejects(second(c), refusal) : second(c));
    }
  }
});

test('$out can replace a steered collection while the index of a new rule is being built', async () => {
  const db = shared.freshDb();
  const c = await db.createCollection('users', { expiryRules: [ipRule(1)] });
  await steer(c, 'ip', { paused: true });
  await db.aggregate([{ $documents: [{}] }, { $set: { n: { $range: [0, 20_000] } } }, { $unwind: '$n' }, { $out: 'users' }]).toArray();
  const adding = setRules(c, both(1)).catch((error) => error);
  await waitFor('the build', async () => 'expiryRules.codes' in (await db.command({ collStats: 'users' })).indexSizes, { everyMs: 1 });
  const replace = () => db.aggregate([{ $documents: [{ _id: 1 }] }, { $out: 'users' }]).toArray();
  await replace().catch(async (error) => {
    assert.match(error.message, /changed while \$out ran/);
    await replace();
  });
  await adding;
  assert.deepEqual(await ids(c), [1]);
  assert.deepEqual((await report(c, 'ip')).removal, { paused: true });
});

test("a rule's index is not listed or dropped, and the listed options make the same collection again", async () => {
  const db = shared.freshDb();
  const expiryRules = [...both(60), { ...IDLE, notAfter: 'limit' }];
  const c = await db.createCollection('users', { expiryRules });
  assert.deepEqual((await c.indexes()).map(({ name }) => name), ['_id_']);
  await assert.rejects(c.dropIndex('expiryRules.ip'), /change expiryRules instead/);
  await c.dropIndexes();
  const { options } = await db.listCollections({ name: 'users' }).next();
  assert.deepEqual(options, { expiryRules });

  const copy = await db.createCollection('copy', options);
  await db.collection('plain').insertMany([...users(2), { _id: 2, limit: OLD }]);
  await db.collection('plain').aggregate([{ $out: 'copy' }]).toArray();
  await copy.createIndex({ at: 1 }, { expireAfterSeconds: 60 });
  await assert.rejects(copy.dropIndex('at_1'), /needs the TTL index/);
  assert.deepEqual(await (await copy.rename('renamed')).find().toArray(), [0, 1].map(trimmed));
});

test('a document that ends at its notAfter is archived, and neither archive nor cascade sees expired fields', async () => {
  const db = shared.freshDb();
  const owner = (afterSeconds) => [{ name: 'owner', unset: ['owner'], at: 'seen', afterSeconds }];
  const posts = await db.createCollection('posts', { expiryRules: owner(DAY_S) });
  await posts.createIndex({ owner: 1 });
  await steer(posts, 'owner', { paused: true });
  await posts.insertMany([OLD, NEW].map((seen, _id) => ({ _id, owner: 0, seen })));
  await setRules(posts, owner(60));

  const c = await pausedUsers(db, [{ ...user(0), at: NEW, limit: secondsFromNow(-60) }]);
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 60 });
  const archive = { name: 'cold', archive: 'at_1', into: 'cold' };
  const cascade = { name: 'posts', cascade: 'at_1', to: 'posts', foreignField: 'owner' };
  await setRules(c, [...both(60), archive, cascade, { ...IDLE, notAfter: 'limit' }]);
  assert.equal(await c.findOne({ _id: 0 }), null);
  const { ip, codes } = await waitFor('the archive', () => db.collection('cold').findOne());
  assert.deepEqual([ip, codes], [undefined, trimmed(0).codes]);
  await waitFor('the cascade', async () => !(await posts.findOne({ _id: 1 })));
  assert.deepEqual(await ids(posts), [0]);
});

/** Logins that have used an hour of their five. */
async function logins(db, count) {
  const c = db.collection('logins');
  await c.createIndexes([{ key: { at: 1 }, expireAfterSeconds: 5 * HOUR_S }, { key: { token: 1 }, unique: true }]);
  await setRules(c, [IDLE]);
  await c.insertMany(Array.from({ length: count }, (_, _id) => ({ _id, token: `t${_id}`, at: OLD })));
  return c;
}
const slid = (c) => ids(c, { at: { $gt: OLD } });

test('only a find by _id or a unique key slides, at most once in a tenth of the lifetime', async (t) => {
  const db = shared.freshDb();
  const c = await logins(db, 6);
  const view = await db.createCollection('view', { viewOn: 'logins', pipeline: [] });
  await c.find().toArray();
  await c.find({ token: { $gte: 't' } }).toArray();
  await c.find({ _id: 0 }).explain('executionStats');
  await c.aggregate([{ $match: { _id: 0 } }, { $lookup: { from: 'logins', localField: '_id', foreignField: '_id', as: 'x' } }]).toArray();
  await view.findOne({ _id: 0 });
  assert.equal(await c.findOne({ _id: 0, token: 'other' }), null);
  const aborted = begin(t, shared.client);
  await c.findOne({ _id: 0 }, { session: aborted });
  await aborted.abortTransaction();
  assert.deepEqual(await slid(c), []);

  const { at } = await c.findOne({ _id: 1 });
  assert.deepEqual(await c.findOne({ token: 't2' }, { projection: { _id: 0, token: 1 } }), { token: 't2' });
  const committed = begin(t, shared.client);
  await c.findOne({ _id: 3 }, { session: committed });
  await committed.commitTransaction();
  await c.find({ _id: { $in: [4, 9] } }).toArray();
  assert.deepEqual(await slid(c), [1, 2, 3, 4]);
  await waitFor('the clock to move', () => Date.now() > at);
  assert.deepEqual((await c.findOne({ _id: 1 })).at, at);
});

test('in a set, secondaries hide fields and children and never slide, and a failover keeps all that', async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(3);
  const db = set.client.db('test');
  const c = await pausedUsers(db, users(60));
  const sessions = await logins(db, 2);
  await setRules(c, both(60));
  const [secondary] = await set.secondaries();
  const there = (name) => secondary.db().collection(name, { readPreference: 'secondary' });
  await waitFor('the secondary to have the rules', async () => (await there('users').countDocuments({ ip: null })) > 0);
  await assertTrimmed(there('users'), 60);
  assert.deepEqual((await there('logins').findOne({ _id: 0 })).at, OLD);
  await sessions.findOne({ _id: 1 });

  await setRules(sessions, [IDLE, { name: 'carts', cascade: 'at_1', to: 'carts', foreignField: 'login' }]);
  await db.collection('carts').insertMany([0, 1, 2].map((login) => ({ login })));
  const untilCarts = (count) => waitFor(`${count} carts`, async () => (await there('carts').countDocuments()) === count);
  await untilCarts(3);
  const carts = there('carts').find({}, { sort: { login: 1 }, batchSize: 1 }).map(({ login }) => login);
  await carts.next();
  await sessions.insertOne({ _id: 2, at: new Date(0) });
  await untilCarts(2);
  assert.deepEqual(await carts.toArray(), [1]);

  const first = await set.primary();
  await first.kill();
  await set.revive(first);
  await set.awaitHealth();
  assert.deepEqual(await slid(sessions), [1]);
  await resume(c);
  await assertTrimmed(c, 60);
});
