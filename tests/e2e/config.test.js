// ebbd under a configuration file and a service manager: --config, --fork, the pid file, and the log's rotation.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readFile, readdir, readlink, rename, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { EBBD, run, scratchDirectory, startServer, waitFor } from './support/index.js';
import { Wire } from './support/wire.js';

const CLEAN = `storage:
  dbPath: /srv/ebb
  wiredTiger:
    engineConfig:
      cacheSizeGB: 0.5
net:
  port: 27018
  bindIp: 127.0.0.1,::1
security:
  authorization: enabled
setParameter:
  ttlMonitorSleepSecs: 60
  ttlMonitorEnabled: false
`;
const CLEAN_AS_FLAGS = `--dbpath /srv/ebb --wiredTigerCacheSizeGB 0.5 --port 27018 --bind_ip 127.0.0.1,::1 --auth
  --setParameter ttlMonitorSleepSecs=60 --setParameter ttlMonitorEnabled=false`.split(/\s+/);

async function fileWith(t, contents) {
  const path = join(await scratchDirectory(t), 'ebb.conf');
  await writeFile(path, contents);
  return path;
}

async function settingsOf(t, contents, ...flags) {
  return run(EBBD, ['--outputConfig', '-f', await fileWith(t, contents), ...flags]);
}

test('a file says what flags say, however it was typed or saved', async (t) => {
  const expected = await run(EBBD, ['--outputConfig', ...CLEAN_AS_FLAGS]);
  assert.match(expected, /cacheSizeGB: 0.5\n.*port: 27018\n.*"enabled".*ttlMonitorSleepSecs: "60"/s);
  for (const [how, contents] of Object.entries({
    clean: CLEAN,
    'as printed': expected,
    CRLF: CLEAN.replaceAll('\n', '\r\n'),
    'a byte-order mark': `\ufeff${CLEAN}`,
    'UTF-16': Buffer.from(`\ufeff${CLEAN}`, 'utf16le'),
    'no-break spaces': CLEAN.replaceAll(' ', '\u00a0').replace('storage:', 'storage:\u202f'),
    comments: `# Caf\u00e9\n---\n${CLEAN.replaceAll('\n', ' # note\n\n')}replication:\n#  replSetName: a\n`,
    quotes: CLEAN.replace(/: (.+)/g, ': "$1"'),
    'a list': CLEAN.replace('127.0.0.1,::1', '[127.0.0.1, "::1"]'),
    'dotted names': CLEAN.replace('security:\n  ', 'security.'),
    'another word for false': CLEAN.replace('false', 'No'),
    'two documents': CLEAN.replace('net:', '---\nnet:'),
  })) {
    assert.equal(await settingsOf(t, contents), expected, how);
  }
  assert.equal(await settingsOf(t, '# nothing\n'), await run(EBBD, ['--outputConfig']));
});

test('flags win over the file, wherever they stand and in whichever words', async (t) => {
  const path = await fileWith(t, CLEAN);
  const flags = ['--port', '5', '--config', path, '--bind_ip_all', '--noauth', '--setParameter=ttlMonitorSleepSecs=1'];
  assert.match(
    await run(EBBD, ['--outputConfig', ...flags]),
    /"\/srv\/ebb".*port: 5\n {2}bindIp: "\*".*"disabled".*ttlMonitorSleepSecs: "1"\n {2}ttlMonitorEnabled: "false"/s,
  );
  assert.match(await settingsOf(t, 'net.bindIpAll: true', '--bind_ip', '::1'), /bindIp: "::1"/);
  assert.match(await settingsOf(t, 'security.authorization: disabled', '--auth'), /"enabled"/);
  const logOf = async (...args) => /^systemLog:\n( .*\n)+/m.exec(await settingsOf(t, ...args))[0];
  assert.equal(await logOf('systemLog: {destination: file, path: a}', '--syslog'), 'systemLog:\n  destination: "syslog"\n');
  assert.match(await logOf('systemLog.destination: syslog', '--logpath', 'b'), /"file"\n {2}path: "b"/);
});

