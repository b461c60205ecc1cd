// Creating, changing, listing and dropping databases, collections, views and indexes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal128 } from 'mongodb';
import { ids, sharedServer } from './support/index.js';

const server = await sharedServer();
const ID_INDEX = { v: 2, key: { _id: 1 }, name: '_id_' };
const CLUSTERED = { key: { _id: 1 }, unique: true };

const createIndexes = (db, ...indexes) => db.command({ createIndexes: 'c', indexes });
const names = async (db) => (await db.listCollections({}, { nameOnly: true }).toArray()).map(({ name }) => name);
const optionsOf = async (db, name = 'c') => (await db.listCollections({ name }).next()).options;

async function assertRefusals(run, cases) {
  for (const [given, code] of cases) {
    await assert.rejects(run(given), { code }, JSON.stringify(given));
  }
}

test('create may be repeated, but not with other options', async () => {
  const db = server.freshDb();
  const options = { capped: true, size: 1000, max: 5, validator: { a: 1 }, validationAction: 'warn' };
  await db.command({ create: 'c', ...options });
  await db.command({ create: 'c', ...options, collation: { locale: 'simple' }, idIndex: ID_INDEX });
  await assert.rejects(db.command({ create: 'c' }), { code: 48 });
  assert.deepEqual(await optionsOf(db), options);
});

test('a refused create makes nothing', async () => {
  const db = server.freshDb();
  await assertRefusals(
    (options) => db.command({ create: 'c', ...options }),
    [
      [{ create: 'a$b' }, 73],
      [{ create: 'system.mine' }, 73],
      [{ create: 'x'.repeat(255) }, 73],
      [{ capped: true }, 72],
      [{ size: 100 }, 72],
      [{ capped: true, size: 0 }, 2],
      [{ validator: { $nonsense: 1 } }, 2],
      [{ validationLevel: 'lax' }, 2],
      [{ expireAfterSeconds: 5 }, 72],
      [{ clusteredIndex: CLUSTERED, expireAfterSeconds: NaN }, 72],
      [{ clusteredIndex: { key: { a: 1 }, unique: true } }, 197],
      [{ idIndex: { key: { a: 1 }, name: 'a' } }, 2],
      [{ pipeline: [] }, 72],
      [{ viewOn: 'c' }, 5],
      [{ viewOn: 'd', validator: { a: 1 } }, 72],
      [{ encryptedFields: { fields: [] } }, 238],
    ],
  );
  assert.deepEqual(await names(db), []);
});

test('an index is listed in the form that mongod gives it', async () => {
  const db = server.freshDb();
  await createIndexes(
    db,
    { expireAfterSeconds: Decimal128.fromString('60.7'), sparse: 1, unique: 1, name: 'a', key: { a: -1 }, ns: 'x.y' },
    { key: { b: 1 }, name: 'b', unique: false, hidden: false, sparse: false, collation: { locale: 'simple' } },
  );
  assert.equal(
    JSON.stringify(await db.collection('c').indexes()),
    JSON.stringify([
      ID_INDEX,
      { v: 2, key: { a: -1 }, name: 'a', unique: true, sparse: true, expireAfterSeconds: 61 },
      { v: 2, key: { b: 1 }, name: 'b', sparse: false },
    ]),
  );
});

test('a refused index makes no collection', async () => {
  const db = server.freshDb();
  await assertRefusals(
    (spec) => createIndexes(db, { key: { ok: 1 }, name: 'ok' }, { key: { a: 1 }, name: 'i', ...spec }),
    [
      [{ key: { a: 0 } }, 67],
      [{ key: { 'a..b': 1 } }, 67],
      [{ key: { a: 'wildcard' } }, 67],
      [{ key: { _id: -1 } }, 2],
      [{ key: { _id: 1 }, unique: true }, 197],
      [{ name: '*' }, 2],
      [{ name: 'ok' }, 86],
      [{ key: { ok: 1 }, name: 'ok' }, 68],
      [{ unique: 'yes' }, 14],
      [{ uniqe: true }, 197],
      [{ sparse: true, partialFilterExpression: { a: 1 } }, 67],
    ],
  );
  assert.deepEqual(await names(db), []);
});

