// The README and docs/: their snippets run and give what they state, and their links lead somewhere.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { test } from 'node:test';
import { EBBD, ROOT, run, scratchDirectory } from '../e2e/support/index.js';
import { PRIVATE_NETWORK, namespaceObstacle } from '../faults/machines.js';
import { blocksOf } from '../manual/blocks.js';

const PAGES = globSync(['README.md', 'docs/*.md', 'examples/*.md'], { cwd: ROOT }).sort();
const SHARE_NOT_RUN_MAX = 0.25;
const read = (page) => readFileSync(resolve(ROOT, page), 'utf8');
const isolation = namespaceObstacle() ? [] : [...PRIVATE_NETWORK, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];

/** With no network of its own, a page must not reach a server that somebody is using. */
async function portsAreTaken() {
  try {
    for (const port of isolation.length === 0 ? [27017, 27018, 27019, 27020] : []) {
      const probe = createServer().listen(port, '127.0.0.1');
      await once(probe, 'listening');
      await once(probe.close(), 'close');
    }
    return false;
  } catch (error) {
    return `there are no network namespaces here, and ${error.message}`;
  }
}

async function follow(page) {
  const folder = await mkdtemp(join(tmpdir(), 'ebb-manual-'));
  try {
    const follower = [process.execPath, join(ROOT, 'tests/manual/follow.js'), resolve(ROOT, page)];
    await run('env', ['--chdir', folder, ...isolation, ...follower]);
  } finally {
    for (const name of globSync('.*.pid', { cwd: folder })) {
      await run('sh', ['-c', 'kill -KILL "$(cat "$0")" || true', join(folder, name)]);
    }
    await rm(folder, { recursive: true, maxRetries: 5 });
  }
}

const skip = await portsAreTaken();

for (const page of PAGES.filter((name) => blocksOf(read(name)).some((block) => !block['not run']))) {
  test(`the snippets of ${page} do what it says`, { skip }, () => follow(page));
}

test('a snippet that fails, or gives another result than it states, is caught', { skip }, async (t) => {
  const page = join(await scratchDirectory(t), 'page.md');
  for (const [block, stderr] of [
    ['sh\nfalse | true', /line 1 failed/],
    ['sh\necho one # → two', /did not print "two"/],
    ['js\ndb.c.insertOne({})\ndb.c.find() // → []', /the page states \[\], but the result is \[\{/],
  ]) {
    await writeFile(page, `\`\`\`${block}\n\`\`\`\n`);
    await assert.rejects(follow(page), { stderr });
  }
});

test('few snippets are excused from running', () => {
  const blocks = PAGES.flatMap((page) => blocksOf(read(page)));
  const excused = blocks.filter((block) => block['not run']).length;
  assert.ok(excused <= blocks.length * SHARE_NOT_RUN_MAX, `${excused} of ${blocks.length}`);
});

test('every link leads to a file and a heading, and the README leads to every page', () => {
  const anchor = (heading) => heading.toLowerCase().replace(/[^\w -]/g, '').replaceAll(' ', '-');
  for (const page of PAGES) {
    for (const [link, file, heading] of read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)) {
      const target = file ? join(dirname(page), file) : page;
      assert.ok(existsSync(join(ROOT, target)), `${page}: ${link}`);
      assert.ok(!heading || read(target).match(/(?<=^#+ ).+/gm).map(anchor).includes(heading), `${page}: ${link}`);
    }
  }
  assert.deepEqual(PAGES.filter((page) => page !== 'README.md' && !read('README.md').includes(`](${page})`)), []);
});

test('the page of settings has every flag, with a name that a file can give it', async (t) => {
  const rows = [...read('docs/configuration.md').matchAll(/^\| `(--\w+)[^|]*\| (?:`([\w.]+)[^|]*)?\|/gm)];
  const flags = (await run(EBBD, ['--help'])).match(/(?<=^ {2})--\w+/gm);
  assert.deepEqual(rows.map(([, flag]) => flag).sort(), flags.sort());
  const file = join(await scratchDirectory(t), 'ebb.conf');
  for (const [, , setting] of rows.filter((row) => row[2])) {
    await writeFile(file, `${setting}:`);
    await assert.rejects(run(EBBD, ['-f', file, '--version']), { stderr: /needs a value/ }, setting);
  }
});
