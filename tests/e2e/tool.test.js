// `ebb report` and `ebb top`.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { PASSWORD, makeAuthority, startGuarded } from './support/access.js';
import { EBB_TOOL, run, sharedServer, startServer, waitFor } from './support/index.js';
import { HOSTILE, SECRET, loadSample, mend, paste, resume } from './support/monitoring.js';
import { ReplicaSet, privateHost } from './support/replica-set.js';
import { openTerminal } from './support/terminal.js';

const ebb = (...args) => run(EBB_TOOL, args);
const failureOf = (promise) =>
  promise.then(
    () => assert.fail('it succeeded'),
    (error) => error,
  );
const UNSAFE = /[^\P{Cc}\n]|\p{Cf}/u;

const server = await sharedServer();
await loadSample(server.db('shop'), 'carts');
await loadSample(server.db('shop'), '日本語', { keepSeconds: 86_400 });
await loadSample(server.db('odd'), HOSTILE);

test('report gives a row and a histogram for each index', async () => {
  const text = await ebb('report', server.uri);
  assert.match(text, /^3 TTL indexes at \d{4}-/);
  assert.match(
    text,
    /^shop\.carts +at_1 +1m +0 +7 +\dh( \d+m)? +\d+m( \d+s)? +0 +5 +8 +8 +2 never expire, paused$/m,
  );
  const [title, ...bars] = text
    .split('\n\n')
    .find((part) => part.startsWith('shop.carts at_1'))
    .split('\n');
  assert.deepEqual(
    [title, ...bars.map((bar) => bar.trim().split(/ {2,}/))],
    [
      'shop.carts at_1',
      ['expired, still stored', '7', '█'.repeat(40)],
      ['within a minute', '0'],
      ['a minute to an hour', '5', `${'█'.repeat(28)}▋`],
      ['an hour to a day', '3', `${'█'.repeat(17)}▏`],
      ['a day to a week', '0'],
    ],
  );
  assert.match(
    await ebb('report', `${server.uri}/odd`, '--steps', '3'),
    /0s to 1h +5 .*\n +1h to 2h +\d.*\n +2h to 3h +\d.*\n$/,
  );
});

test('report narrows to a database or a collection, and gives JSON', async () => {
  const names = async (...args) => JSON.parse(await ebb('report', ...args, '--json')).indexes.map(({ ns }) => ns);
  assert.deepEqual(await names(`${server.uri}/admin`), [`odd.${HOSTILE}`, 'shop.carts', 'shop.日本語']);
  assert.deepEqual(await names(`${server.uri}/shop`), ['shop.carts', 'shop.日本語']);
  assert.deepEqual(await names(`${server.host}:${server.port}`, '--db=shop', '--collection', 'carts'), ['shop.carts']);
  assert.match(await ebb('report', server.uri, '--db', 'empty'), /^0 TTL indexes/);
});

test('names stay text, and wide ones keep the columns straight', async () => {
  for (const args of [['report'], ['report', '--json'], ['top', '--count', '1']]) {
    const text = await ebb(...args, server.uri);
    assert.doesNotMatch(text, UNSAFE);
    assert.ok(text.includes('\\u001b[2J\\u009b\\u202e日本'));
  }
  const { stderr } = await failureOf(ebb('report', `${server.uri}/shop`, '--collection', HOSTILE));
  assert.doesNotMatch(stderr, UNSAFE);
  const lines = (await ebb('report', `${server.uri}/shop`)).replace('日本語', 'xxyyzz').split('\n');
  assert.deepEqual(
    lines.slice(2, 5).map((line) => line.search(/INDEX|at_1/)),
    [13, 13, 13],
  );
});

test('a dry run changes nothing, and its advice can be pasted', async () => {
  const events = server.db('logs').collection('ev"ents');
  await events.insertMany([
    { at: new Date(0) },
    { at: new Date() },
    { _id: 'a', at: '2001-02-03' },
    { _id: 'b', at: 1e9 },
    {},
  ]);
  const args = ['report', `${server.uri}/logs`, '--collection', 'ev"ents', '--expireAfterSeconds', '3600'];
  const text = await ebb(...args, '--key', 'at');
  assert.match(text, /^1 would expire now \(34 B\)/m);
  assert.match(text, /never: string +1 /);
  assert.match(text, /Sample _ids: "a"/);
  assert.equal(await events.countDocuments(), 5);

  for (const line of text.match(/db\.getSiblingDB.*/g)) {
    assert.equal((await paste(server, line)).modifiedCount, 1);
  }
  const after = JSON.parse(
    await ebb(...args, '--key', '{"at": -1}', '--filter', '{"at": {"$exists": true}}', '--json'),
  );
  assert.deepEqual([after.wouldExpireNow, after.neverExpire], [3, {}]);

  await events.insertMany([0, 1].map((ms) => ({ at: '2001-02-03', seen: new Date(ms) })));
  const partial = await ebb(...args, '--key', 'at', '--filter', '{"seen": {"$gt": {"$date": {"$numberLong": "0"}}}}');
  assert.match(partial, /Sample _ids: ObjectId\("[0-9a-f]{24}"\)\n/);
  assert.equal((await paste(server, partial.match(/db\.getSiblingDB.*/)[0])).modifiedCount, 1);
});