test('indexes on one key must differ in their entries and in their names', async () => {
  const db = server.freshDb();
  const create = (spec) => createIndexes(db, { key: { a: 1 }, name: 'i', ...spec });
  await create({});
  assert.equal((await create({ background: true })).note, 'all indexes already exist');
  await assertRefusals(create, [
    [{ name: 'j' }, 85],
    [{ hidden: true }, 85],
    [{ unique: true }, 86],
    [{ key: { b: 1 } }, 86],
  ]);
  assert.equal((await create({ name: 'j', unique: true })).numIndexesAfter, 3);
  await assert.rejects(db.command({ dropIndexes: 'c', index: { a: 1 } }), { code: 181 });
});

test('a collection takes 64 indexes and no more', async () => {
  const db = server.freshDb();
  const specs = Array.from({ length: 64 }, (_, i) => ({ key: { [`f${i}`]: 1 }, name: `f${i}` }));
  await assert.rejects(createIndexes(db, ...specs), { code: 67 });
  assert.equal((await createIndexes(db, ...specs.slice(1))).numIndexesAfter, 64);
  await assert.rejects(createIndexes(db, specs[0]), { code: 67 });
});

test('the same request on many connections at once builds once', async () => {
  const db = server.freshDb();
  await db.collection('c').insertMany(Array.from({ length: 5000 }, (_, a) => ({ a })));
  const replies = await Promise.all(Array.from({ length: 8 }, () => createIndexes(db, { key: { a: 1 }, name: 'a' })));
  assert.equal(replies.filter((reply) => reply.numIndexesAfter > reply.numIndexesBefore).length, 1);
  assert.partialDeepStrictEqual(await db.command({ validate: 'c' }), {
    valid: true,
    keysPerIndex: { _id_: 5000, a: 5000 },
  });
});

test('dropIndexes drops all that it is asked to, or none', async () => {
  const db = server.freshDb();
  const left = async () => (await db.collection('c').indexes()).map(({ name }) => name);
  await createIndexes(db, ...['a', 'b', 'c', 'd'].map((name) => ({ key: { [name]: 1 }, name })));
  await assertRefusals(
    (index) => db.command({ dropIndexes: 'c', index }),
    [
      [['a', '_id_'], 72],
      [['a', 1], 14],
    ],
  );
  assert.equal((await db.command({ dropIndexes: 'c', index: ['a', 'b', 'absent'] })).nIndexesWas, 5);
  await db.command({ dropIndexes: 'c', index: { c: 1 } });
  assert.deepEqual(await left(), ['_id_', 'd']);
  await db.command({ dropIndexes: 'c', index: '*' });
  assert.deepEqual(await left(), ['_id_']);
});

test('collMod changes all that it is asked to, or nothing', async () => {
  const db = server.freshDb();
  await db.command({ create: 'c', capped: true, size: 1000 });
  await createIndexes(db, { key: { a: 1 }, name: 'a' });
  const index = { name: 'a', hidden: true };
  await assertRefusals(
    (more) => db.command({ collMod: 'c', index, ...more }),
    [
      [{ cappedSize: 0 }, 2],
      [{ viewOn: 'd' }, 72],
      [{ index: { ...index, expireAfterSeconds: NaN } }, 72],
      [{ index: { ...index, name: 'absent' } }, 27],
    ],
  );
  const reply = await db.command({ collMod: 'c', index, cappedMax: 3, validator: { a: 1 } });
  assert.deepEqual(reply, { hidden_old: false, hidden_new: true, ok: 1 });
  assert.deepEqual(await optionsOf(db), {
    capped: true,
    size: 1000,
    max: 3,
    validator: { a: 1 },
    validationLevel: 'strict',
    validationAction: 'error',
  });
  await assert.rejects(db.collection('c').insertOne({ a: 2 }), { code: 121 });
});

