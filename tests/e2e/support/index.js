// What end-to-end tests share: servers tied to a test's lifetime, waiting, and running other programs.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { ROOT, Server } from './server.js';

export { EBBD, EBB_TOOL, ROOT, Server } from './server.js';

/** A server for the test `t` alone: for restarts, server parameters and server-wide counters. */
export async function startServer(t, options) {
  const server = await Server.start(options);
  t.after(() => server.close());
  return server;
}

/** A server for all the tests of a file. Call it at the top level; `freshDb()` gives each test an empty database. */
export async function sharedServer(options) {
  const server = await Server.start(options);
  after(() => server.close());
  let databases = 0;
  return Object.assign(server, { freshDb: () => server.db(`test${++databases}`) });
}

/** An empty directory that lasts as long as the test `t`. */
export async function scratchDirectory(t) {
  const path = await mkdtemp(join(tmpdir(), 'ebb-test-'));
  t.after(() => rm(path, { recursive: true, force: true }));
  return path;
}

/** Polls until `probe` gives a truthy value, and returns it. The limit only ends a hang: it measures nothing. */
export async function waitFor(what, probe, { limitMs = 60_000, everyMs = 20 } = {}) {
  const limit = Date.now() + limitMs;
  for (;;) {
    const value = await probe();
    if (value) {
      return value;
    }
    assert.ok(Date.now() < limit, `gave up waiting for ${what}`);
    await sleep(everyMs);
  }
}

/**
 * For a scenario that must keep ahead of the clock or of the server's own work, on a machine of any speed.
 * `attempt(scale)` gives a falsy value if it was overtaken, and then runs again with a larger scale.
 */
export async function inTime(attempt) {
  for (const scale of [1, 2, 5, 20]) {
    const value = await attempt(scale);
    if (value) {
      return value;
    }
  }
  assert.fail('the scenario was overtaken at every scale');
}

/**
 * Runs `steps(deadline, lifetimeS)`, which hold only while some document lives, and returns their result once the
 * deadline has passed. If the deadline comes first, their outcome means nothing and they run again with a later one.
 */
export async function beforeDeadline(steps) {
  const { deadline, outcome } = await inTime(async (lifetimeS) => {
    const attempt = { deadline: secondsFromNow(lifetimeS) };
    attempt.outcome = steps(attempt.deadline, lifetimeS);
    await Promise.allSettled([attempt.outcome]);
    return Date.now() < attempt.deadline && attempt;
  });
  await sleepUntil(deadline);
  return outcome;
}

/** Returns once the wall clock, which the server shares, has reached `time`. A timer alone may fire early. */
export async function sleepUntil(time) {
  while (Date.now() < time) {
    await sleep(time - Date.now());
  }
}

export function secondsFromNow(seconds) {
  return new Date(Date.now() + seconds * 1000);
}

/** The `_id`s that match, in order. */
export function ids(collection, filter = {}) {
  return collection
    .find(filter, { sort: { _id: 1 } })
    .map((document) => document._id)
    .toArray();
}

/** Runs a program to its end and returns what it printed. A failure carries `code`, `stdout` and `stderr`. */
export async function run(program, args, env = {}) {
  const options = { cwd: ROOT, env: { ...process.env, ...env }, timeout: 180_000, maxBuffer: 1 << 26 };
  return (await promisify(execFile)(program, args, options)).stdout;
}