test('report and top give the command that mends what will never expire', async () => {
  for (const args of [['report'], ['top', '--count=1']]) {
    await loadSample(server.db("mend'"), HOSTILE);
    const view = () => ebb(...args, server.uri, "--db=mend'");
    const [, command] = /: 2 documents will never expire\. .*\n(.*)/.exec(await view());
    await mend(server, command);
    assert.doesNotMatch(await view(), /never/);
    await server.db("mend'").dropDatabase();
  }
});

test("top plots the server's history, from before it was started", async () => {
  await loadSample(server.db('past'), 'carts');
  const history = async () => (await server.db('past').command({ expiryReport: 1, history: true })).history;
  await waitFor('a sample', async () => (await history())[2].backlog.includes(7), { everyMs: 200 });
  assert.deepEqual((await history()).map(({ stepSeconds }) => stepSeconds), [5, 30, 720]);
  await resume(server.db('past'), 'carts');
  const text = await ebb('top', `${server.uri}/past`, '--count=1', '--pastMinutes=1440');
  assert.match(text, /^ +-1d +now\nRemoved.*\nBacklog +\d +·+ ?▇.*\nDisk +[1-9]/m);
  await server.db('past').dropDatabase();
});

test('a mistake in the command line exits with 2, a failure with 1, and neither shows a password', async () => {
  const at = `${server.host}:${server.port}`;
  for (const [code, message, ...args] of [
    [2, /no command "tops"/, 'tops'],
    [2, /must come first/, `mongodb://me:${SECRET}@${at}`],
    [2, /unknown option "--password"/, 'report', at, `--password=${SECRET}`],
    [2, /one connection string/, 'report', at, `mongodb://me:${SECRET}@${at}`],
    [2, /%XX/, 'report', `mongodb://me:${SECRET}%@${at}`],
    [2, /%XX/, 'report', `mongodb://me:${SECRET}@x@${at}`],
    [2, /%XX/, 'report', `mongodb://127.0.0.1:${server.port}/${SECRET}@${at}`],
    [2, /EBB_PASSWORD/, 'report', `mongodb://me@${at}`],
    [2, /--interval must be a whole number/, 'top', at, '--interval', '0'],
    [2, /--db needs a value/, 'top', at, '--db'],
    [2, /needs --db/, 'report', at, '--collection', 'carts'],
    [2, /a dry run needs/, 'report', `${at}/shop`, '--key', 'at'],
    [2, /a dry run needs/, 'report', `${at}/shop`, '--collection=carts', '--index=at_1', '--key=at'],
    [2, /--key is not a JSON/, 'report', `${at}/shop`, '--collection=carts', '--key={at', '--expireAfterSeconds=1'],
    [1, /cannot log in/, 'top', `mongodb://me:${SECRET}@${at}`],
    [1, /shop\.nothing/, 'report', `${at}/shop`, '--collection', 'nothing'],
  ]) {
    const failure = await failureOf(ebb(...args));
    assert.deepEqual([failure.code, failure.stdout], [code, ''], args.join(' '));
    assert.match(failure.stderr, message);
    assert.ok(!failure.stderr.includes(SECRET), failure.stderr);
  }
  assert.match(await ebb('top', '--help'), /--interval SECONDS/);
  assert.match(await ebb('--version'), /^ebb \d/);
});

