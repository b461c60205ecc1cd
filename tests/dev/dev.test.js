// ./dev as a new user meets it. It builds, so these tests run once, with the optimised server.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT, run, waitFor } from '../e2e/support/index.js';
import { mongosh } from '../e2e/support/mongosh.js';

/** A checkout that shares this one's build but not its ./data. */
async function secondCheckout(t) {
  const folder = await mkdtemp(join(tmpdir(), 'ebb-test-'));
  t.after(() => rm(folder, { recursive: true }));
  await Promise.all(['dev', 'scripts', 'build'].map((name) => symlink(join(ROOT, name), join(folder, name))));
  return folder;
}

test('./dev run serves mongosh on 127.0.0.1 from ./data, until Ctrl-C', async (t) => {
  const folder = await secondCheckout(t);
  const dev = spawn(join(folder, 'dev'), ['run', '--port', '0'], { stdio: ['ignore', 'pipe', 'inherit'] });
  const ended = once(dev, 'close');
  t.after(() => dev.kill('SIGKILL'));
  let output = '';
  dev.stdout.setEncoding('utf8').on('data', (text) => (output += text));
  const [address] = await waitFor('ebbd to listen', () => output.match(/(?<=listening on )127\.0\.0\.1:\d+/));

  const script = 'db.c.insertOne({ n: 7 }); db.c.findOne().n';
  assert.equal(await mongosh([`mongodb://${address}`, '--quiet', '--eval', script]), '7\n');
  dev.kill('SIGINT');
  assert.deepEqual(await ended, [0, null]);
  assert.ok((await readdir(join(folder, 'data'))).includes('ebb.format'));
});

test('./dev demo shows the walk-through', async () => {
  const output = await run('./dev', ['demo']);
  assert.match(output, / s {2}ada, bob, dee .*\n.* s {2}bob, dee /);
  assert.match(output, /expireAfterSeconds_old: Long\('5'\)/);
  assert.match(output, /brings nobody back: bob, dee\n$/);
});

test('./dev names a command that it does not have, and lists those it has', async () => {
  await assert.rejects(run('./dev', ['fly']), { code: 2, stderr: /no command "fly".*Usage.*demo/s });
});
