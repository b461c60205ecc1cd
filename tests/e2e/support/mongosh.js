// Runs the real mongosh, in an empty home so that it reads no user's settings and talks to nobody but the server.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFile, mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { ROOT } from './server.js';

const MONGOSH = join(ROOT, 'node_modules/.bin/mongosh');
const OFFLINE = join(import.meta.dirname, 'mongosh-offline.json');

/** Returns what mongosh printed, or with `show` lets it print to the terminal. `input` is typed at its prompt. */
export async function mongosh(args, { input = '', show = false } = {}) {
  const home = await mkdtemp(join(tmpdir(), 'ebb-mongosh-'));
  try {
    await mkdir(join(home, '.mongodb/mongosh'), { recursive: true });
    await copyFile(OFFLINE, join(home, '.mongodb/mongosh/config'));
    const child = spawn(process.execPath, [MONGOSH, ...args], {
      cwd: ROOT,
      env: { ...process.env, HOME: home },
      stdio: ['pipe', show ? 'inherit' : 'pipe', 'inherit'],
    });
    child.stdin.end(input);
    const [output, [code]] = await Promise.all([show ? '' : text(child.stdout), once(child, 'close')]);
    if (code !== 0) {
      throw new Error(`mongosh ended with ${code}\n${output}`);
    }
    return output;
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}
