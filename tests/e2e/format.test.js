// A directory of format 1, as the first release wrote it, opens whole. Every later release must pass this unchanged.
import assert from 'node:assert/strict';
import { cp, mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { BSON, MongoClient } from 'mongodb';
import { COLLECTIONS, HISTORY, PASSWORD, STEERING, USERS, VIEW, isLive } from '../format/contents.js';
import { storedCount } from './support/backlog.js';
import { ROOT, Server, ids, waitFor } from './support/index.js';

const server = new Server();
server.dbpath = await mkdtemp(join(tmpdir(), 'ebb-test-'));
after(() => server.close());
await cp(join(ROOT, 'tests/format/1'), server.dbpath, { recursive: true });
await server.launch({
  args: ['--auth'],
  parameters: { ttlMonitorEnabled: false, changeStreamHistorySeconds: 2 ** 31 - 1 },
  client: { auth: { username: 'root', password: PASSWORD } },
});
const db = server.db('shop');
const collections = Object.entries(COLLECTIONS);

async function assertHolds(name, documents, options = {}) {
  const found = await db.collection(name).find({}, { raw: true, ...options }).toArray();
  const hex = (bytes) => Buffer.from(bytes).toString('hex');
  assert.deepEqual(found.map(hex), documents.map((document) => hex(BSON.serialize(document))), name);
}

async function assertValid(name, count) {
  assert.partialDeepStrictEqual(await db.command({ validate: name }), { valid: true, nrecords: count }, name);
  assert.equal(await storedCount(db.collection(name)), count, name);
}

test('every collection has its options, its indexes and the very bytes of its documents', async () => {
  const listed = new Map((await db.listCollections().toArray()).map(({ name, options }) => [name, options]));
  const names = [...listed.keys()].filter((name) => !name.startsWith('system.'));
  assert.deepEqual(names.sort(), [...Object.keys(COLLECTIONS), 'bookmarks', 'elders'].sort());
  for (const [name, { options = {}, indexes = [], documents }] of collections) {
    assert.partialDeepStrictEqual(listed.get(name), options);
    const others = (await db.collection(name).indexes()).slice(1);
    assert.equal(others.length, indexes.length, name);
    assert.partialDeepStrictEqual(others, indexes);
    await assertHolds(name, documents);
    await assertValid(name, documents.length);
  }
  assert.deepEqual(listed.get('elders'), VIEW);
  assert.deepEqual(await ids(db.collection('elders')), [38, 39]);
});

test('the stored keys are those that a query looks for', async () => {
  const { documents } = COLLECTIONS.values;
  await assertHolds('values', documents, { hint: 'v_1' });
  await assertHolds('values', documents.toReversed(), { hint: 'v_-1__id_1' });
  for (const { _id } of COLLECTIONS.ids.documents) {
    assert.equal(await db.collection('ids').countDocuments({ _id: { $eq: _id } }), 1, `${_id}`);
  }
  for (const [hint, filter, count, collation] of [
    ['mail_1', { mail: 'm7' }, 1],
    ['home.town_1_age_-1', { 'home.town': 't1', age: { $lt: 10 } }, 3],
    ['tags_1', { tags: 'b2' }, 8],
    ['nick_1', {}, 4],
    ['age_1', { age: { $gte: 18 } }, 22],
    ['name_1', { name: 'JURGEN 3' }, 1, { locale: 'de', strength: 1 }],
  ]) {
    assert.equal((await db.collection('people').find(filter, { hint, collation }).toArray()).length, count, hint);
  }
  assert.deepEqual(await db.collection('words').findOne({ _id: 'PEAR' }), { _id: 'Pear' });
});

test('users log in with each of their mechanisms, and have their roles', async (t) => {
  for (const { db: authSource, user: username, mechanisms, customData } of USERS) {
    assert.deepEqual((await server.db(authSource).command({ usersInfo: username })).users[0].customData, customData);
    for (const authMechanism of mechanisms) {
      const client = new MongoClient(server.uri, { auth: { username, password: PASSWORD }, authSource, authMechanism });
      t.after(() => client.close());
      assert.equal(await client.db('shop').collection('words').countDocuments(), 2);
      const mayWrite = await client.db('shop').collection('words').deleteOne({ _id: 0 }).then(Boolean, () => false);
      assert.equal(mayWrite, username === 'root');
    }
  }
});

test('a change stream resumes from an old token, and goes on into new changes', async () => {
  const { token } = await db.collection('bookmarks').findOne();
  const stream = db.collection('carts').watch([], { resumeAfter: token, fullDocumentBeforeChange: 'required' });
  await db.collection('carts').insertOne({ _id: 3 });
  for (const event of [...HISTORY, { operationType: 'insert', documentKey: { _id: 3 } }]) {
    assert.partialDeepStrictEqual(await stream.next(), event);
  }
  await stream.close();
});

test('unique keys, the validator and the cap still bind, and a new collection takes no old one’s place', async () => {
  const people = db.collection('people');
  await assert.rejects(people.insertOne({ mail: 'm1' }), { code: 11000, keyPattern: { mail: 1 } });
  await assert.rejects(people.insertOne({ mail: 'new', name: 'jurgen 1' }), { code: 11000, keyPattern: { name: 1 } });
  await assert.rejects(people.insertOne({}), { code: 121 });
  await db.collection('ring').insertOne({ _id: 'd' });
  await assertHolds('ring', [{ _id: 'a' }, { _id: 'b' }, { _id: 'd' }]);
  await db.collection('dropped').insertOne({ _id: 2 });
  await assertHolds('dropped', [{ _id: 2 }]);
});

test('with the brake released the backlog is hidden, and removed unless it is steered to stay', async () => {
  await server.admin({ setParameter: 1, ttlMonitorEnabled: true });
  for (const [name, { documents }] of collections.filter(([, { expires }]) => expires)) {
    const live = documents.filter(isLive);
    const staying = name === 'held' ? documents : live;
    await assertHolds(name, live);
    await waitFor(`the backlog of ${name}`, async () => (await storedCount(db.collection(name))) === staying.length);
    assert.ok((await db.command({ validate: name })).valid, name);
  }
  const [held] = (await db.command({ expiryReport: 'held' })).indexes;
  assert.partialDeepStrictEqual(held, { backlog: 5, removal: STEERING });
});
