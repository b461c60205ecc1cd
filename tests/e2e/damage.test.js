// A damaged file gives an error that names it, never a wrong answer, and a start that is refused changes nothing.
// $EBB_DAMAGE_PLACES sets how many places of each file get a byte changed.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { after, test } from 'node:test';
import { DATA_CORRUPTION_DETECTED, edit, flip, flipAt } from './support/damage.js';
import { Server, scratchDirectory, startServer, waitFor } from './support/index.js';
import { WITH_HTTP, ask } from './support/monitoring.js';
import { ReplicaSet, hello, privateHost } from './support/replica-set.js';
import { mountObstacle } from './support/small-disk.js';

const PLACES = Number(process.env.EBB_DAMAGE_PLACES ?? 1);
const HOLDS_NO_DATA = /^(ballast|clock|LOG.*|LOCK)$/;
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
const documents = Array.from({ length: 3000 }, (_, _id) => ({ _id, code: digest(`${_id}`) }));

/** Leaves a third of the documents in table files, and the rest in the log alone, as after a kill. */
async function fillAndKill(server) {
  const codes = server.db().collection('codes');
  await codes.createIndex({ code: 1 });
  await codes.insertMany(documents.slice(0, 1000));
  await server.db().collection('dropped').insertOne({});
  await server.db().collection('dropped').drop();
  await server.admin({ fsync: 1 });
  for (let first = 1000; first < documents.length; first += 100) {
    await codes.insertMany(documents.slice(first, first + 100), { writeConcern: { j: true } });
  }
  await server.kill();
}

function filesOf(folder) {
  const names = fs.readdirSync(folder, { recursive: true }).filter((name) => !HOLDS_NO_DATA.test(basename(name)));
  return names.filter((name) => fs.statSync(join(folder, name)).isFile()).sort();
}

const fingerprint = (folder) => filesOf(folder).map((name) => [name, digest(fs.readFileSync(join(folder, name)))]);

const DAMAGES = {
  missing: (path) => fs.rmSync(path),
  emptied: (path) => fs.truncateSync(path, 0),
  halved: (path) => fs.truncateSync(path, fs.readFileSync(path).findLastIndex((byte) => byte !== 0) >> 1),
  zeroed: (path) => edit(path, (bytes, size) => bytes.fill(0, size >> 2, size - (size >> 2))),
  'first byte changed': flipAt(0),
  'last byte changed': flip((size) => size - 1),
};
for (let place = 0.5; place < PLACES; place++) {
  DAMAGES[`changed at ${place}/${PLACES}`] = flipAt(place / PLACES);
}

/** The messages of the reads that failed. Those that succeed must be right. */
async function readEverything(server) {
  const codes = server.db().collection('codes');
  const byCode = documents.toSorted((a, b) => (a.code < b.code ? -1 : 1));
  const checks = [
    async () => assert.deepEqual(await codes.find().toArray(), documents),
    async () => assert.deepEqual(await codes.find({}, { hint: 'code_1', sort: { code: 1 } }).toArray(), byCode),
    async () => assert.deepEqual(await codes.findOne({ _id: 500 }), documents[500]),
    async () => assert.equal(await codes.countDocuments(), documents.length),
    async () => assert.equal((await server.db().command({ validate: 'codes' })).valid, true),
    async () => assert.deepEqual((await server.db().collections()).map((each) => each.collectionName), ['codes']),
  ];
  const failures = (await Promise.allSettled(checks.map((check) => check()))).flatMap(({ reason }) => reason ?? []);
  failures.forEach((error) => assert.equal(error.code, DATA_CORRUPTION_DETECTED, error));
  return failures.map(({ message }) => message);
}

/** Starts `server` on a copy of its data with one file damaged, and returns the errors that come of it. */
async function errorsAfter(t, server, name, damage) {
  const copy = await scratchDirectory(t);
  fs.cpSync(server.dbpath, copy, { recursive: true, filter: (path) => !HOLDS_NO_DATA.test(basename(path)) });
  damage(join(copy, name));
  const before = fingerprint(copy);
  try {
    await server.launch({ port: server.port, args: [...server.flags, '--dbpath', copy] });
  } catch {
    await assert.rejects(server.kill(), /ended with 100:/);
    const [message] = /^ebbd: .*/m.exec(server.log);
    // Damage that is found once the store is open comes after its log has moved, whole, to table files.
    const hasOpened = name.startsWith('replica/log') || message.includes('could not read');
    const isKept = ([file]) => !hasOpened || file === name || file.startsWith('replica');
    assert.deepEqual(fingerprint(copy).filter(isKept), before.filter(isKept), 'the files were changed');
    return [message];
  }
  try {
    await waitFor('a primary', async () => (await hello(server)).isWritablePrimary);
    return await readEverything(server);
  } finally {
    await server.stop();
    fs.rmSync(copy, { recursive: true });
  }
}

