// ebb backup, and restoring what it makes.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { PASSWORD, startGuarded } from './support/access.js';
import { newDirectory, startRestored } from './support/follower.js';
import { EBB_TOOL, beforeDeadline, ids, run, scratchDirectory, startServer, waitFor } from './support/index.js';
import { ReplicaSet, address } from './support/replica-set.js';

const backUp = (uri, target, env) => run(EBB_TOOL, ['backup', uri, target], env);
const newTarget = async (t) => join(await scratchDirectory(t), 'nightly', 'copy');
const pinned = (server) => readdirSync(join(server.dbpath, 'scratch'));

async function startWithMegabytes(t, count) {
  const server = await startServer(t);
  const blobs = Array.from({ length: count }, (_, _id) => ({ _id, bytes: randomBytes(1 << 20) }));
  await server.db().collection('blobs').insertMany(blobs);
  return server;
}

/** Passes a server's bytes on through `meddle(chunk, offset)`, which returns them or, to stall for good, nothing. */
async function startRelay(t, server, meddle) {
  const relay = createServer((near) => {
    const far = connect(server.port, server.host);
    let offset = 0;
    near.pipe(far).on('data', (chunk) => {
      const passed = meddle(chunk, offset);
      offset += chunk.length;
      return passed ? near.write(passed) : far.pause();
    });
    near.on('error', () => {}).on('close', () => far.destroy());
    far.on('error', () => {}).on('close', () => near.destroy());
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  t.after(() => relay.close());
  return `127.0.0.1:${relay.address().port}`;
}

test('a backup under writes is one moment, private and checksummed, and a server starts on it', async (t) => {
  const server = await startWithMegabytes(t, 10);
  const [left, right] = ['left', 'right'].map((name) => server.db().collection(name));
  await left.createIndex({ twice: 1 }, { unique: true });
  let [next, isDone] = [0, false];
  const writing = (async () => {
    for (; !isDone; next++) {
      await left.insertOne({ _id: next, twice: 2 * next });
      await right.insertOne({ _id: next });
    }
  })();
  await waitFor('some writes', () => next > 20);
  const [target, before] = [await newTarget(t), next];
  assert.match(await backUp(server.uri, target).finally(() => (isDone = true)), /^Copied \d+ files, 1\d\.\d MiB, to /);
  await writing;
  assert.deepEqual(pinned(server), []);
  for (const name of ['', ...readdirSync(target, { recursive: true })]) {
    assert.equal(statSync(join(target, name)).mode & 0o077, 0, name);
  }
  assert.match(await run('sh', ['-c', 'cd "$0" && sha256sum -c SHA256SUMS', target]), /store\/CURRENT: OK/);

  const restored = (await startServer(t, { args: ['--dbpath', target] })).db();
  const [lefts, rights] = await Promise.all(['left', 'right'].map((name) => ids(restored.collection(name))));
  assert.deepEqual(lefts, [...lefts.keys()]);
  assert.ok(rights.length >= before && [0, 1].includes(lefts.length - rights.length));
  assert.equal((await restored.command({ validate: 'left' })).valid, true);
  const hash = async (db) => (await db.command({ dbHash: 1 })).collections.blobs;
  assert.equal(await hash(restored), await hash(server.db()));
});

test('what expires between backup and restore is gone, unless the restore starts under the brake', async (t) => {
  const server = await startServer(t);
  const codes = server.db().collection('codes');
  await codes.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await codes.insertOne({ _id: 'lasting' });
  const target = await beforeDeadline(async (until) => {
    await codes.updateOne({ _id: 'brief' }, { $set: { until } }, { upsert: true });
    const folder = await newTarget(t);
    await backUp(server.uri, folder);
    return folder;
  });
  const restored = await startServer(t, { args: ['--dbpath', target], parameters: { ttlMonitorEnabled: false } });
  assert.deepEqual(await ids(restored.db().collection('codes')), ['brief', 'lasting']);
  await restored.restart({ parameters: {} });
  assert.deepEqual(await ids(restored.db().collection('codes')), ['lasting']);
});

test("a secondary's backup starts as a single server, and as the seed of a new set", async (t) => {
  const [old, fresh] = [new ReplicaSet(), new ReplicaSet()];
  t.after(() => Promise.all([old.close(), fresh.close()]));
  await old.initiate(2);
  await old.awaitHealth();
  await old.client.db('test').collection('c').insertOne({ _id: 1 }, { writeConcern: { w: 2 } });
  const [secondary] = await old.secondaries();
  await waitFor('the write to be applied', () => secondary.db().collection('c').findOne());
  const [alone, seed] = [await newTarget(t), await newTarget(t)];
  await backUp(`${old.uri}&readPreference=secondary`, alone);
  await backUp(address(secondary), seed);
  assert.equal(secondary.log.match(/is taking a backup/g).length, 2);
  assert.deepEqual(await ids((await startServer(t, { args: ['--dbpath', alone] })).db().collection('c')), [1]);

  await fresh.startMember({ args: ['--dbpath', seed] });
  await fresh.initiate(2);
  await fresh.client.db('test').collection('c').insertOne({ _id: 2 });
  await fresh.assertAlike('test');
  assert.deepEqual(await ids(fresh.members[1].db().collection('c')), [1, 2]);
  await fresh.close();
});

test('a backup needs the role, and brings the users along', async (t) => {
  const { server, root } = await startGuarded(t);
  const target = await newTarget(t);
  const as = async (role) => {
    await root.db('admin').command({ createUser: role, pwd: PASSWORD, roles: [role] });
    return backUp(`mongodb://${role}@${server.host}:${server.port}`, target, { EBB_PASSWORD: PASSWORD });
  };
  await assert.rejects(as('readAnyDatabase'), { code: 1, stderr: /backup/ });
  await as('backup');
  const restored = await startServer(t, { args: ['--dbpath', target] });
  assert.equal((await restored.admin({ usersInfo: 'backup' })).users.length, 1);
});

test('a target that is not empty is left alone, and bytes that change on the way are noticed', async (t) => {
  const server = await startWithMegabytes(t, 6);
  const target = await newTarget(t);
  mkdirSync(target, { recursive: true });
  const relay = await startRelay(t, server, (chunk, offset) => {
    const at = 500_000 - offset;
    return at >= 0 && at < chunk.length ? chunk.fill(chunk[at] ^ 1, at, at + 1) : chunk;
  });
  await assert.rejects(backUp(relay, target), { code: 1, stderr: /\.sst" was damaged on the way/ });
  assert.deepEqual([readdirSync(target), pinned(server)], [[], []]);

  writeFileSync(join(target, 'precious'), '');
  await assert.rejects(backUp(server.uri, target), { code: 1, stderr: /is not empty/ });
  assert.deepEqual(readdirSync(target), ['precious']);
});

test('a later backup copies only new files, and if it fails or is killed the earlier one stands', async (t) => {
  const server = await startWithMegabytes(t, 8);
  const target = newDirectory();
  const blobs = server.db().collection('blobs');
  const count = async (started) => (await started).db().collection('blobs').countDocuments();
  await backUp(server.uri, target);
  await blobs.insertOne({ _id: 'second', bytes: randomBytes(1 << 20) });
  const flipping = await startRelay(t, server, (chunk, offset) => (offset > 500_000 ? chunk.fill(0, 0, 1) : chunk));
  await assert.rejects(backUp(flipping, target), { code: 1 });
  const stalled = Promise.withResolvers();
  const stalling = await startRelay(t, server, (chunk, offset) => (offset < 500_000 ? chunk : stalled.resolve()));
  const tool = spawn(EBB_TOOL, ['backup', stalling, target]);
  await stalled.promise;
  tool.kill('SIGKILL');
  await once(tool, 'close');
  assert.equal(await count(startRestored(t, target)), 8);

  assert.match(await backUp(server.uri, target), /^Copied \d+ files, 1\.\d MiB, .*; \d+ more, 8\.\d MiB, were there/);
  assert.deepEqual(readdirSync(target).sort(), ['SHA256SUMS', 'backup.info', 'ebb.format', 'store']);
  const tables = readdirSync(join(target, 'store')).map((name) => join(target, 'store', name));
  const largest = tables.sort((a, b) => statSync(b).size - statSync(a).size)[0];
  writeFileSync(largest, Buffer.alloc(statSync(largest).size));
  assert.match(await backUp(server.uri, target), /^Copied \d+ files, 8\.\d MiB/);

  // As a backup leaves it that is killed in the middle of taking the earlier one's place.
  const incoming = join(target, 'ebb.incoming');
  mkdirSync(incoming);
  ['SHA256SUMS', 'backup.info', 'ebb.format'].forEach((name) => renameSync(join(target, name), join(incoming, name)));
  assert.equal(await count(startRestored(t, target)), 9);
  assert.equal(await count(startServer(t, { args: ['--dbpath', target] })), 9);
  await assert.rejects(backUp(server.uri, target), { code: 1, stderr: /a server has run on it/ });
});

test('a backup that is killed leaves a copy that ebbd refuses, and its files are let go', async (t) => {
  const server = await startWithMegabytes(t, 10);
  const target = await newTarget(t);
  const stalled = Promise.withResolvers();
  const relay = await startRelay(t, server, (chunk, offset) => (offset < 6 << 20 ? chunk : stalled.resolve()));
  const tool = spawn(EBB_TOOL, ['backup', relay, target]);
  await stalled.promise;
  tool.kill('SIGKILL');
  await once(tool, 'close');
  await assert.rejects(startServer(t, { args: ['--dbpath', target] }), /ebb\.format" is missing.*not finished/);

  for (let count = 1; count < 8; count++) {
    await server.admin({ backup: 1 });
  }
  await assert.rejects(server.admin({ backup: 1 }), { code: 96, message: /at most 8 backups/ });
  await server.admin({ setParameter: 1, cursorTimeoutMillis: 1 });
  await waitFor('the backups to time out', () => pinned(server).length === 0);

  await server.admin({ setParameter: 1, cursorTimeoutMillis: 600_000 });
  await server.admin({ backup: 1 });
  await server.restart({ kill: true });
  assert.deepEqual(pinned(server), []);
});
