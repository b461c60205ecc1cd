import { execFileSync } from 'node:child_process';

/** Compiles one C file as `library`, and returns the start of a command that runs a server with that preloaded. */
export function buildPreload(source, library) {
  execFileSync('cc', ['-D_GNU_SOURCE', '-shared', '-fPIC', '-O2', '-o', library, source]);
  return ['env', `LD_PRELOAD=${library}`, `ASAN_OPTIONS=${process.env.ASAN_OPTIONS ?? ''}:verify_asan_link_order=0`];
}
