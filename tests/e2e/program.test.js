// ebbd as a program: flags, parameters, the log, limits, and the ways it starts and stops.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { EBBD, run, scratchDirectory, startServer, waitFor } from './support/index.js';
import { Wire, int32 } from './support/wire.js';

/** Starts an ebbd that logs to a file, without a driver. `ended` gives its exit code and signal. */
async function launch(t, directory, ...args) {
  const logpath = join(directory, 'log');
  const child = spawn(EBBD, ['--port=0', '--dbpath', join(directory, 'data'), '--logpath', logpath, ...args]);
  const ended = once(child, 'close');
  t.after(() => child.kill('SIGKILL'));
  const log = () => readFile(logpath, 'utf8').catch(() => '');
  const ready = new RegExp(`process ${child.pid} .*?listening on \\S+:(\\d+)`, 's');
  const [, port] = await waitFor('ebbd to listen', async () => ready.exec(await log()));
  return { child, ended, log, port: Number(port) };
}

test('--help and --version answer without starting', async () => {
  assert.match(await run(EBBD, ['--help']), /--dbpath DIR.*--setParameter NAME=VALUE/s);
  assert.match(await run(EBBD, ['--version']), /^ebbd \d+\.\d+\.\d+/);
});

test('a bad command line is named, and exits with 2', async () => {
  for (const [args, stderr] of [
    [['--shardsvr'], /unknown option "--shardsvr"/],
    [['--port', '65536'], /--port must be/],
    [['--port', '12x'], /--port must be/],
    [['--dbpath', '--quiet'], /--dbpath needs a value/],
    [['--quiet=yes'], /--quiet takes no value/],
    [['--cacheSizeGB', 'nan'], /--cacheSizeGB must be/],
    [['--bind_ip_all', '--bind_ip', '127.0.0.1'], /exclude each other/],
    [['--setParameter', 'ttlMonitorEnabled'], /name=value/],
    [['--setParameter', 'ttlMonitorEnabled=flase'], /true or false/],
    [['--setParameter', 'ttlMonitorSleepSecs=-1'], /from 0 to/],
    [['--setParameter', 'colour=1'], /"colour"/],
  ]) {
    // With --version, a line that was wrongly accepted starts no server.
    await assert.rejects(run(EBBD, ['--version', ...args]), { code: 2, stderr });
  }
});

test('a taken port or directory is said plainly, and its holder is unharmed', async (t) => {
  const server = await startServer(t);
  await assert.rejects(run(EBBD, ['--port', `${server.port}`, '--dbpath', await scratchDirectory(t)]), {
    code: 48,
    stderr: new RegExp(`127.0.0.1:${server.port}: the port is already in use`),
  });
  await assert.rejects(run(EBBD, ['--port', '0', '--dbpath', server.dbpath]), { code: 100, stderr: /in use/ });
  assert.ok((await server.db().collection('c').insertOne({})).acknowledged);
});

for (const [how, stop] of Object.entries({
  SIGTERM: ({ child }) => child.kill('SIGTERM'),
  SIGINT: ({ child }) => child.kill('SIGINT'),
  'the shutdown command': (_, wire) => wire.command({ shutdown: 1 }),
})) {
  test(`${how} stops it cleanly, whatever its clients are doing`, async (t) => {
    const directory = await scratchDirectory(t);
    const first = await launch(t, directory);
    const [writer, waiter, stalled] = await Promise.all([1, 2, 3].map(() => Wire.open(t, first.port)));
    await writer.command({ create: 'c', capped: true, size: 4096 });
    await writer.command({ insert: 'c', documents: [{ _id: 1 }] });
    await stalled.send(int32(1000));
    const { cursor } = await waiter.command({ find: 'c', tailable: true, awaitData: true });
    const waiting = waiter.command({ getMore: cursor.id, collection: 'c', maxTimeMS: 3_600_000 });
    await waitFor('the getMore', async () => (await writer.command({ currentOp: 1, op: 'getmore' })).inprog.length);

    await stop(first, writer);
    assert.deepEqual(await first.ended, [0, null]);
    assert.equal((await waiting).codeName, 'InterruptedAtShutdown');

    const second = await launch(t, directory);
    assert.equal((await (await Wire.open(t, second.port)).command({ count: 'c' })).n, 1);
    second.child.kill();
    await second.ended;
  });
}

