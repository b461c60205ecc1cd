// Servers that seem to have another release of ICU; see tests/faults/other_collator.c.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT, Server } from './index.js';
import { buildPreload } from './preload.js';

const folder = mkdtempSync(join(tmpdir(), 'ebb-test-'));
process.on('exit', () => rmSync(folder, { recursive: true }));

/** The `wrapper` of such a server. */
export const OTHER_ICU = buildPreload(join(ROOT, 'tests/faults/other_collator.c'), join(folder, 'collator.so'));

/** Starts one on this directory, and sees it die by SIGKILL when its rekey has made that many keys. */
export async function killInRekey(dbpath, keys, options) {
  const server = Object.assign(new Server(), { dbpath });
  const launch = server.launch({ ...options, wrapper: [...OTHER_ICU, `KILL_AT_KEY=${keys}`] });
  await assert.rejects(launch, /ended before it listened[^]*rekeying/);
}
