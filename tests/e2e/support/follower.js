// A running `ebb backup --follow`, and restoring from what it writes.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EBB_TOOL, run, sleepUntil, startServer, waitFor } from './index.js';

// The directories outlast each test, since its servers may write to them until its very end.
const scratch = mkdtempSync(join(tmpdir(), 'ebb-test-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
let directories = 0;

/** The name of one that does not exist yet. */
export const newDirectory = () => join(scratch, `${++directories}`);

export class Follower {
  /** All that it has printed. */
  output = '';
  #child;
  #ended;

  /** Returns once it has a base, and follows. It does not outlive the test `t`. */
  static async start(t, uri, directory, ...args) {
    const follower = new Follower();
    const child = (follower.#child = spawn(EBB_TOOL, ['backup', '--follow', uri, directory, ...args]));
    follower.#ended = once(child, 'close');
    t.after(() => child.kill('SIGKILL'));
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => (follower.output += text));
    }
    await follower.awaitOutput(/^Following/m);
    return follower;
  }

  awaitOutput(pattern) {
    return waitFor(`the follower to print ${pattern}`, () => {
      assert.equal(this.#child.exitCode, null, this.output);
      return pattern.exec(this.output);
    });
  }

  async stop() {
    this.#child.kill('SIGINT');
    assert.deepEqual(await this.#ended, [0, null], this.output);
  }

  async kill() {
    this.#child.kill('SIGKILL');
    await this.#ended;
  }
}

/** A millisecond that lies after all that has been acknowledged, and before all that is sent once this returns. */
export async function quietMoment() {
  const moment = new Date();
  await sleepUntil(moment.getTime() + 1);
  return moment;
}

export const listing = (directory) => run(EBB_TOOL, ['restore', '--list', directory]);

/** Waits until the directory can restore all that has been acknowledged so far. */
export async function awaitStored(directory) {
  const now = Date.now();
  await waitFor(
    'the follower to catch up',
    async () => {
      const spans = (await listing(directory).catch(({ stdout }) => stdout)).matchAll(/ to (\S+Z)$/gm);
      return [...spans].some(([, end]) => Date.parse(end) > now);
    },
    { everyMs: 200 },
  );
}

/** `until` is a Date, its text, or nothing for the end. */
export async function restore(directory, until, { args = [], env } = {}) {
  const target = newDirectory();
  const moment = until ? ['--until', until.toISOString?.() ?? until] : [];
  return { target, output: await run(EBB_TOOL, ['restore', ...moment, ...args, directory, target], env) };
}

/** The server gets `output`, which is the restore's, and `files` to search for secrets: its own `dbpath` is unused. */
export async function startRestored(t, directory, until, options) {
  const { target, output } = await restore(directory, until, options);
  return Object.assign(await startServer(t, { args: ['--dbpath', target] }), { output, files: { dbpath: target } });
}
