// Every directory in tests/format, as some release wrote it, opens whole.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cp, mkdtemp, readFile, readdir, rm, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { BSON, MongoClient } from 'mongodb';
import { assertAdditions } from '../format/additions.js';
import { ARRIVALS, COLLECTIONS, HISTORY, PASSWORD, STEERING, USERS, VIEW, isLive } from '../format/contents.js';
import { storedCount } from './support/backlog.js';
import { killInRekey } from './support/collator.js';
import { EBB_TOOL, ROOT, Server, ids, run, startServer, waitFor } from './support/index.js';

const FIXTURES = join(ROOT, 'tests/format');
const collections = Object.entries(COLLECTIONS);
const loginAs = (username) => ({ auth: { username, password: PASSWORD }, directConnection: true });

async function unpack(fixture, target) {
  const source = join(FIXTURES, fixture);
  await (fixture.endsWith('.tar.gz') ? run('tar', ['-xzf', source, '-C', target]) : cp(source, target, { recursive: true }));
}

async function restore(fixture, target) {
  const backup = await mkdtemp(join(tmpdir(), 'ebb-test-'));
  await unpack(fixture, backup);
  await run(EBB_TOOL, ['restore', backup, target]);
  await rm(backup, { recursive: true });
}

async function memberFlags(server) {
  const keyFile = join(server.dbpath, 'key');
  await writeFile(keyFile, randomBytes(24).toString('base64'), { mode: 0o600 });
  return ['--replSet', 'tide', '--keyFile', keyFile];
}

/** `prepare(server)` runs on the copy of the fixture before the start that is tested. */
function opensWhole(fixture, prepare) {
  const server = new Server();
  let db;
  after(() => server.close());
  before(async () => {
    server.dbpath = await mkdtemp(join(tmpdir(), 'ebb-test-'));
    await (fixture.includes('followed') ? restore : unpack)(fixture, server.dbpath);
    await prepare?.(server);
    await server.launch({
      args: fixture.includes('member') ? await memberFlags(server) : ['--auth'],
      parameters: { ttlMonitorEnabled: false, changeStreamHistorySeconds: 2 ** 31 - 1 },
      client: { directConnection: true },
    });
    // A member's users may be among the entries that it has yet to apply.
    await waitFor('it to take writes', async () => (await server.admin({ hello: 1 })).isWritablePrimary);
    await server.client.close();
    server.client = await MongoClient.connect(server.uri, loginAs('root'));
    db = server.db('shop');
  });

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
        const options = { ...loginAs(username), authSource, authMechanism };
        const client = new MongoClient(server.uri, options);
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

  if (!fixture.startsWith('1')) {
    test('newer indexes, time series, rules, patches and roles go on from where they were', () => assertAdditions(server.db('news')));
  }

  test('documents of format 1 are in the order of _id, later ones in that of insertion, and new ones follow', async () => {
    const arrivals = server.db('later').collection('arrivals');
    const old = fixture === '1' ? [] : fixture.startsWith('1-') ? ARRIVALS.toSorted() : ARRIVALS;
    await arrivals.updateOne({ _id: 1 }, { $set: { changed: true } });
    await arrivals.insertMany([{ _id: 0 }, { _id: -1 }]);
    const inOrder = (direction) => arrivals.find({}, { sort: { $natural: direction } }).map(({ _id }) => _id);
    assert.deepEqual(await inOrder(1).toArray(), [...old, 0, -1]);
    assert.deepEqual(await inOrder(-1).toArray(), [-1, 0, ...old.toReversed()]);
  });

  test('the directory now names this format, which earlier releases refuse', async () => {
    assert.equal(await readFile(join(server.dbpath, 'ebb.format'), 'utf8'), '2\n');
  });
}

for (const fixture of (await readdir(FIXTURES)).filter((name) => /^\d/.test(name))) {
  describe(fixture, () => opensWhole(fixture));
}

// A start makes 40 keys for "people", and then 4 for "words": to park and to place each of its two documents.
describe('1, after kills in its migration', () =>
  opensWhole('1', async ({ dbpath }) => {
    for (const keys of [1, 20, 41, 3]) {
      await killInRekey(dbpath, keys, { parameters: { ttlMonitorEnabled: false } });
    }
  }));

test('a member refuses one of format 1, and welcomes it with a failure that says why', async (t) => {
  const server = await startServer(t, { args: ['--replSet', 'tide'], client: { directConnection: true } });
  const link = connect(server.port, server.host);
  link.write('Ebb1');
  const [welcome] = await once(link, 'data');
  link.destroy();
  assert.equal(BSON.deserialize(welcome).code, 12);
  assert.match(BSON.deserialize(welcome).errmsg, /data format 2, unlike this member; stop the whole set/);

  const old = createServer((socket) => socket.once('data', () => socket.end(BSON.serialize({}))));
  t.after(() => old.close());
  await once(old.listen(0, server.host), 'listening');
  const members = [server.port, old.address().port].map((port, _id) => ({ _id, host: `${server.host}:${port}` }));
  await assert.rejects(server.admin({ replSetInitiate: { _id: 'tide', members } }), /data format 1, unlike this member/);
  await waitFor('the line in the log', () => /cannot work with .*data format 1/.test(server.log));
});
