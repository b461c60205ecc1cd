// `ebb migrate` between Ebb servers. tests/tools/migrate.test.js has it to and from mongod.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { describe, test } from 'node:test';
import { PASSWORD, makeAuthority, startGuarded } from './support/access.js';
import { ids, secondsFromNow, startServer, waitFor } from './support/index.js';
import { LONG_AGO, alterVariety, assertSame, keepWriting, loadVariety, startMigration } from './support/migration.js';
import { HOSTILE } from './support/monitoring.js';
import { ReplicaSet, privateHost } from './support/replica-set.js';

const startPair = (t, options) => Promise.all([startServer(t), startServer(t, options)]);
const arrival = (collection, filter) => waitFor('a document to arrive', () => collection.findOne(filter));

async function assertFails(t, args, pattern, status = 1) {
  const tool = startMigration(t, args);
  assert.equal(await tool.ended, status, tool.output);
  assert.match(tool.output, pattern);
  return tool.output;
}

describe('ebb migrate', { concurrency: 3 }, () => {
  test('moves a set under writes and expiry, through a kill of the tool and a failover', async (t) => {
    const set = new ReplicaSet();
    t.after(() => set.close());
    const [target] = await Promise.all([startServer(t), set.initiate(3)]);
    await loadVariety(set.client);
    const stopWriting = keepWriting(t, set.client);
    const first = startMigration(t, [set.uri, target.uri]);
    await first.printed(/^Copying/m);
    await first.signal('SIGKILL');

    const tool = startMigration(t, [set.uri, target.uri]);
    await tool.ready();
    assert.match(tool.output, /^Resuming/m);
    await alterVariety(set.client);
    await (await set.primary()).stop();
    await set.primary();
    await set.client.db('late').collection('news').insertOne({ _id: 1 });
    await arrival(target.db('late').collection('news'));
    await stopWriting();
    await set.client.db('late').dropDatabase();
    await tool.finish();
    await assertSame(set.client, target.client);
  });

  test('moves into a set over TLS, logged in by a certificate, through a crash and a step-down of its primary', async (t) => {
    const authority = await makeAuthority(t);
    const host = privateHost();
    const [own, mover] = await Promise.all([authority.issue('server', { host: `IP:${host}` }), authority.issue('mover')]);
    const args = ['--tlsMode', 'requireTLS', '--tlsCertificateKeyFile', own, '--tlsCAFile', authority.file];
    const tls = { tls: true, tlsCAFile: authority.file, tlsCertificateKeyFile: mover };
    const set = new ReplicaSet(() => ({ host, args, client: { ...tls, directConnection: true } }));
    t.after(() => set.close());
    const [source] = await Promise.all([startGuarded(t, { host, args, client: tls }), set.initiate(3, { client: tls })]);
    await source.root.db('$external').command({ createUser: 'CN=mover', roles: [{ role: 'root', db: 'admin' }] });
    await loadVariety(source.root);
    const stopWriting = keepWriting(t, source.root);
    const options = Object.entries(tls).map((pair) => pair.join('=')).join('&');
    const from = `mongodb://CN%3Dmover@${host}:${source.server.port}/?authMechanism=MONGODB-X509&${options}`;
    await set.awaitHealth();
    const tool = startMigration(t, [from, `${set.uri}&${options}`]);
    await tool.ready();

    await (await set.primary()).admin({ replSetStepDown: 1, secondaryCatchUpPeriodSecs: 30 });
    await alterVariety(source.root);
    await source.root.db('late').collection('news').insertOne({ _id: 1 });
    await arrival(set.client.db('late').collection('news'));
    await (await set.primary()).kill();
    await source.root.db('late').collection('news').insertOne({ _id: 2 });
    await stopWriting();
    await tool.finish();
    assert.match(tool.output, /^Trying again, after: .*the target/m);
    await assertSame(source.root, set.client);
  });

  test('leaves a primary that hangs with its connections open', async (t) => {
    const set = new ReplicaSet();
    t.after(() => set.close());
    const [target] = await Promise.all([startServer(t), set.initiate(3)]);
    await set.awaitHealth();
    const tool = startMigration(t, [`${set.uri}&connectTimeoutMS=2000`, target.uri]);
    await tool.ready();
    const [frozen, others] = [await set.primary(), await set.secondaries()];
    process.kill(frozen.pid, 'SIGSTOP');
    try {
      const write = (member) => member.db().collection('news').replaceOne({ _id: 1 }, {}, { upsert: true });
      await waitFor('a new primary', () => Promise.any(others.map(write)).catch(() => false));
      await arrival(target.db().collection('news'));
    } finally {
      process.kill(frozen.pid, 'SIGCONT');
    }
    await tool.finish();
  });

  test('loses no reading that a roll-up has yet to get, and refuses rules that cannot act', async (t) => {
    const [source, target] = await startPair(t);
    const db = source.db();
    await db.createCollection('idle', { expiryRules: [{ name: 'idle', slide: 'touched_1' }] });
    await db.collection('bills').createIndex({ at: 1 }, { expireAfterSeconds: 60 });
    await db.command({ collMod: 'bills', expiryRules: [{ name: 'cold', archive: 'at_1', into: 'old' }] });
    await db.createCollection('old', { capped: true, size: 4096 });
    const output = await assertFails(t, [source.uri, target.uri], /^Would not carry over: test.idle, the rule "idle": it waits/m);
    assert.match(output, /^Would not carry over: test.bills, the rule "cold": it cannot write to/m);
    await db.dropDatabase();

    const expiryRules = [{ name: 'sum', rollUp: '_time_', into: 'sums', group: { _id: null, n: { $count: {} } } }];
    const load = await db.createCollection('load', { timeseries: { timeField: 'at' }, expireAfterSeconds: 86400, expiryRules });
    await load.insertOne({ at: new Date() });
    const tool = startMigration(t, [source.uri, target.uri]);
    await tool.ready();
    await db.command({ expiryPurge: 'load' }); // Or the reaper's first turn might still be to come.
    await load.insertOne({ at: secondsFromNow(-86401) }); // It then waits for a quarter of an hour.
    assert.equal(await tool.signal('SIGINT'), 1, tool.output);
    assert.match(tool.output, /^Differs: test.load: the source hides expired documents that the rule "sum"/m);

    await source.admin({ setParameter: 1, ttlMonitorEnabled: false });
    const again = startMigration(t, [source.uri, target.uri]);
    await again.ready();
    await again.finish();
    await target.db().command({ expiryPurge: 'load' });
    assert.deepEqual(await target.db().collection('sums').find().toArray(), [{ _id: null, n: 1 }]);
  });

  test('a difference gives status 1 and leaves expiry off; a new run mends it', async (t) => {
    const [source, target] = await startPair(t);
    const [from, to] = [source, target].map((server) => server.db().collection(HOSTILE));
    await from.createIndex({ at: 1 }, { expireAfterSeconds: 60 });
    await from.insertMany([1, 2, 3, 4].map((_id) => ({ _id, n: 1 })));
    const tool = startMigration(t, [source.uri, target.uri]);
    await tool.ready();
    await to.updateOne({ _id: 1 }, { $set: { n: 2 } });
    await to.deleteOne({ _id: 2 });
    await to.insertOne({ _id: 5 });
    await target.db().collection('stray').insertOne({ _id: 1 });
    assert.equal(await tool.signal('SIGINT'), 1, tool.output);
    assert.deepEqual(tool.output.match(/\d(?= } has been changed on the target)/g).sort(), ['1', '2', '5']);
    assert.match(tool.output, /^Differs: test.stray: only the target has it$/m);
    assert.doesNotMatch(tool.output, /[^\P{Cc}\n]|\p{Cf}/u);
    assert.equal((await to.indexes())[1].expireAfterSeconds, undefined);
    assert.deepEqual(await ids(target.db().collection('stray')), [1]);

    await target.db().collection('stray').drop();
    const again = startMigration(t, [source.uri, target.uri]);
    await again.printed(/^Copying/m);
    await again.finish();
    await assertSame(source.client, target.client);
    await assertFails(t, [source.uri, target.uri], /the target has data/);
  });

  test('nothing expires on the target before the end, across its restart, and its rules then miss nothing', async (t) => {
    const [source, target] = await startPair(t, { host: privateHost() });
    const bills = source.db().collection('bills');
    await bills.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await source.db().command({ collMod: 'bills', index: { name: 'at_1', removal: { paused: true } } });
    const forget = { name: 'ip', unset: ['ip'], at: 'seen', afterSeconds: 60 };
    await source.db().command({ collMod: 'bills', expiryRules: [{ name: 'cold', archive: 'at_1', into: 'old' }, forget] });
    await bills.insertMany([{ _id: 'hidden', at: LONG_AGO }, { _id: 'live', at: secondsFromNow(3600) }]);
    const tool = startMigration(t, [source.uri, target.uri]);
    await tool.ready();
    assert.match(tool.output, /^Note: test.bills, the index "at_1": its removal settings .*paused/m);
    assert.deepEqual(await ids(target.db().collection('bills')), ['live']);

    // The tool's reads must not keep anything alive.
    const idle = source.db().collection('idle');
    const touched = secondsFromNow(-1800);
    await source.db().createCollection('idle', { expiryRules: [{ name: 'idle', slide: 'touched_1' }] });
    await idle.createIndex({ touched: 1 }, { expireAfterSeconds: 3600 });
    await idle.insertOne({ _id: 1, touched });
    await arrival(target.db().collection('idle'));
    assert.deepEqual(await idle.find().toArray(), [{ _id: 1, touched }]);

    await target.restart({ port: target.port, kill: true });
    await source.admin({ setParameter: 1, ttlMonitorEnabled: false }); // Shows a document, with no event.
    await arrival(target.db().collection('bills'), { _id: 'hidden' });
    await tool.finish();
    assert.deepEqual(await ids(target.db().collection('bills')), ['live']);
    await arrival(target.db().collection('old'), { _id: 'hidden' });
    const [made, given] = await Promise.all([target, source].map((server) => server.db().listCollections({ name: 'bills' }).next()));
    assert.deepEqual(made.options, given.options);
  });

  test('follows the largest documents, goes on when history is lost, and yields to a later run', async (t) => {
    const [source, target] = await startPair(t);
    const large = source.db().collection('large');
    await large.insertOne({ _id: 1 });
    const first = startMigration(t, [source.uri, target.uri]);
    await first.ready();
    const tool = startMigration(t, [source.uri, target.uri]);
    assert.equal(await first.ended, 1);
    assert.match(first.output, /another ebb migrate has taken the target over/);

    await tool.ready();
    tool.signal('SIGSTOP');
    await source.admin({ setParameter: 1, changeStreamHistorySeconds: 1 });
    await large.insertOne({ _id: 2 });
    await large.insertOne({ _id: 3 });
    await waitFor('the history to go', async () => (await source.admin({ serverStatus: 1 })).changeStreams.historyBytes === 0);
    await source.admin({ setParameter: 1, changeStreamHistorySeconds: 3600 });
    tool.signal('SIGCONT');
    await arrival(target.db().collection('large'), { _id: 3 });
    await large.updateOne({ _id: 1 }, { $set: { text: 'x'.repeat(16 * 2 ** 20 - 25) } });
    await tool.finish();
    await assertSame(source.client, target.client);
  });

  test('keeps the users that the target had, and shows no password', async (t) => {
    const [source, target] = await Promise.all([startGuarded(t), startGuarded(t)]);
    await target.root.db('admin').command({ updateUser: 'root', pwd: 'another-secret' });
    await source.root.db('shop').command({ createUser: 'ada', pwd: PASSWORD, roles: ['read'] });
    await source.root.db('shop').command({ createUser: 'bob', pwd: PASSWORD, roles: [] });
    const address = ({ server }, password) => `mongodb://root${password}@${server.host}:${server.port}`;
    const reader = await source.userWith('backup@admin', 'readAnyDatabase@admin');
    const from = address(source, `:${encodeURIComponent(PASSWORD)}`).replace('root', reader.name);
    assert.doesNotMatch(await assertFails(t, [from, address(target, ':wrong-secret')], /the target: cannot log in/), /secret/);
    await assertFails(t, [from, address(target, '')], /set EBB_TARGET_PASSWORD/, 2);

    const tool = startMigration(t, [from, address(target, ':another-secret')]);
    await tool.ready();
    assert.doesNotMatch((await readFile(`/proc/${tool.pid}/cmdline`, 'utf8')) + tool.output, /horse|secret/);
    assert.match(tool.output, /the target has its own user admin.root, which stays/);
    await source.root.db('shop').command({ dropUser: 'bob' });
    await tool.finish();
    await assertSame(source.root, target.root);
    await target.logIn('shop.ada');
    await target.logIn('admin.root', { password: 'another-secret' });
  });

  test('--check writes nothing and lists what will never expire; wrong pairs are refused', async (t) => {
    const [source, target] = await startPair(t, { args: ['--bind_ip', '127.0.0.1,127.0.0.2'] });
    const carts = source.db().collection('carts');
    await carts.createIndex({ at: 1 }, { expireAfterSeconds: 3600, partialFilterExpression: { open: true } });
    await carts.insertMany([...[new Date(), [new Date()], 'today', 'now', 7].map((at) => ({ at, open: true })), {}]);
    await target.admin({ setParameter: 1, ttlMonitorEnabled: false });
    await source.db('$external').command({ createUser: 'ada@EXAMPLE.ORG', roles: [] });
    const check = startMigration(t, ['--check', source.uri, target.uri]);
    assert.equal(await check.ended, 0, check.output);
    assert.deepEqual(check.output.split('\n'), [
      'Note: the target has ttlMonitorEnabled false; nothing will expire there until you set it to true',
      'Note: the user ada@EXAMPLE.ORG of $external will not be able to log in; Ebb has only X.509 for that',
      'Will never expire: test.carts, the field "at": int in 1 of the documents',
      'Will never expire: test.carts, the field "at": string in 2 of the documents',
      'Everything would carry over.',
      '',
    ]);
    assert.deepEqual((await target.admin({ listDatabases: 1, filter: { empty: false } })).databases, []);

    await assertFails(t, [source.uri], /two connection strings/, 2);
    await assertFails(t, [source.uri, source.uri], /are the same/, 2);
    await assertFails(t, [target.uri, `127.0.0.2:${target.port}`], /are the same/, 2);
    assert.deepEqual(await target.db('admin').listCollections({ name: 'ebb.migration' }).toArray(), []);
    await assertFails(t, [`${source.uri}/?readPreference=nearest`, target.uri], /no readPreference/, 2);
    const tool = startMigration(t, [source.uri, target.uri]);
    await tool.ready();
    await tool.signal('SIGKILL');
    await assertFails(t, [(await startServer(t)).uri, target.uri], /unfinished copy of another source/);
  });
});
