// ./dev test loads this into each test file, to keep in the folder $EBB_TEST_LOGS what a failure needs:
//   FILE.journal  each test's start and all that its servers print; it is removed when the file has passed
//   failures      each failure as it happens, with the end of that journal
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterEach, beforeEach } from 'node:test';
import { inspect } from 'node:util';

const TAIL_LINES = 100;
const LINE_CHARS = 500;

const file = basename(process.argv[1]);
const journal = join(process.env.EBB_TEST_LOGS, `${file}.journal`);
process.env.EBB_TEST_JOURNAL = journal; // For server.js, also in the programs that a test runs.
writeFileSync(journal, '');

beforeEach((t) => appendFileSync(journal, `▶ ${t.fullName}\n`));

afterEach((t) => {
  if (t.error) {
    const lines = readFileSync(journal, 'utf8').split('\n').slice(-TAIL_LINES);
    const tail = lines.map((line) => line.slice(0, LINE_CHARS)).join('\n');
    const report = `\n✖ ${file}: ${t.fullName}\n${inspect(t.error.cause ?? t.error)}\nThe servers' logs:\n${tail}`;
    appendFileSync(join(process.env.EBB_TEST_LOGS, 'failures'), report);
  }
});

process.on('exit', (code) => code === 0 && rmSync(journal));
