import { execFileSync } from 'node:child_process';
import { EBBD } from './server.js';

/** The names in the server's command and operator tables: {commands: [...], stages: [...], ...}. */
export function capabilities() {
  return JSON.parse(execFileSync(EBBD, ['--capabilities']));
}
