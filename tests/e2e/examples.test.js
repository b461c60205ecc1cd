// The programs in examples/, which are also the tests of express-session, connect-mongo and libmongoc.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { storedCount } from './support/backlog.js';
import { inTime, ROOT, run, sharedServer, sleepUntil, waitFor } from './support/index.js';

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
    const stored = server.db('examples').collection('logins');
    await inTime(async (scale) => {
      const idleMs = 2000 * scale;
      await stored.deleteMany({});
      const request = await startLoginSite(t, idleMs / 1000);
      const whoIs = async ({ cookie }) => (await request('GET', '/me', cookie)).user;
      const started = Date.now();
      const [ada, bob, cyd] = await Promise.all(['ada', 'bob', 'cyd'].map((user) => request('POST', `/login/${user}`)));
      const loggedIn = Date.now();
      await request('POST', '/logout', cyd.cookie);

      await sleepUntil(started + idleMs / 2);
      const halfway = [await whoIs(ada), await whoIs(cyd)];
      const halfwayWasLate = Date.now() >= started + idleMs;
      await sleepUntil(loggedIn + idleMs);
      const later = [await stored.countDocuments(), await whoIs(ada), await whoIs(bob)];
      if (halfwayWasLate || Date.now() >= started + 1.5 * idleMs) {
        return false;
      }
      assert.deepEqual({ halfway, later }, { halfway: ['ada', undefined], later: [1, 'ada', undefined] });

      await sleepUntil(Date.now() + idleMs);
      assert.equal((await request('GET', '/me', ada.cookie)).status, 401);
      return true;
    });
    await waitFor('the reaper', async () => (await storedCount(stored)) === 0);
  });

  test('archiver.js: each cart that expires is archived once, also if that is while it is down', async (t) => {
    const db = server.db('examples');
    const archived = async () => (await db.collection('abandoned_carts').find().toArray()).map(({ cart }) => cart);
    const carts = ['tea', 'jam'].map((item) => ({ _id: item, items: [item], touched: new Date(0) }));
    async function start() {
      const options = { cwd: ROOT, stdio: ['ignore', 'pipe', 'inherit'] };
      const archiver = spawn(process.execPath, ['examples/archiver.js', server.uri], options);
      t.after(() => archiver.kill());
      await once(createInterface(archiver.stdout), 'line');
      return archiver;
    }
    const first = await start();
    await db.collection('carts').insertMany([{ _id: 'paid' }, carts[0]]);
    await db.collection('carts').deleteOne({ _id: 'paid' });
    await waitFor('the first cart', async () => (await archived()).length > 0);
    first.kill('SIGKILL');
    await once(first, 'close');
    await db.collection('carts').insertOne(carts[1]);
    await waitFor('the reaper', async () => (await storedCount(db.collection('carts'))) === 0);
    await start();
    await waitFor('the second cart', async () => (await archived()).length > 1);
    assert.deepEqual(await archived(), carts);
  });

  test('metrics.js: readings of this week are kept, and older ones are rolled up by the hour', async () => {
    assert.deepEqual((await run(process.execPath, ['examples/metrics.js', server.uri])).trim().split('\n'), [
      'This week, smoothed: 1 1.5 4 4.5 3.5 6',
      'An earlier hour: 3 readings, mean 3, peak 6',
      'An earlier hour: 3 readings, mean 5, peak 8',
    ]);
  });

  test('one_time_codes.py: a code works once, and not late', async (t) => {
    const expected = [
      'a second code while the first lives: None',
      'a wrong code: False',
      'the right code: True',
      'the same code again: False',
      'a late code: False',
      'a new code after that: True',
    ];
    // The program does not say whether its first code ran out in its hands, so any other story earns a longer lifetime.
    await inTime(async (lifetimeS) => {
      const output = await run('/usr/bin/python3', ['examples/one_time_codes.py', server.uri, lifetimeS]);
      return isDeepStrictEqual(output.trim().split('\n'), expected) || t.diagnostic(output);
    });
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