test('an older log is set aside or added to, and what users write in it stays text', async (t) => {
  const directory = await scratchDirectory(t);
  await writeFile(join(directory, 'log'), 'older\n');
  for (const args of [[], ['--logappend', '--quiet']]) {
    const { child, ended, port } = await launch(t, directory, ...args);
    const wire = await Wire.open(t, port);
    await wire.command({ create: 'a"\n{' });
    await wire.command({ drop: 'a"\n{' });
    assert.ok((await wire.command({ getLog: 'global' })).log.some((line) => line.includes('listening on')));
    child.kill();
    await ended;
  }
  const [aside] = (await readdir(directory)).filter((name) => name.startsWith('log.'));
  assert.equal(await readFile(join(directory, aside), 'utf8'), 'older\n');
  const events = (await readFile(join(directory, 'log'), 'utf8')).trim().split('\n').map(JSON.parse);
  assert.equal(events.filter(({ msg }) => msg.includes('dropped "admin.a"\n{"')).length, 2);
  assert.equal(events.filter(({ msg }) => msg.includes('opened from')).length, 1);
});

test('it listens on each address of --bind_ip, and on no other', async (t) => {
  const server = await startServer(t, { args: ['--bind_ip', '127.0.0.1,127.0.0.2'] });
  assert.deepEqual(await (await Wire.open(t, server.port, '127.0.0.2')).command({ ping: 1 }), { ok: 1 });
  assert.deepEqual(server.log.match(/(?<=listening on )[\d.]+/g), ['127.0.0.1', '127.0.0.2']);
});

test('getCmdLineOpts gives valid text for a path that is not UTF-8', async (t) => {
  const folder = await scratchDirectory(t);
  const server = await startServer(t, { wrapper: ['sh', '-c', `exec "$@" --pidfilepath "$0/$(printf 'caf\\351')"`, folder] });
  const { argv, parsed } = await server.admin({ getCmdLineOpts: 1 });
  assert.deepEqual([argv.at(-1), parsed.processManagement.pidFilePath], [`${folder}/caf?`, `${folder}/caf?`]);
});

test('--maxConns turns away one more, until another leaves', async (t) => {
  const { child, ended, port, log } = await launch(t, await scratchDirectory(t), '--maxConns', '2');
  const [first, second, third] = [await Wire.open(t, port), await Wire.open(t, port), await Wire.open(t, port)];
  assert.deepEqual([await second.command({ ping: 1 }), await third.command({ ping: 1 })], [{ ok: 1 }, null]);
  assert.partialDeepStrictEqual((await first.command({ serverStatus: 1 })).connections, { available: 0, rejected: 1 });
  assert.match(await log(), /refusing connections.*--maxConns/);
  second.close();
  await waitFor('room', async () => (await Wire.open(t, port)).command({ ping: 1 }));
  child.kill();
  await ended;
});

test('parameters are set at the start or later, and a bad request sets none', async (t) => {
  const server = await startServer(t, { parameters: { ttlMonitorSleepSecs: 60, ttlMonitorBatchDeletes: false } });
  const get = async (name) => (await server.admin({ getParameter: 1, [name]: 1 }))[name];
  assert.equal(await get('ttlMonitorBatchDeletes'), false);
  assert.equal((await server.admin({ setParameter: 1, ttlMonitorSleepSecs: 5 })).was, 60);
  await assert.rejects(server.admin({ setParameter: 1, ttlMonitorSleepSecs: 7, colour: 1 }), { code: 72 });
  await assert.rejects(server.admin({ setParameter: 1, ttlMonitorSleepSecs: NaN }), { code: 2 });
  await assert.rejects(server.admin({ setParameter: 1, ttlMonitorEnabled: 'false' }), { code: 2 });
  await assert.rejects(server.admin({ setParameter: 1, maxSessions: 5 }), { code: 20 });
  await assert.rejects(get('colour'), { code: 72 });
  assert.partialDeepStrictEqual(await server.admin({ getParameter: '*' }), {
    ttlMonitorSleepSecs: 5,
    ttlMonitorEnabled: true,
  });
});
