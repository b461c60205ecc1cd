// ebb backup --follow and ebb restore, where they meet expiry, erasure, gaps and damage.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Follower, awaitStored, listing, newDirectory, quietMoment, restore, startRestored } from './support/follower.js';
import { EBB_TOOL, beforeDeadline, ids, run, startServer, waitFor } from './support/index.js';
import { privateHost } from './support/replica-set.js';
import { assertErased, assertStored, newSecret } from './support/secrets.js';
import { mountObstacle, mountSmallDisk } from './support/small-disk.js';

const DAY_S = 86400;
const heldBy = async (server) => (await server.admin({ expiryErase: 1 })).erasure.heldBy.map(({ reason }) => reason);
const numbered = (folder) => fs.readdirSync(folder).sort((a, b) => a - b).map((name) => join(folder, name));
const holds = (directory, text) => run('grep', ['-rqaF', text, directory]).then(() => true, () => false);

async function startFollowed(t, options, ...args) {
  const server = await startServer(t, options);
  const directory = newDirectory();
  return { server, directory, follower: await Follower.start(t, server.uri, directory, ...args) };
}

function flipByte(path, offset) {
  const bytes = fs.readFileSync(path);
  bytes[offset] ^= 1;
  fs.writeFileSync(path, bytes);
}

describe('following', { concurrency: 4 }, () => {
  test('a mistaken TTL is listed and undone with nothing lost, and the brake holds until it is released', async (t) => {
    const { server, directory, follower } = await startFollowed(t);
    const db = server.db();
    const [orders, codes] = [db.collection('orders'), db.collection('codes')];
    const at = new Date(Date.now() - 3600_000);
    await orders.createIndex({ at: 1 }, { expireAfterSeconds: 30 * DAY_S });
    await orders.insertMany(Array.from({ length: 1000 }, (_, _id) => ({ _id, at })));
    await codes.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
    await db.createCollection('readings', { timeseries: { timeField: 'at' }, expireAfterSeconds: DAY_S });
    await db.collection('readings').insertOne({ at });
    const beforeMistake = await beforeDeadline(async (until) => {
      await codes.updateOne({ _id: 'brief' }, { $set: { until } }, { upsert: true });
      await orders.updateOne({ _id: 1000 }, { $set: { at } }, { upsert: true });
      return quietMoment();
    });
    await orders.insertOne({ _id: 1001, at });
    await db.command({ collMod: 'orders', index: { name: 'at_1', expireAfterSeconds: 30 } });
    await db.command({ collMod: 'readings', expireAfterSeconds: 'off' });
    await db.command({ collMod: 'codes', expiryRules: [{ name: 'r', unset: ['a'], at: 'b', afterSeconds: 1 }] });
    await waitFor('the orders to be removed', async () => (await db.command({ collStats: 'orders' })).count === 0);
    await orders.dropIndex('at_1');
    await db.collection('evil\u001b[2J').insertOne({});
    await orders.aggregate([{ $out: 'copy' }]).toArray();
    await db.collection('evil\u001b[2J').drop();
    await follower.stop();

    const changes = [...(await listing(directory)).matchAll(/^ {2}(\S+Z) {2}(.*)$/gm)];
    assert.deepEqual(changes.map(([, , what]) => what), [
      'TTL of test.orders, index at_1: none -> 2592000 s (30d)',
      'TTL of test.codes, index until_1: none -> 0 s',
      'TTL of test.orders, index at_1: 2592000 s (30d) -> 30 s',
      'TTL of test.readings: 86400 s (1d) -> none',
      'expiry rules of test.codes changed',
      'drop index at_1 of test.orders',
      'drop test.evil\\u001b[2J',
    ]);
    const mended = await startRestored(t, directory, changes[2][1], { args: ['--expire'] });
    assert.equal(await mended.db().collection('orders').countDocuments(), 1002);
    assert.equal(await mended.db().collection('readings').countDocuments(), 1);
    assert.deepEqual(await ids(mended.db().collection('codes')), []);
    assert.deepEqual(await heldBy(mended), []);

    const braked = await startRestored(t, directory, beforeMistake);
    assert.match(braked.output, /expire in test\.orders, test\.codes, test\.readings\.[^]*ttlMonitorEnabled: true/);
    await braked.restart();
    assert.match(braked.log, /was restored, so nothing expires/);
    assert.equal(await braked.db().collection('orders').countDocuments(), 1001);
    assert.deepEqual(await ids(braked.db().collection('codes')), ['brief']);
    await braked.admin({ setParameter: 1, ttlMonitorEnabled: true });
    assert.deepEqual(await ids(braked.db().collection('codes')), []);
    await braked.restart();
    assert.equal((await braked.admin({ getParameter: 1, ttlMonitorEnabled: 1 })).ttlMonitorEnabled, true);
  });

  test('what is kept for a follower holds up erasure, until it is fetched or the follower is dropped', async (t) => {
    const { server, directory, follower } = await startFollowed(t);
    const codes = server.db().collection('codes');
    async function removeSecret() {
      const secret = newSecret();
      await codes.insertOne({ _id: secret });
      await codes.deleteOne({ _id: secret });
      return [secret, await quietMoment()];
    }
    const erasedThrough = async () => (await server.admin({ expiryErase: 1 })).erasedThrough;
    await codes.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    const [fetched, removed] = await removeSecret();
    await waitFor('erasure to pass it', async () => (await erasedThrough()) > removed, { everyMs: 500 });
    await follower.stop();
    assertErased(server, [fetched]);
    const restored = await startRestored(t, directory, undefined, { args: ['--expire'] });
    await restored.admin({ expiryErase: 1 });
    assertErased(restored.files, [fetched]);

    const [waiting, since] = await removeSecret();
    assert.deepEqual(await heldBy(server), ['backupLog']);
    assert.ok((await erasedThrough()) <= since);
    assertStored(server, [waiting]);
    await server.admin({ setParameter: 1, backupLogSeconds: 1 });
    await waitFor('the follower to be dropped', () => /longer than backupLogSeconds/.test(server.log));
    assert.deepEqual(await heldBy(server), []);
    assertErased(server, [waiting]);
  });

  test('a restored server erases what was removed under a TTL that has gone', async (t) => {
    const server = await startServer(t);
    const codes = server.db().collection('codes');
    const secret = newSecret();
    await codes.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await codes.insertMany(Array.from({ length: 1000 }, (_, _id) => ({ _id, text: _id === 500 ? secret : newSecret() })));
    await server.db().command({ compact: 'codes' });
    const directory = newDirectory();
    const follower = await Follower.start(t, server.uri, directory);
    await codes.updateOne({ _id: 500 }, { $set: { text: '' } });
    await codes.dropIndex('at_1');
    await follower.stop();
    const restored = await startRestored(t, directory);
    await restored.admin({ expiryErase: 1 });
    assertErased(restored.files, [secret]);
  });

  test('a follower that falls too far behind names the gap, and goes on from a new base', async (t) => {
    const { server, directory, follower } = await startFollowed(t);
    const c = server.db().collection('c');
    const large = { _id: 'large', bytes: randomBytes(10 << 20) }; // It takes more than one reply.
    await c.insertOne(large);
    const before = await quietMoment();
    await follower.stop();
    await server.admin({ setParameter: 1, backupLogBytes: 1 << 20 });
    await c.insertOne({ _id: 'missed', bytes: randomBytes(2 << 20) });
    const within = await quietMoment();
    await waitFor('the follower to be dropped', () => /further behind than backupLogBytes/.test(server.log));

    const next = await Follower.start(t, server.uri, directory);
    await assert.rejects(run(EBB_TOOL, ['backup', server.uri, directory]), { stderr: /another backup is writing/ });
    await c.insertOne({ _id: 'later' });
    await next.stop();
    assert.match(next.output, /gap: no moment after 2\S+Z can be restored/);
    assert.equal((await listing(directory)).match(/Z to /g).length, 2);
    await assert.rejects(restore(directory, within), { code: 1, stderr: /in a gap: .* between 2\S+Z and 2\S+Z/ });
    const old = (await startRestored(t, directory, before)).db().collection('c');
    assert.deepEqual(await ids(old), ['large']);
    assert.ok(large.bytes.equals((await old.findOne()).bytes.value()));
    assert.deepEqual(await ids((await startRestored(t, directory)).db().collection('c')), ['large', 'later', 'missed']);
    await assert.rejects(startServer(t, { args: ['--dbpath', directory] }), /series of backups.*ebb restore/);
  });

  test('a server that was put back to an earlier copy is not taken for the same history', async (t) => {
    const { server, directory, follower } = await startFollowed(t, { host: privateHost() });
    const copy = newDirectory();
    await run(EBB_TOOL, ['backup', server.uri, copy]);
    await server.db().collection('c').insertOne({ _id: 'undone' });
    await awaitStored(directory);
    await follower.stop();
    await server.restart({ args: ['--dbpath', copy] });
    for (let _id = 0; _id < 200; _id++) {
      await server.db().collection('other').insertOne({ _id });
    }
    const next = await Follower.start(t, server.uri, directory);
    await next.stop();
    assert.match(next.output, /gap: .*put back to an earlier copy/);
    const restored = (await startRestored(t, directory)).db();
    assert.deepEqual([await ids(restored.collection('c')), await restored.collection('other').countDocuments()], [[], 200]);
  });

  test('Ctrl-C ends it with 0 and the last commits, though it has also ended the reader of its output', async (t) => {
    const [server, directory] = [await startServer(t), newDirectory()];
    const child = spawn(EBB_TOOL, ['backup', '--follow', server.uri, directory]);
    t.after(() => child.kill('SIGKILL'));
    const ended = once(child, 'exit');
    let output = '';
    child.stdout.on('data', (text) => (output += text));
    await waitFor('a base', () => output.includes('Following'));
    await once(child.stdout.destroy(), 'close');
    await server.db().collection('c').insertOne({ _id: 1 });
    child.kill('SIGINT');
    assert.deepEqual(await ended, [0, null]);
    assert.deepEqual(await ids((await startRestored(t, directory)).db().collection('c')), [1]);
  });

  test('--keep lets go of what is older, and the rest restores', async (t) => {
    const { server, directory, follower } = await startFollowed(t, {}, '--keep', '2s');
    const codes = server.db().collection('codes');
    const secret = newSecret();
    await codes.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await codes.insertMany([{ _id: secret }, { _id: 'stays' }]);
    const early = await quietMoment();
    await waitFor('the secret to arrive', () => holds(directory, secret), { everyMs: 100 });
    await codes.deleteOne({ _id: secret });
    await waitFor('the secret to leave', async () => (await heldBy(server)) && !(await holds(directory, secret)), {
      everyMs: 1000,
    });
    await follower.stop();
    await assert.rejects(restore(directory, early), { code: 1, stderr: /is before the backup, which begins at/ });
    const [, first, last] = /(\S+Z) to (\S+Z)/.exec(await listing(directory));
    assert.ok(Date.parse(last) - Date.parse(first) >= 2000);
    assert.deepEqual(await ids((await startRestored(t, directory, first)).db().collection('codes')), ['stays']);
  });

  test('damage and missing files are errors that name them, and what came before still restores', async (t) => {
    const { server, directory, follower } = await startFollowed(t);
    await server.db().collection('c').insertOne({ _id: 'sound' });
    const before = await quietMoment();
    await server.db().collection('c').insertOne({ _id: 'spacer' });
    await server.db().collection('c').insertOne({ _id: 'struck' });
    await follower.stop();
    const segment = (copy) => numbered(join(copy, 'commits')).at(-1);
    const struck = fs.readFileSync(segment(directory)).indexOf('struck');
    const inBase = (copy, name) => join(copy, 'bases/1', name);
    const table = (copy) => inBase(copy, `store/${fs.readdirSync(inBase(copy, 'store')).find((name) => /sst$/.test(name))}`);
    function damaged(damage) {
      const copy = newDirectory();
      fs.cpSync(directory, copy, { recursive: true });
      damage(copy);
      return copy;
    }
    for (const [damage, stderr] of [
      [(copy) => flipByte(segment(copy), struck), /commits\/2" is damaged after byte \d+; .* sound up to 2/],
      [(copy) => fs.truncateSync(segment(copy), struck), /commits\/2" is cut short/],
      [(copy) => flipByte(segment(copy), 20), /commits\/2" is damaged at its start; so there is a gap/],
      [(copy) => fs.rmSync(segment(copy)), /commits\/2": No such file.*gap/],
      [(copy) => flipByte(table(copy), 10), /\.sst" is damaged/],
      [(copy) => fs.rmSync(table(copy)), /\.sst": No such file/],
      [(copy) => flipByte(inBase(copy, 'backup.info'), 10), /backup\.info" is damaged/],
      [(copy) => fs.truncateSync(inBase(copy, 'SHA256SUMS'), 100), /SHA256SUMS" is damaged/],
    ]) {
      const [copy, target] = [damaged(damage), newDirectory()];
      await assert.rejects(run(EBB_TOOL, ['restore', copy, target]), { code: 1, stderr });
      assert.ok(!fs.existsSync(target));
    }
    const flipped = damaged((copy) => flipByte(segment(copy), struck));
    await assert.rejects(listing(flipped), { code: 1, stderr: /commits\/2" is damaged/ });
    assert.deepEqual(await ids((await startRestored(t, flipped, before)).db().collection('c')), ['sound']);
    await restore(damaged((copy) => fs.appendFileSync(segment(copy), 'a write that was not finished')));
    await assert.rejects(run(EBB_TOOL, ['restore', directory, server.dbpath]), { code: 1, stderr: /is not empty/ });
  });

  test('times and durations are read as people type them, or refused with the reason', async (t) => {
    const server = await startServer(t);
    const directory = newDirectory();
    await run(EBB_TOOL, ['backup', server.uri, directory]);
    const env = { TZ: 'CET-1CEST,M3.5.0,M10.5.0/3' };
    for (const [typed, meant] of Object.entries({
      '2020-07-01T12:30:15Z': '2020-07-01T12:30:15.000000Z',
      '2020-07-01 12:30:15.25 UTC': '2020-07-01T12:30:15.250000Z',
      ' 2020-07-01t12:30:15,123456789z\r\n': '2020-07-01T12:30:15.123456Z',
      '2020-07-01T12:30-05:30': '2020-07-01T18:00:00.000000Z',
      '2020-07-01 12:30:15 +0200': '2020-07-01T10:30:15.000000Z',
      '20200701T123015+02': '2020-07-01T10:30:15.000000Z',
      '2020-07-01 12:30': '2020-07-01T10:30:00.000000Z',
      '2020-01-01T12:30:15': '2020-01-01T11:30:15.000000Z',
    })) {
      await assert.rejects(restore(directory, typed, { env }), { stderr: RegExp(`^ebb: ${meant} is before`) });
    }
    for (const [typed, stderr] of Object.entries({
      '2020-07-01': /needs a time of day/,
      '07/01/2020 12:30': /no time in ISO 8601/,
      '2020-02-30 12:30': /no such day/,
      '2020-07-01 12:30 CST': /must end in Z, an offset/,
      '2020-07-01 02:30 PM': /must end in Z, an offset/,
      '2020-10-25 02:30': /passes twice/,
      '2020-03-29 02:30': /skips/,
    })) {
      await assert.rejects(restore(directory, typed, { env }), { code: 2, stderr });
    }
    await assert.rejects(restore(directory, '2999-01-01 00:00Z'), { code: 1, stderr: /after the backup, which ends/ });
    const keeping = (duration) => run(EBB_TOOL, ['backup', '--keep', duration, server.uri, directory]);
    for (const duration of ['7', '1.5h', '3M', '0s', '-1d', '99999999999999999999w']) {
      await assert.rejects(keeping(duration), { code: 2, stderr: /duration/ });
    }
    await keeping('1 day 12h');
    assert.equal((await listing(directory)).match(/^ {2}\S+Z$/gm).length, 2);
  });

  test('on a full disk, a follower that is away gives up its space', { skip: mountObstacle() }, async (t) => {
    const disk = await mountSmallDisk(32);
    const server = await startServer(t, { args: ['--dbpath', disk.dbpath] });
    t.after(disk.unmount);
    await server.admin({ backupLog: 1 });
    const overwrite = () => server.db().collection('c').replaceOne({}, { bytes: randomBytes(50_000) }, { upsert: true });
    const isRefused = () => overwrite().then(() => false, ({ code }) => assert.equal(code, 14031) ?? true);
    await waitFor('the disk to fill', isRefused, { everyMs: 0 });
    await waitFor('the follower to be dropped', async () => {
      await isRefused();
      return /it is away, and the disk is full/.test(server.log);
    });
    await waitFor('writing to resume', async () => !(await isRefused()), { everyMs: 100 });
  });
});
