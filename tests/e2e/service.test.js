// The systemd unit's wait for the clock. Its own line runs here, with stand-ins as the only programs on the PATH.
import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT, run, scratchDirectory } from './support/index.js';

const unit = await readFile(join(ROOT, 'packaging/ebb.service'), 'utf8');
const [, prefixes, shell, script] = /^ExecStartPre=([-+]*)(\S+) -c '([^']*)'$/m.exec(unit);

// It takes only the options that Debian 12's has. The short form -P came later.
const timedatectl = (answer) => `#!/bin/sh
case "$*" in
  'show --property=NTP --value' | 'show -p NTP --value') ${answer} ;;
  *) echo "timedatectl: invalid option" >&2; exit 1 ;;
esac
`;

/** What the line gives to `timeout`, or nothing if it does not wait. Without `answer` there is no timedatectl. */
async function waitOf(t, answer) {
  const folder = await scratchDirectory(t);
  await writeFile(join(folder, 'timeout'), '#!/bin/sh\necho "$@"\n', { mode: 0o700 });
  if (answer) {
    await writeFile(join(folder, 'timedatectl'), timedatectl(answer), { mode: 0o700 });
  }
  return run(shell, ['-c', script.replaceAll('$$', () => '$')], { PATH: folder });
}

test('the service waits up to 30 seconds for the clock if a time service is on', async (t) => {
  assert.equal(await waitOf(t, 'echo yes'), '30 /lib/systemd/systemd-time-wait-sync\n');
});

test('it does not wait if none is on, or if that cannot be found out', async (t) => {
  for (const answer of ['echo no', 'exit 1', undefined]) {
    assert.equal(await waitOf(t, answer), '', answer);
  }
});

test('a wait that runs out does not stop the start, and the sandbox does not hide the clock from it', () => {
  assert.deepEqual([...prefixes].sort(), ['+', '-']);
});
