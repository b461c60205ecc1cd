// `ebb migrate` from a real mongod set, and back. $MONGOD names the program.
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { BSONRegExp, Code, MongoClient } from 'mongodb';
import { PASSWORD, startGuarded } from '../e2e/support/access.js';
import { scratchDirectory, startServer, waitFor } from '../e2e/support/index.js';
import { alterVariety, assertSame, keepWriting, loadVariety, startMigration } from '../e2e/support/migration.js';
import { ReplicaSet } from '../e2e/support/replica-set.js';

const mongod = { program: process.env.MONGOD ?? 'mongod', parameters: { ttlMonitorSleepSecs: 1 } };

async function startMongodSet(t, args = []) {
  const server = await startServer(t, { ...mongod, args: ['--replSet', 'rs0', ...args], client: { directConnection: true } });
  await server.admin({ replSetInitiate: { _id: 'rs0', members: [{ _id: 0, host: `127.0.0.1:${server.port}` }] } });
  await waitFor('a primary', async () => (await server.admin({ hello: 1 })).isWritablePrimary);
  return server;
}

async function startEbbSet(t) {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(1);
  return set;
}

for (const [name, startSource, startTarget] of [
  ['from a mongod set to Ebb', startMongodSet, startServer],
  ['back from Ebb to a mongod set', startServer, startMongodSet],
  ['back from an Ebb set to a single mongod', startEbbSet, (t) => startServer(t, mongod)],
]) {
  test(`everything moves ${name}, under writes and through a kill`, async (t) => {
    const [source, target] = await Promise.all([startSource(t), startTarget(t)]);
    await loadVariety(source.client);
    const stopWriting = keepWriting(t, source.client);
    const first = startMigration(t, [source.uri, target.uri]);
    await first.ready();
    await first.signal('SIGKILL');
    const tool = startMigration(t, [source.uri, target.uri]);
    await tool.ready();
    await alterVariety(source.client);
    await stopWriting();
    await tool.finish();
    await assertSame(source.client, target.client);
    const ada = await MongoClient.connect(target.uri, { auth: { username: 'ada', password: PASSWORD }, authSource: 'shop' });
    await ada.close();
  });
}

test('what the target lacks is listed, and nothing is written', async (t) => {
  const [source, ebb, single] = await Promise.all([startMongodSet(t), startServer(t), startServer(t, mongod)]);
  const db = source.db();
  const script = { $function: { body: 'function () { return 1 }', args: [], lang: 'js' } };
  await db.collection('a').createIndex({ at: 'hashed' }, { expireAfterSeconds: 9 });
  await db.collection('a').createIndex({ words: 'text' }, { textIndexVersion: 1 });
  await db.createCollection('scripted', { viewOn: 'a', pipeline: [{ $set: { n: script } }] });
  await db.collection('a').insertOne({ at: 'soon' });
  for (const flags of [['--check'], []]) {
    const tool = startMigration(t, [...flags, source.uri, ebb.uri]);
    assert.equal(await tool.ended, 1);
    assert.equal(tool.output.match(/^Would not carry over/gm).length, 3, tool.output);
    [/at_hashed/, /textIndexVersion/, /scripted.*\$function/].forEach((cause) => assert.match(tool.output, cause));
  }
  assert.deepEqual((await ebb.admin({ listDatabases: 1, filter: { empty: false } })).databases, []);

  await ebb.db().createCollection('b', { expiryRules: [{ name: 'ip', unset: ['ip'], at: 'at', afterSeconds: 9 }] });
  for (const [from, to, cause] of [[ebb, single, /mongod has no expiryRules/], [single, ebb, /single mongod/]]) {
    const tool = startMigration(t, [from.uri, to.uri]);
    assert.equal(await tool.ended, 1);
    assert.match(tool.output, cause);
  }
});

test('odd and large documents go there and back, under access control', async (t) => {
  const keyFile = join(await scratchDirectory(t), 'key');
  await writeFile(keyFile, 'akeyforthetest', { mode: 0o600 });
  const uri = (server, user) => `mongodb://${user}:${encodeURIComponent(PASSWORD)}@127.0.0.1:${server.port}`;
  async function startGuardedMongod() {
    const server = await startMongodSet(t, ['--keyFile', keyFile]);
    await server.admin({ createUser: 'root', pwd: PASSWORD, roles: ['root'] });
    const root = await MongoClient.connect(uri(server, 'root'));
    t.after(() => root.close());
    return { server, root };
  }
  const [first, ebb, last] = await Promise.all([startGuardedMongod(), startGuarded(t), startGuardedMongod()]);
  await first.root.db('admin').command({ createUser: 'reader', pwd: PASSWORD, roles: ['backup', 'readAnyDatabase'] });
  const deep = Array.from({ length: 178 }).reduce((inner) => ({ inner }), {});
  const large = Array.from({ length: 40 }, (_, i) => ({ _id: i, text: 'x'.repeat(2 ** 20 - 40) }));
  const documents = [...large, { _id: { $ref: 'a', $id: 1 }, deep }, { _id: 'pattern', regex: new BSONRegExp('a', 'x') }];
  await first.root.db('shop').collection('odd').insertMany(documents);
  await first.root.db('shop').collection('system.js').insertOne({ _id: 'f', value: new Code('function () {}') });
  const bytes = async ({ root }, name) =>
    root.db('shop').collection(name).find({}, { raw: true, sort: { _id: 1 } }).map((raw) => Buffer.from(raw)).toArray();

  for (const [from, to] of [[first, ebb], [ebb, last]]) {
    const tool = startMigration(t, [uri(from.server, 'reader'), uri(to.server, 'root')]);
    await tool.ready();
    await from.root.db('shop').collection('odd').updateMany({}, { $inc: { moves: 1 } });
    await tool.finish();
    for (const name of ['odd', 'system.js']) {
      assert.ok(Buffer.concat(await bytes(from, name)).equals(Buffer.concat(await bytes(to, name))), name);
    }
  }
});

test('a source that is still being written gives status 1', async (t) => {
  const [source, target] = await Promise.all([startMongodSet(t), startServer(t)]);
  await loadVariety(source.client);
  const stopWriting = keepWriting(t, source.client);
  const tool = startMigration(t, [source.uri, target.uri]);
  await tool.ready();
  assert.equal(await tool.signal('SIGINT'), 1);
  assert.match(tool.output, /the source is still being written, in shop\./);
  await stopWriting();
});
