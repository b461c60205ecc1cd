// --httpPort. tests/monitoring has the tests that need promtool or a browser.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, test } from 'node:test';
import { Machines } from '../faults/machines.js';
import { startGuarded } from './support/access.js';
import { EBBD, EBB_TOOL, Server, run, scratchDirectory, sharedServer, startServer, waitFor } from './support/index.js';
import { HOSTILE, SECRET, WITH_HTTP, ask, httpAddress, loadSample, resume, scrape } from './support/monitoring.js';
import { ReplicaSet } from './support/replica-set.js';
import { mountObstacle, mountSmallDisk } from './support/small-disk.js';

const server = await sharedServer(WITH_HTTP);

/** An answer may be given again for a moment, so this waits for the one that is expected. */
const scrapeWhen = (target, isExpected) =>
  waitFor('the metrics', () => scrape(target).then((metric) => isExpected(metric) && metric));

async function listeningAddresses({ pid }) {
  const lines = (await run('ss', ['-Hltnp'])).split('\n').filter((line) => line.includes(`pid=${pid},`));
  return lines.map((line) => line.split(/\s+/)[3].replace(/:\d+$/, '')).sort();
}

describe('HTTP', { concurrency: 2 }, () => {
  test('connections are bounded in number and in time, however slowly they send', async (t) => {
    const own = await startServer(t, WITH_HTTP);
    const sockets = [];
    const closings = [];
    for (let i = 0; i < 32; i++) {
      const socket = connect(new URL(httpAddress(own)).port, '127.0.0.1').on('error', () => {});
      closings.push(new Promise((resolve) => socket.resume().on('close', resolve)));
      await once(socket, 'connect');
      socket.write('GET /healthz HTTP/1.1\r\nX-Slow: ');
      sockets.push(socket);
    }
    const timer = setInterval(() => sockets.forEach((socket) => socket.write('x')), 500);
    t.after(() => clearInterval(timer));
    const extra = await ask(own, '/healthz').catch(({ code }) => assert.match(code, /^(ECONNRESET|EPIPE)$/));
    assert.ok(!extra || sockets.some((socket) => socket.destroyed), 'one more is served only once another has left');
    assert.equal((await own.admin({ ping: 1 })).ok, 1);
    await Promise.all(closings);
    await waitFor('room', () => ask(own, '/healthz').catch(() => false));
  });

  test('the metrics give each index its backlog, lag, removals and steering', async () => {
    const db = server.freshDb();
    await loadSample(db, HOSTILE, { paused: true, maxPerSecond: 1000, keepSeconds: 5 });
    const index = { db: db.databaseName, collection: HOSTILE, index: 'at_1' };
    let metric = await scrapeWhen(server, (m) => m('ttl_backlog_documents', index) === 7);
    const due = ['minute', 'hour', 'day', 'week'].map((within) => metric('ttl_due_documents', { ...index, within }));
    assert.deepEqual(due, [0, 5, 8, 8]);
    const expected = {
      ttl_lifetime_seconds: 60,
      ttl_overdue_seconds: 0,
      ttl_wrong_type_writes_total: 2,
      ttl_never_expiring_documents: 2,
      ttl_never_expiring_estimated: 0,
      ttl_removed_documents_total: 0,
      ttl_held: 1,
      ttl_paused: 1,
      ttl_rate_cap: 1000,
      ttl_keep_seconds: 5,
      ttl_confined: 0,
      ttl_estimated: 0,
    };
    assert.deepEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, metric(name, index)])), expected);
    assert.equal(metric('ttl_held_by', { ...index, reason: 'paused' }), 1);
    assert.ok(metric('ttl_lag_seconds', index) >= 7140 && metric('ttl_lag_seconds', index) < 7800);
    assert.equal(metric('collection_documents', { db: index.db }), 17);
    assert.ok(metric('operations_total', { type: 'insert' }) >= 17);
    assert.equal(metric('expiry_mode', { mode: 'exact' }), 1);

    const backlogBytes = metric('ttl_backlog_bytes', index);
    await resume(db, HOSTILE);
    metric = await scrapeWhen(server, (m) => m('ttl_removed_documents_total', index) === 7);
    assert.equal(metric('ttl_removed_bytes_total', index), backlogBytes);
    assert.deepEqual([metric('ttl_backlog_documents', index), metric('ttl_lag_seconds', index)], [0, 0]);
    await db.dropDatabase();
    await scrapeWhen(server, (m) => m('ttl_backlog_documents', index) === undefined);
  });

  test('the history of an idle server follows a deadline that passes', async (t) => {
    const own = await startServer(t, { parameters: { ttlMonitorEnabled: false } });
    const codes = own.db().collection('codes');
    await codes.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
    await codes.insertMany([9, 9, 3600].map((seconds) => ({ until: new Date(Date.now() + seconds * 1000) })));
    const latest = async () => (await own.db().command({ expiryReport: 1, history: true })).history[0].backlog.at(-1);
    await waitFor('the backlog', async () => (await latest()) === 2, { everyMs: 200 });
  });

  test('under --auth it needs no login, and shows no document, id or filter', async (t) => {
    const guarded = await startGuarded(t, WITH_HTTP);
    await loadSample(guarded.root.db('shop'), 'carts');
    for (const path of ['/', '/metrics', '/healthz', '/status.json', '/status.json?span=day']) {
      const { status, body } = await ask(guarded.server, path);
      assert.equal(status, 200);
      assert.equal(body.includes('"carts"'), /metrics|status/.test(path));
      assert.ok(!body.includes(SECRET) && !body.includes('2001-02-03'), path);
    }
    const client = await guarded.userWith('read@shop');
    assert.equal((await client.db('shop').command({ expiryReport: 1 })).indexes.length, 1);
    await assert.rejects(client.db('shop').command({ expiryReport: 1, history: true }), { code: 13 });
  });

  test('only GET and HEAD of known paths are answered', async () => {
    for (const method of ['POST', 'PUT', 'DELETE', 'OPTIONS']) {
      const { status, headers } = await ask(server, '/metrics', { method });
      assert.deepEqual([status, headers.allow], [405, 'GET, HEAD']);
    }
    const [head, get] = [await ask(server, '/', { method: 'HEAD' }), await ask(server, '/')];
    assert.deepEqual(
      [head.status, head.body, head.headers['content-length']],
      [200, '', `${Buffer.byteLength(get.body)}`],
    );
    assert.match(get.headers['content-security-policy'], /^default-src 'none';/);
    assert.doesNotMatch(get.headers['content-security-policy'], /unsafe/);
    assert.equal((await ask(server, '/metrics/more')).status, 404);
    assert.equal((await ask(server, '/status.json?span=year')).status, 400);
    assert.equal((await ask(server, '/status.json?past=year')).status, 400);
    assert.equal((await ask(server, `/${'x'.repeat(40_000)}`)).status, 414);
    assert.equal((await ask(server, '/healthz')).body, 'ok\n');
  });

  test('on loopback, a foreign Host is refused', async () => {
    const statusFor = async (host) => (await ask(server, '/metrics', { headers: { host } })).status;
    for (const host of ['localhost', 'LOCALHOST:9', '127.0.0.1', '127.1.2.3:80', '[::1]', '[::1]:80']) {
      assert.equal(await statusFor(host), 200, host);
    }
    for (const host of ['site.example', 'localhost.example', '127.0.0.1.example:80', '192.0.2.1', '[::2]', '[::1].x']) {
      assert.equal(await statusFor(host), 403, host);
    }
  });

  test('it is off by default, and has addresses of its own', async (t) => {
    const own = await startServer(t, { host: '127.0.0.2' });
    assert.deepEqual(await listeningAddresses(own), ['127.0.0.2']);
    await own.restart(WITH_HTTP);
    assert.deepEqual(await listeningAddresses(own), ['127.0.0.1', '127.0.0.2']);
    await own.restart({ args: [...WITH_HTTP.args, '--httpBindIp', '127.0.0.3,127.0.0.4'] });
    assert.deepEqual(await listeningAddresses(own), ['127.0.0.2', '127.0.0.3', '127.0.0.4']);
    assert.equal((await ask(own, '/healthz')).status, 200);
  });

  test('a port in use, or an address with no port, stops the start', async (t) => {
    const start = async (...args) => run(EBBD, ['--port', '0', '--dbpath', await scratchDirectory(t), ...args]);
    await assert.rejects(start('--httpPort', new URL(httpAddress(server)).port), { code: 48, stderr: /--httpPort/ });
    await assert.rejects(start('--httpBindIp', '127.0.0.1'), { code: 2, stderr: /needs --httpPort/ });
  });

  test('the health check fails while the disk is full', { skip: mountObstacle() }, async (t) => {
    const disk = await mountSmallDisk(32);
    const own = await Server.start({ args: [...WITH_HTTP.args, '--dbpath', disk.dbpath] });
    t.after(() => own.close().finally(disk.unmount));
    disk.fill();
    const { status, body } = await ask(own, '/healthz');
    assert.deepEqual([status, body.includes('disk is full')], [503, true]);
    await scrapeWhen(own, (m) => m('disk_full') === 1);
    disk.free();
    await waitFor('health', async () => (await ask(own, '/healthz')).status === 200);
    await scrapeWhen(own, (m) => m('disk_full') === 0 && m('store_failed') === 0);
  });

  test('the metrics and ebb tell when the clock guard has tripped', async (t) => {
    const machines = await Machines.start(1, { namespaces: false });
    const own = await startServer(t, { ...machines.serverOptions(0), ...WITH_HTTP });
    t.after(() => machines.close());
    assert.equal((await scrape(own))('clock_guard_tripped'), 0);
    machines.skew(0, 86_400_000);
    const metric = await scrapeWhen(own, (m) => m('clock_guard_tripped') === 1);
    assert.ok(Math.abs(metric('clock_leap_seconds') - 86_400) < 60);
    assert.match(await run(EBB_TOOL, ['report', own.uri]), /The clock has leapt (1d|23h 59m) ahead/);
  });

  test('a rule that fails with a code that has no name is reported', async (t) => {
    const own = await startServer(t, WITH_HTTP);
    const db = own.db();
    await db.collection('old').createIndex({ tags: 'hashed' });
    await db.collection('c').createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await db.command({ collMod: 'c', expiryRules: [{ name: 'cold', archive: 'at_1', into: 'old' }] });
    await db.collection('c').insertOne({ at: new Date(0), tags: [1, 2] });
    await scrapeWhen(own, (m) => m('rule_failing') === 1);
    assert.equal(JSON.parse((await ask(own, '/status.json')).body).rules[0].failure, 'Location16766');
    assert.equal((await db.command({ expiryReport: 'c' })).rules[0].error.codeName, 'Location16766');
    await waitFor('the warning', () => /cannot write.*Location16766/.test(own.log));
  });

  test('members tell their state, and a secondary is never overdue', async (t) => {
    const set = new ReplicaSet(() => WITH_HTTP);
    t.after(() => set.close());
    assert.equal((await ask(await set.startMember(), '/healthz')).status, 503);
    await set.initiate(2);
    await loadSample(set.client.db('shop'), 'carts');
    const [secondary] = await set.secondaries();
    const metric = await scrapeWhen(
      secondary,
      (m) => m('ttl_backlog_documents') === 7 && m('replica_state', { state: 'secondary' }),
    );
    assert.deepEqual(
      [metric('ttl_overdue_seconds'), metric('replica_members'), metric('replica_knows_primary')],
      [0, 2, 1],
    );
    assert.equal((await ask(secondary, '/healthz')).status, 200);
    assert.equal((await scrape(await set.primary()))('replica_state', { state: 'primary' }), 1);
  });
});