test('a bad file is refused, with its line and the cause', async (t) => {
  for (const [contents, stderr] of [
    [
      'sharding:\n  clusterRole: shardsvr\nsecurity.authorisation: enabled\nsetParameter.colour: 1',
      /not have sharding.clusterRole \(line 2\), security.authorisation \(line 3\), setParameter.colour \(line 4\)/,
    ],
    ['"\\e[2J": 1', /not have \\u001b\[2J \(line 1\)/],
    ['storage.engine: inMemory', /not have storage.engine/],
    ['net:\n  port: 70000', /:2: net.port must be a whole number from 0 to 65535/],
    ['net:\n  port: 1\n  port: 2', /:3: net.port is given twice/],
    ['net:\n\tport: 1', /:2: this is not YAML/],
    ['storage:\n  dbPath:', /:2: storage.dbPath needs a value/],
    ['storage.dbPath: "/a\\0b"', /storage.dbPath must be one value/],
    ['security.authorization: true', /must be enabled or disabled/],
    ['systemLog.quiet: 2', /must be true or false/],
    ['systemLog.destination: printer', /is "file" or "syslog"/],
    ['systemLog.destination: file', /needs systemLog.path/],
    ['setParameter.ttlMonitorSleepSecs: -1', /:1: .*ttlMonitorSleepSecs.* from 0/],
    ['dbpath=/srv/ebb\nport=1\n', /must be YAML/],
    ['a: &a\n  b: *a', /nested too deep/],
    [Buffer.from('# caf\xe9\nnet.port: 1', 'latin1'), /not UTF-8/],
    [Array.from({ length: 1001 }, (_, n) => `a${n}: 1\n`).join(''), /more than 1000 settings/],
    [`${'a'.repeat(201)}: 1`, /not the name of a setting/],
    ['#'.repeat(65537), /more than 65536 bytes/],
  ]) {
    await assert.rejects(settingsOf(t, contents), { code: 2, stderr });
  }
  await assert.rejects(run(EBBD, ['-f', '/nonexistent']), { code: 2, stderr: /"\/nonexistent".*No such file/ });
});

test('what only tunes mongod is named in a warning, and the rest takes effect', async (t) => {
  const contents = `
    storage: {journal: {enabled: true}, engine: wiredTiger}
    processManagement: {timeZoneInfo: /usr/share/zoneinfo}
    operationProfiling: {slowOpThresholdMs: 250}
    setParameter: {ttlMonitorSleepSecs: "7"}`;
  const server = await startServer(t, { args: ['--config', await fileWith(t, contents)] });
  assert.match(server.log, /"W".*journal.enabled \(line 2\), storage.engine \(line 2\), .*timeZoneInfo \(line 3\)/);
  assert.equal((await server.admin({ getParameter: 1, ttlMonitorSleepSecs: 1 })).ttlMonitorSleepSecs, 7);
  assert.equal((await server.admin({ profile: -1 })).slowms, 250);
  assert.equal((await server.admin({ getCmdLineOpts: 1 })).parsed.operationProfiling.slowOpThresholdMs, 250);
});

/** Starts an ebbd in the background, with its log in `logs`. */
async function fork(t, ...flags) {
  let pid;
  t.after(() => pid && process.kill(pid, 'SIGKILL'));
  const folder = await scratchDirectory(t);
  const logs = join(folder, 'logs');
  await mkdir(logs);
  const place = ['--fork', '--port=0', '--dbpath', join(folder, 'data'), '--logpath', join(logs, 'log')];
  const output = await run(EBBD, [...place, '--pidfilepath', join(folder, 'pid'), ...flags]);
  pid = Number(await readFile(join(folder, 'pid'), 'utf8'));
  assert.equal(output, `ebbd is ready, as process ${pid}\n`);
  const logged = (pattern, path = join(logs, 'log')) =>
    waitFor(`${pattern} in ${path}`, async () => pattern.exec(await readFile(path, 'utf8').catch(() => '')));
  const stop = async () => {
    process.kill(pid);
    await waitFor('the pid file to go', async () => !(await readdir(folder)).includes('pid'));
    pid = undefined;
  };
  return { pid, place, logs, logged, stop };
}

test('--fork returns once the server answers, or with the status of its failure', async (t) => {
  const { place, logged, stop } = await fork(t);
  const [, port] = await logged(/listening on \S+:(\d+)/);
  assert.deepEqual(await (await Wire.open(t, Number(port))).command({ ping: 1 }), { ok: 1 });
  await assert.rejects(run(EBBD, [...place, '--logappend']), { code: 100, stderr: /in use/ });
  await assert.rejects(run(EBBD, ['--version', '--fork']), { code: 2, stderr: /needs --logpath/ });
  await stop();
});

test('a server that starts with its standard streams closed gives their numbers to nothing else', async (t) => {
  const folder = await scratchDirectory(t);
  const place = ['--port=0', '--dbpath', join(folder, 'data'), '--logpath', join(folder, 'log')];
  const child = spawn('sh', ['-c', 'exec "$@" <&- >&- 2>&-', 'sh', EBBD, ...place]);
  t.after(() => child.kill('SIGKILL'));
  await waitFor('the start', async () => /listening on/.test(await readFile(join(folder, 'log'), 'utf8').catch(() => '')));
  for (const stream of [0, 1, 2]) {
    assert.equal(await readlink(`/proc/${child.pid}/fd/${stream}`), '/dev/null');
  }
  child.kill();
  assert.deepEqual(await once(child, 'exit'), [0, null]);
});

test('a signal reopens the log, and if that fails the old file goes on', async (t) => {
  const { pid, logs, logged, stop } = await fork(t);
  for (const signal of ['SIGUSR1', 'SIGHUP']) {
    await logged(/listening on|reopened/);
    await rename(join(logs, 'log'), join(logs, signal));
    process.kill(pid, signal);
    await logged(/^\{.*"reopened the log"\}\n$/);
  }
  await rename(logs, `${logs}.old`);
  process.kill(pid, 'SIGUSR1');
  await logged(/the log goes on here: .*No such file/, `${logs}.old/log`);
  await stop();
});

test('--logRotate rename sets the old file aside itself', async (t) => {
  const { pid, logs, logged, stop } = await fork(t, '--logRotate', 'rename');
  process.kill(pid, 'SIGUSR1');
  await logged(/^\{.*"reopened the log"\}\n$/);
  const [aside] = (await readdir(logs)).filter((name) => name !== 'log');
  await logged(/listening on/, join(logs, aside));
  await stop();
});

test('the logRotate command does as the signal does, and tells of a failure', async (t) => {
  const { logs, logged, stop } = await fork(t);
  const wire = await Wire.open(t, Number((await logged(/listening on \S+:(\d+)/))[1]));
  const rotate = (logRotate) => wire.command({ logRotate, $db: 'admin' });
  await rename(join(logs, 'log'), join(logs, 'old'));
  assert.equal((await rotate(1)).ok, 1);
  assert.match(await readFile(join(logs, 'log'), 'utf8'), /reopened the log/);
  assert.equal((await rotate('audit')).code, 4);
  await rename(logs, `${logs}.old`);
  assert.match((await rotate('server')).errmsg, /No such file/);
  await stop();
});

test('under systemd, a file that says fork and syslog leaves the server in the foreground, logging there', async (t) => {
  const folder = await scratchDirectory(t);
  const devices = join(folder, 'dev');
  await mkdir(devices);
  let logged = '';
  const syslog = createServer((socket) => socket.on('data', (bytes) => (logged += bytes))).listen(join(devices, 'log'));
  t.after(() => syslog.close());
  const file = await fileWith(t, 'processManagement.fork: true\nsystemLog.destination: syslog\n');
  const withOwnDevices = `cd "$0" && for name in null urandom; do touch $name && mount --bind /dev/$name $name; done &&
    mount --rbind . /dev && exec "$@"`;
  const ebbd = [EBBD, '-f', file, '--port=0', '--dbpath', join(folder, 'data')];
  const env = { ...process.env, NOTIFY_SOCKET: join(folder, 'notify'), SYSTEMD_EXEC_PID: undefined };
  const child = spawn('unshare', ['--map-root-user', '--mount', 'sh', '-c', withOwnDevices, devices, ...ebbd], { env });
  t.after(() => child.kill('SIGKILL'));

  const [, pid] = await waitFor('the start in syslog', () => /<14>[^\0]* ebbd\[(\d+)\]: \{[^\0]*"listening on/.exec(logged));
  assert.equal(Number(pid), child.pid);
  child.kill();
  assert.deepEqual(await once(child, 'exit'), [0, null]);
});

test('a terminal gets plain lines, with controls escaped', async (t) => {
  const file = join(await scratchDirectory(t), 'a\u001b[2J"');
  await writeFile(file, '');
  const env = { ...process.env, EBBD, FILE: file, SHELL: '/bin/sh' };
  const line = '"$EBBD" --port 0 --dbpath "$FILE" 2>/dev/null';
  const { stdout } = await promisify(execFile)('script', ['-qc', line, '/dev/null'], { env });
  assert.match(stdout, /^\S+Z {2}CONTROL {2}ebbd .* starting .*a\\u001b\[2J""\r\n\S+ {2}CONTROL {2}error: /);
});
