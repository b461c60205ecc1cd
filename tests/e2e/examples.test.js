// The programs in examples/, which are also the tests of express-session, connect-mongo and libmongoc.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, test } from 'node:test';
import { ROOT, run, sharedServer, sleepUntil, waitFor } from './support/index.js';

const server = await sharedServer();

async function startLoginSite(t, idleSeconds) {
  const options = { cwd: ROOT, stdio: ['ignore', 'pipe', 'inherit'] };
  const site = spawn(process.execPath, ['examples/logins.js', server.uri, 0, idleSeconds], options);
  t.after(() => site.kill());
  const [url] = await once(createInterface(site.stdout), 'line');
  return async (method, path, cookie = '') => {
    const response = await fetch(url + path, { method, headers: { cookie } });
    const { user } = await response.json();
    return { status: response.status, user, cookie: response.headers.get('set-cookie')?.split(';')[0] };
  };
}

describe('examples', { concurrency: true }, () => {
  test('logins.js: a request extends a login; idleness or logging out ends it', async (t) => {
    const request = await startLoginSite(t, 4);
    const stored = server.db('examples').collection('logins');
    const deadlineOf = async (user) => (await stored.findOne({ session: new RegExp(user) })).expires;
    const [ada, bob, cyd] = await Promise.all(['ada', 'bob', 'cyd'].map((user) => request('POST', `/login/${user}`)));
    await request('POST', '/logout', cyd.cookie);
    assert.equal((await request('GET', '/me', cyd.cookie)).status, 401);

    const bobsDeadline = await deadlineOf('bob');
    while (Date.now() < bobsDeadline) {
      assert.equal((await request('GET', '/me', ada.cookie)).user, 'ada');
      await sleepUntil(Math.min(Date.now() + 500, bobsDeadline));
    }
    assert.equal(await stored.countDocuments(), 1);
    assert.equal((await request('GET', '/me', bob.cookie)).status, 401);
    assert.equal((await request('GET', '/me', ada.cookie)).user, 'ada');

    await sleepUntil(await deadlineOf('ada'));
    assert.equal((await request('GET', '/me', ada.cookie)).status, 401);
    await waitFor('the reaper', async () => (await stored.estimatedDocumentCount()) === 0);
  });

  test('one_time_codes.py: a code works once, and not late', async () => {
    assert.deepEqual((await run('/usr/bin/python3', ['examples/one_time_codes.py', server.uri])).split('\n'), [
      'a second code while the first lives: None',
      'a wrong code: False',
      'the right code: True',
      'the same code again: False',
      'a late code: False',
      'a new code after that: True',
      '',
    ]);
  });

  test('log_retention.c: a week of lines is kept, then a day', async (t) => {
    const folder = await mkdtemp(join(tmpdir(), 'ebb-example-'));
    t.after(() => rm(folder, { recursive: true }));
    const program = join(folder, 'log_retention');
    const flags = (await run('pkg-config', ['--cflags', '--libs', 'libmongoc-1.0'])).trim().split(/\s+/);
    await run('cc', ['-Wall', '-Werror', 'examples/log_retention.c', ...flags, '-o', program]);
    assert.deepEqual((await run(program, [server.uri])).split('\n'), [
      'Of ten days, a week is kept:',
      '{ "_id" : "info", "count" : 140 }',
      '{ "_id" : "error", "count" : 28 }',
      'After collMod, a day:',
      '{ "_id" : "info", "count" : 20 }',
      '{ "_id" : "error", "count" : 4 }',
      '',
    ]);
  });
});
