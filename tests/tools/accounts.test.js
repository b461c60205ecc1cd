// Whole dumps, with users, roles and an oplog, through MongoDB's own tools.
import assert from 'node:assert/strict';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { MongoClient } from 'mongodb';
import { Random } from '../differential/generate/random.js';
import { document } from '../differential/generate/values.js';
import { show } from '../differential/notation.js';
import { PASSWORD, startGuarded } from '../e2e/support/access.js';
import { run, startServer, waitFor } from '../e2e/support/index.js';

const program = process.env.MONGOD ?? 'mongod';
const folder = await mkdtemp(join(tmpdir(), 'ebb-tools-'));
after(() => rm(folder, { recursive: true }));

const tool = (name, server, ...args) => run(name, [`--host=127.0.0.1:${server.port}`, ...args]);
const contents = async (client, db, name) =>
  (await client.db(db).collection(name).find().sort({ _id: 1 }).toArray()).map(show);
const accounts = async (client, db) => ({
  users: await client.db('admin').collection('system.users').find({ db }).sort({ _id: 1 }).toArray(),
  roles: await client.db('admin').collection('system.roles').find({ db }).sort({ _id: 1 }).toArray(),
});

async function addAccounts(shop) {
  const privileges = [{ resource: { db: 'shop', collection: 'orders' }, actions: ['find', 'planCacheRead'] }];
  const authenticationRestrictions = [{ clientSource: ['127.0.0.0/8'] }];
  await shop.command({ createRole: 'clerk', privileges, roles: [], authenticationRestrictions });
  await shop.command({ createUser: 'ada', pwd: PASSWORD, roles: ['clerk'], customData: { desk: 4 } });
  await shop.collection('orders').insertOne({ _id: 1 });
}

async function assertLogsIn(t, server) {
  const client = new MongoClient(server.uri, { auth: { username: 'ada', password: PASSWORD }, authSource: 'shop' });
  t.after(() => client.close());
  assert.deepEqual(await client.db('shop').collection('orders').findOne(), { _id: 1 });
}

for (const [name, dumpFlags, restoreFlags] of [
  ['a whole dump', [], []],
  ['--dumpDbUsersAndRoles', ['--db=shop', '--dumpDbUsersAndRoles'], ['--db=shop', '--restoreDbUsersAndRoles']],
]) {
  test(`${name} takes users and roles from mongod to Ebb and back, with their passwords`, async (t) => {
    const [first, last] = await Promise.all([startServer(t, { program }), startServer(t, { program })]);
    const { server: ebb, root, userWith } = await startGuarded(t);
    const as = async (role) => [`--username=${(await userWith(role)).name}`, `--password=${PASSWORD}`, '--authenticationDatabase=admin'];
    const archive = `--archive=${join(folder, 'archive')}`;
    await addAccounts(first.db('shop'));
    const original = await accounts(first.client, 'shop');

    await tool('mongodump', first, archive, ...dumpFlags);
    await tool('mongorestore', ebb, archive, '--stopOnError', ...restoreFlags, ...(await as('restore@admin')));
    assert.deepEqual(await accounts(root, 'shop'), original);
    await assertLogsIn(t, ebb);

    await tool('mongodump', ebb, archive, ...dumpFlags, ...(await as('backup@admin')));
    await tool('mongorestore', last, archive, '--stopOnError', ...restoreFlags);
    assert.deepEqual(await accounts(last.client, 'shop'), original);
    await assertLogsIn(t, last);
  });
}

test('--oplogReplay leaves Ebb as the mongod that wrote the oplog', async (t) => {
  const [source, ebb] = await Promise.all([startServer(t, { program, args: ['--replSet', 'rs0'], client: { directConnection: true } }), startServer(t)]);
  await source.admin({ replSetInitiate: { _id: 'rs0', members: [{ _id: 0, host: `127.0.0.1:${source.port}` }] } });
  await waitFor('a primary', async () => (await source.admin({ hello: 1 })).isWritablePrimary);
  const shop = source.db('shop');
  const varied = shop.collection('varied');
  const r = new Random(1);
  await addAccounts(shop);
  await shop.command({ updateUser: 'ada', customData: { desk: 5 } });
  await varied.createIndex({ until: 1 }, { expireAfterSeconds: 3600 });
  await varied.insertMany(Array.from({ length: 300 }, (_, id) => ({ ...document(r, id), pad: 'x'.repeat(999) })));
  for (let _id = 0; _id < 300; _id++) {
    await varied.updateOne({ _id }, [{ $replaceWith: { $mergeObjects: [{ pad: '$pad' }, { $literal: document(r, _id) }] } }]);
    await varied.updateOne({ _id }, { $set: { list: [1, { a: 1 }] }, $unset: { i: 1 } });
    await varied.updateOne({ _id }, { $set: { 'list.1.b': _id, 'list.4': 1 } });
  }
  await source.client.withSession((session) => session.withTransaction(() => varied.deleteMany({ _id: { $lt: 9 } }, { session })));
  await varied.aggregate([{ $limit: 5 }, { $out: 'some' }]).toArray();
  await shop.createCollection('view', { viewOn: 'varied', pipeline: [{ $match: { _id: 20 } }] });

  const dump = await mkdtemp(join(folder, 'dump'));
  const entries = await source.db('local').collection('oplog.rs').find({}, { raw: true }).map((raw) => Buffer.from(raw)).toArray();
  await writeFile(join(dump, 'oplog.bson'), Buffer.concat(entries));
  await tool('mongorestore', ebb, '--oplogReplay', '--stopOnError', dump);
  for (const name of ['orders', 'varied', 'some', 'view']) {
    assert.deepEqual(await contents(ebb.client, 'shop', name), await contents(source.client, 'shop', name), name);
  }
  assert.deepEqual(await ebb.db('shop').collection('varied').indexes(), await varied.indexes());
  assert.deepEqual(await accounts(ebb.client, 'shop'), await accounts(source.client, 'shop'));
});
