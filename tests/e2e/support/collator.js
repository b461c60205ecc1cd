// Servers that seem to have another release of ICU; see tests/faults/other_collator.c.
import assert from 'node:assert/strict';
import { Server } from './index.js';
import { buildPreload } from './preload.js';

/** The `wrapper` of such a server. */
export const OTHER_ICU = buildPreload('tests/faults/other_collator.c');

/** Starts one on this directory, and sees it die by SIGKILL when its rekey has made that many keys. */
export async function killInRekey(dbpath, keys, options) {
  const server = Object.assign(new Server(), { dbpath });
  const launch = server.launch({ ...options, wrapper: [...OTHER_ICU, `KILL_AT_KEY=${keys}`] });
  await assert.rejects(launch, /ended before it listened[^]*rekeying/);
}