/** `mustFail` is false for files that a server can do without, or that have parts which it never reads. */
function testDamages(server, title, pattern, { mustFail = () => true, named = (name) => basename(name) } = {}) {
  test(title, async (t) => {
    const names = filesOf(server.dbpath).filter((name) => pattern.test(name));
    assert.notDeepEqual(names, []);
    for (const name of names) {
      for (const kind of Object.keys(DAMAGES)) {
        await t.test(`${name}, ${kind}`, async (inner) => {
          const errors = await errorsAfter(inner, server, name, DAMAGES[kind]);
          assert.ok(errors.length > 0 || !mustFail(kind), 'the damage went unnoticed');
          errors.forEach((message) => assert.ok(message.includes(named(name, kind)), message));
        });
      }
    }
  });
}

const single = Object.assign(await Server.start({ host: privateHost() }), { flags: [] });
after(() => single.close());
await fillAndKill(single);

const set = new ReplicaSet();
after(() => set.close());
await set.initiate(1, { settings: { electionTimeoutMillis: 200 } });
await set.client.close();
const member = Object.assign(set.members[0], { flags: ['--replSet', 'tide'] });
await member.stop();
await set.revive(member);
await set.primary();
await fillAndKill(member);

testDamages(single, 'a table file', /\.sst$/, { mustFail: (kind) => PLACES === 1 || !kind.startsWith('changed') });
testDamages(single, 'the log, the MANIFEST, CURRENT and the format', /\.log$|MANIFEST|CURRENT|ebb\.format/);
testDamages(single, 'the note of the last sync', /ebb\.synced/, { mustFail: (kind) => !['missing', 'emptied'].includes(kind) });

test('once a compaction has met damage, writes fail by name and the health check says so', async (t) => {
  const own = await startServer(t, WITH_HTTP);
  const codes = own.db().collection('codes');
  for (const parity of [0, 1]) {
    await codes.insertMany(documents.filter(({ _id }) => _id % 2 === parity));
    await own.admin({ fsync: 1 });
  }
  const size = (name) => fs.statSync(join(own.dbpath, name)).size;
  const [largest] = filesOf(own.dbpath).filter((name) => name.endsWith('.sst')).sort((a, b) => size(b) - size(a));
  flipAt(0.5)(join(own.dbpath, largest));
  assert.equal((await ask(own, '/healthz')).status, 200);

  const named = { code: DATA_CORRUPTION_DETECTED, message: new RegExp(basename(largest)) };
  await assert.rejects(own.db().command({ compact: 'codes' }), named);
  await assert.rejects(codes.insertOne({}), named);
  const { status, body } = await ask(own, '/healthz');
  assert.deepEqual([status, body.includes('fails every write')], [503, true]);
});

test('a store that is gone is not taken for a new one', async (t) => {
  const errors = await errorsAfter(t, single, 'store', (path) => fs.rmSync(path, { recursive: true }));
  assert.match(errors[0], /store\/CURRENT" is missing/);
});

test('after a reboot, rubbish beyond the last sync is no damage, and before it is', async (t) => {
  const log = filesOf(single.dbpath).find((name) => name.endsWith('.log'));
  const rubbish = (path) => fs.appendFileSync(path, Buffer.alloc(40_000, 'rubbish'));
  assert.match((await errorsAfter(t, single, log, rubbish))[0], /\.log" is damaged at byte/);
  const script = 'mount --bind /proc/sys/kernel/random/uuid /proc/sys/kernel/random/boot_id && exec "$@"';
  const flags = ['--map-root-user', '--mount', 'sh', '-c', script, 'sh'];
  await t.test('with another boot id', { skip: mountObstacle() }, async () => {
    await single.launch({ wrapper: ['unshare', ...flags], args: ['--dbpath', await scratchDirectory(t)] });
    await single.stop();
    assert.deepEqual(await errorsAfter(t, single, log, rubbish), []);
    assert.match((await errorsAfter(t, single, log, flipAt(0.5)))[0], /\.log" is damaged at byte/);
  });
});

const isUsed = (name) => fs.readFileSync(join(member.dbpath, name)).some((byte) => byte !== 0);
const isMembers = (name) => /^replica\/(identity|log\/(open|0))/.test(name) && isUsed(name);
testDamages(member, "a member's identity and log", { test: isMembers }, {
  named: (name, kind) => (/open|\/0/.test(name) && /missing|emptied/.test(kind) ? 'replica/log' : basename(name)),
});

test("a member's term and vote", async (t) => {
  for (const kind of ['missing', 'halved']) {
    const errors = await errorsAfter(t, member, 'replica/log/metadata1', DAMAGES[kind]);
    assert.match(errors[0], /replica\/log\/metadata1/);
  }
});