test('both log in over TLS, with a password from the string, the environment or the terminal', async (t) => {
  const authority = await makeAuthority(t);
  const args = ['--tlsMode', 'requireTLS', '--tlsCertificateKeyFile', await authority.issue('server')];
  const guarded = await startGuarded(t, { args, client: { tls: true, tlsCAFile: authority.file } });
  await loadSample(guarded.root.db('shop'), 'carts');
  const { name } = await guarded.userWith('clusterMonitor@admin');
  const uri = (user, file = authority.file) =>
    `mongodb://${user}@127.0.0.1:${guarded.server.port}/?tls=true&tlsCAFile=${file}`;
  assert.match(await ebb('report', uri(`${name}:${encodeURIComponent(PASSWORD)}`)), /shop\.carts/);
  assert.match(await run(EBB_TOOL, ['top', uri(name), '--count=1'], { EBB_PASSWORD: PASSWORD }), /shop\.carts/);
  await assert.rejects(ebb('report', uri(`${name}:x`, (await makeAuthority(t)).file)), {
    code: 1,
    stderr: /certificate/,
  });

  const terminal = await openTerminal(t, 200, 20);
  await terminal.type(`${EBB_TOOL} report '${uri(name)}' --db none`);
  await terminal.see(/Password:/);
  await terminal.type(PASSWORD);
  assert.ok(!(await terminal.see(/0 TTL indexes/)).includes(PASSWORD));
  await terminal.type(`exec ${EBB_TOOL} top '${uri(`${name}:${encodeURIComponent(PASSWORD)}`)}'`);
  await terminal.see(/q quit/);
  assert.doesNotMatch(await readFile(`/proc/${await terminal.fact('pane_pid')}/cmdline`, 'utf8'), /horse/);
});

test("on a set they go to the primary, or where the string's read preference says", async (t) => {
  const set = new ReplicaSet();
  t.after(() => set.close());
  await set.initiate(2);
  await set.awaitHealth();
  assert.match(await ebb('top', set.uri, '--count=1'), /primary of tide/);
  assert.match(await ebb('top', `${set.uri}&readPreference=secondary`, '--count=1'), /secondary of tide/);
  assert.match(await ebb('report', (await set.secondaries())[0].uri), /^0 TTL indexes/);
});

test('piped, top prints plain views one below the other', async () => {
  const text = await ebb('top', `${server.uri}/shop`, '--count', '2');
  assert.deepEqual(
    text.match(/^Removed +\S+/gm).map((line) => line.split(/ +/)[1]),
    ['-', '0/s'],
  );
  assert.equal(text.match(/^Backlog +14 .* 14 held on purpose$/gm).length, 2);
  assert.match(await run('sh', ['-c', `"$0" top ${server.uri} | head -1`, EBB_TOOL]), / up /);
});

test('on a terminal, top follows keys, resizes and a restart, and leaves the terminal as it was', async (t) => {
  const own = await startServer(t, { host: privateHost() });
  await loadSample(own.db('shop'), 'carts');
  const indexes = Array.from({ length: 30 }, (_, i) => ({
    key: { [`f${i}`]: 1 },
    name: `n${i}`,
    expireAfterSeconds: 9,
  }));
  await own.db('many').collection(HOSTILE).createIndexes(indexes);
  const terminal = await openTerminal(t, 160, 20);
  const start = () =>
    terminal.type(`a=$(stty -g); ${EBB_TOOL} top ${own.uri}; echo "status $? $(stty -g | grep -cx "$a")"`);
  await start();
  assert.match(await terminal.see(/\(1-7 of 31\)/), /NEXT.*\nshop\.carts .*\n.*\\u000a.*… +n0 /);
  await terminal.press('NPage', 'Down');
  await terminal.see(/\(9-15 of 31\)/);
  await terminal.press('p');
  await terminal.see(/-1[hd] +now/);
  await terminal.resize(60, 50);
  assert.doesNotMatch(await terminal.see(/\(1-31 of 31\)/), /NEXT/);

  await terminal.resize(100, 20);
  await own.stop();
  await terminal.see(/No answer/);
  await assert.rejects(ebb('report', own.uri), { code: 1, stderr: new RegExp(`cannot reach ${own.host}`) });
  await own.launch({ port: own.port });
  await resume(own.db('shop'), 'carts');
  assert.doesNotMatch(await terminal.see(/ 7 since the start/), /No answer/);
  await terminal.press('q');
  await terminal.see(/status 0 1/);
  assert.deepEqual([await terminal.fact('alternate_on'), await terminal.fact('cursor_flag')], ['0', '1']);

  await terminal.type('clear');
  await start();
  await terminal.see(/q quit/);
  await terminal.press('C-c');
  await terminal.see(/^(\$|status)/m);
  assert.deepEqual([await terminal.fact('alternate_on'), await terminal.fact('cursor_flag')], ['0', '1']);
});
