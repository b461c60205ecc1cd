import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from './server.js';

/** Compiles C files of the project, and returns the start of a command that runs a server with them preloaded. */
export function buildPreload(...sources) {
  const folder = mkdtempSync(join(tmpdir(), 'ebb-preload-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  const library = join(folder, 'preload.so');
  execFileSync('cc', ['-D_GNU_SOURCE', '-shared', '-fPIC', '-O2', '-o', library, ...sources], { cwd: ROOT });
  return ['env', `LD_PRELOAD=${library}`, `ASAN_OPTIONS=${process.env.ASAN_OPTIONS ?? ''}:verify_asan_link_order=0`];
}