test('a view can be redefined, but not indexed, renamed or renamed over', async () => {
  const db = server.freshDb();
  const ns = (name) => `${db.databaseName}.${name}`;
  await db.collection('d').insertMany([{ _id: 1 }, { _id: 2 }]);
  await db.command({ create: 'c', viewOn: 'd' });
  await db.command({ collMod: 'c', pipeline: [{ $match: { _id: 2 } }] });
  assert.deepEqual(await ids(db.collection('c')), [2]);
  await assert.rejects(createIndexes(db, { key: { a: 1 }, name: 'a' }), { code: 166 });
  await assert.rejects(server.admin({ renameCollection: ns('c'), to: ns('e') }), { code: 166 });
  await assert.rejects(server.admin({ renameCollection: ns('d'), to: ns('c'), dropTarget: true }), { code: 48 });
});

test('a rename replaces its target only when told to, also across databases', async () => {
  const [from, to] = [server.freshDb(), server.freshDb()];
  await from.collection('c').insertOne({ _id: 'moved' });
  await to.collection('c').insertOne({ _id: 'replaced' });
  const rename = { renameCollection: `${from.databaseName}.c`, to: `${to.databaseName}.c` };
  await assert.rejects(server.admin(rename), { code: 48 });
  await assert.rejects(server.admin({ ...rename, to: rename.renameCollection, dropTarget: true }), { code: 20 });
  await server.admin({ ...rename, dropTarget: true });
  assert.deepEqual([await names(from), await ids(to.collection('c'))], [[], ['moved']]);
});

test('listings page and filter, and dropDatabase leaves the others', async () => {
  const [db, other] = [server.freshDb(), server.freshDb()];
  await Promise.all([...['a', 'b', 'c'].map((name) => db.createCollection(name)), other.createCollection('a')]);
  assert.equal((await db.listCollections({ name: /[ab]/ }, { batchSize: 1 }).toArray()).length, 2);
  await db.dropDatabase();
  const filter = { name: { $in: [db.databaseName, other.databaseName] } };
  assert.deepEqual((await server.admin({ listDatabases: 1, nameOnly: true, filter })).databases, [
    { name: other.databaseName },
  ]);
});

test('the statistics agree on counts and sizes', async () => {
  const db = server.freshDb();
  await db.collection('c').insertMany([{ _id: 1 }, { _id: 2 }]);
  await db.command({ create: 'v', viewOn: 'c' });
  await server.admin({ fsync: 1 });
  await db.command({ compact: 'c', dryRun: false });
  await assert.rejects(db.command({ compact: 'c', dryRun: true }), { code: 238 });
  assert.partialDeepStrictEqual(await db.command({ collStats: 'c', scale: 2 }), {
    count: 2,
    size: 14,
    avgObjSize: 14,
    nindexes: 1,
  });
  assert.partialDeepStrictEqual(await db.stats(), { collections: 1, views: 1, objects: 2, dataSize: 28 });
  assert.equal((await db.command({ dbStats: 1, freeStorage: 1 })).totalFreeStorageSize, 0);
  assert.partialDeepStrictEqual(await db.command({ dataSize: `${db.databaseName}.c` }), { numObjects: 2, size: 28 });
  assert.equal((await server.admin({ top: 1 })).totals[`${db.databaseName}.c`].insert.count, 1);
});

test('convertToCapped loses no write that comes meanwhile, and keeps no expired document', async () => {
  const db = server.freshDb();
  const c = db.collection('c');
  await c.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await db.command({ collMod: 'c', index: { name: 'until_1', removal: { paused: true } } });
  await c.insertMany([{ until: new Date(0) }, ...Array.from({ length: 3000 }, () => ({}))]);
  let acknowledged = 3000;
  let isConverting = true;
  const write = async () => {
    for (; isConverting; acknowledged++) {
      await c.insertOne({});
    }
  };
  const writers = [write(), write()];
  for (let i = 0; i < 3; i++) {
    await db.command({ convertToCapped: 'c', size: 1e9 });
  }
  isConverting = false;
  await Promise.all(writers);
  assert.deepEqual([await c.isCapped(), await c.countDocuments()], [true, acknowledged]);
});

test("listDatabases has the server's own three, though they are empty", async () => {
  const filter = { name: { $in: ['admin', 'config', 'local'] } };
  const { databases } = await server.client.db('admin').command({ listDatabases: 1, filter, nameOnly: true });
  assert.deepEqual(databases, [{ name: 'admin' }, { name: 'config' }, { name: 'local' }]);
});
