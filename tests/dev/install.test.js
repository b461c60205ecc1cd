// cmake --install and ./dev package. ./dev fresh installs the package for real.
import assert from 'node:assert/strict';
import { globSync } from 'node:fs';
import { copyFile, mkdtemp, readFile, readdir, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { ROOT, ids, run, scratchDirectory, startServer } from '../e2e/support/index.js';

const prefix = await mkdtemp(join(tmpdir(), 'ebb-test-'));
after(() => rm(prefix, { recursive: true }));
await run('cmake', ['--install', 'build', '--prefix', prefix]);
const installed = (pattern) => join(prefix, globSync(pattern, { cwd: prefix })[0]);
const libraries = join(installed('lib*/**/libebb.so'), '..');

test('the embedded example builds outside the tree and expires a document, and ebbd shares its directory', async (t) => {
  const folder = await scratchDirectory(t);
  const env = { PKG_CONFIG_PATH: join(libraries, 'pkgconfig'), LD_LIBRARY_PATH: libraries };
  await copyFile(installed('share/doc/ebb/examples/embedded.c'), join(folder, 'embedded.c'));
  await run('sh', ['-c', 'cd "$0" && cc -Wall -Werror embedded.c $(pkg-config --cflags --libs ebb) -o embedded', folder], env);

  const server = await startServer(t, { program: installed('bin/ebbd') });
  await server.admin({ createUser: 'root', pwd: 'secret', roles: ['root'] });
  const embedded = () => run(join(folder, 'embedded'), [server.dbpath], env);
  await assert.rejects(embedded(), { code: 1, stderr: /^error 98: .* in use/ });
  await server.stop();
  assert.match(await embedded(), /^logins now: \d\nlogins 2 seconds later: 1\n.* removed/);
  await server.launch({ parameters: { ttlMonitorEnabled: false } });
  assert.deepEqual(await ids(server.db('examples').collection('logins')), ['bob']);
  assert.equal((await server.admin({ usersInfo: 1 })).users.length, 1);

  await server.restart({ args: ['--replSet', 'tide'], client: { directConnection: true } });
  await server.admin({ replSetInitiate: {} });
  await server.stop();
  await assert.rejects(embedded(), { code: 1, stderr: /^error 93: .*replica set "tide"/ });
});

const symbols = (kind) => run('nm', ['--dynamic', kind, '--format=just-symbols', join(libraries, 'libebb.so')]);

test('the library asks the C library for nothing that would print, exit or catch a signal', async () => {
  const imported = await symbols('--undefined-only');
  assert.match(imported, /^malloc@/m);
  // RocksDB names the standard streams, for the line that it writes before it aborts.
  assert.doesNotMatch(imported, /^((__)?v?printf(_chk)?|puts|perror|exit|__assert_fail|signal|sigaction)@/m);
});

test('the library exports what its header declares, and nothing else', async () => {
  const exported = await symbols('--defined-only');
  const declared = (await readFile(installed('include/ebb.h'), 'utf8')).match(/(?<=^\w.*)\bebb_\w+(?=\()/gm);
  assert.deepEqual(exported.trim().split('\n').sort(), declared.sort());
});

test('each program and subcommand has a manual page with all that its --help says', async () => {
  const subcommands = (await run(installed('bin/ebb'), ['--help'])).match(/(?<=^ {2})[a-z]+/gm);
  for (const [program, ...words] of [['ebbd'], ['ebb'], ...subcommands.map((name) => ['ebb', name])]) {
    const roff = await readFile(installed(`share/man/man1/${[program, ...words].join('-')}.1`), 'utf8');
    const letters = (text) => text.replace(/[^a-z\d]/gi, '');
    const page = letters(roff.replace(/^\.[A-Z]+|\\f[BIRP]|\\\*?\(../gm, ''));
    for (const line of (await run(installed(`bin/${program}`), [...words, '--help'])).split('\n')) {
      assert.ok(page.includes(letters(line.replace(/^(Usage|Exit status):/, ''))), line);
    }
  }
});

const isDebian = await run('dpkg', ['--version']).then(Boolean, () => false);

test('the package has the programs, the library, and a service whose settings ebbd takes', { skip: !isDebian }, async (t) => {
  await run('./dev', ['package']);
  const [name, ...others] = (await readdir(join(ROOT, 'build'))).filter((file) => file.endsWith('.deb'));
  const [version] = (await run(installed('bin/ebbd'), ['--version'])).match(/[\d.]+/);
  assert.deepEqual([name, ...others], [`ebb_${version}_${(await run('dpkg', ['--print-architecture'])).trim()}.deb`]);

  const root = join(await scratchDirectory(t), 'root');
  await run('dpkg-deb', ['--raw-extract', join('build', name), root]);
  const text = (path) => readFile(join(root, path), 'utf8');
  for (const path of 'bin/ebb include/ebb.h lib/libebb.so lib/pkgconfig/ebb.pc share/man/man1/ebbd.1.gz'.split(' ')) {
    assert.ok((await stat(join(root, 'usr', path))).size > 0, path);
  }
  assert.doesNotMatch(/^Depends:.*/m.exec(await text('DEBIAN/control'))[0], /raft/, 'Debian 12 has too old a libraft');
  assert.match(await text('DEBIAN/conffiles'), /^\/etc\/ebb\/ebb.conf$/m);
  const [, program, flag, file] = /^ExecStart=(\S+) (\S+) (\S+)$/m.exec(await text('lib/systemd/system/ebb.service'));
  const settings = await run(join(root, program), [flag, join(root, file), '--outputConfig']);
  assert.match(settings, /dbPath: "\/var\/lib\/ebb".*bindIp: "127.0.0.1"/s);
});
