// The metrics and the alert rules, as Prometheus's own tool judges them.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT, run, scratchDirectory, sharedServer } from '../e2e/support/index.js';
import { HOSTILE, WITH_HTTP, ask, loadSample } from '../e2e/support/monitoring.js';

const RULES = join(ROOT, 'packaging/ebb.rules.yml');
const clockTime = (hoursAhead) => new Date(Date.now() + hoursAhead * 3600_000).toISOString().slice(11, 16);

const server = await sharedServer(WITH_HTTP);
await loadSample(server.db(), 'paused');
await loadSample(server.db(), 'kept', { keepSeconds: 86_400 });
await loadSample(server.db(), 'nightly', { hours: { from: clockTime(3), to: clockTime(4) } });
await loadSample(server.db('other'), HOSTILE);
await server.db('other').command({
  collMod: HOSTILE,
  expiryRules: [
    { name: HOSTILE.slice(-20), rollUp: 'at_1', into: 'sums', group: { _id: null } },
    { name: 'budget', evict: 'at_1', maxDocuments: 100 },
  ],
});
const { body: metrics } = await ask(server, '/metrics');
const names = [...metrics.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);

test('promtool accepts the metrics', () => {
  assert.equal(metrics.match(/^ebb_ttl_backlog_documents\{/gm).length, 4);
  assert.equal(execFileSync('promtool', ['check', 'metrics'], { input: metrics, encoding: 'utf8' }), '');
});

test('promtool accepts the rules, and each alert fires when it should', async () => {
  assert.match(await run('promtool', ['check', 'rules', '--lint-fatal', RULES]), /SUCCESS/);
  assert.match(await run('promtool', ['test', 'rules', 'tests/monitoring/rules.test.yml']), /SUCCESS/);
});

test('the rules name only metrics that exist, and the manual lists every metric', async () => {
  const used = (await readFile(RULES, 'utf8')).match(/ebb_\w+/g);
  assert.deepEqual(
    used.filter((name) => !new RegExp(`^${name}[ {]`, 'm').test(metrics)),
    [],
  );
  const manual = await readFile(join(ROOT, 'docs/monitoring.md'), 'utf8');
  assert.deepEqual(
    names.filter((name) => !manual.includes(`\`${name}\``)),
    [],
  );
});

test("a real server's held-back documents raise no alert, and its strings do", async (t) => {
  const samples = [...metrics.matchAll(/^(ebb_\w+(?:\{db="test".*\})?) (\S+)$/gm)];
  const series = samples.map(([, name, value]) => ({ series: name, values: `${value}x40` }));
  const expected = [{ labels: '{alertname="EbbDocumentsWillNeverExpire"}', value: 3 }];
  const checks = [{ expr: 'count by (alertname) (ALERTS)', eval_time: '40m', exp_samples: expected }];
  const file = join(await scratchDirectory(t), 'test.yml');
  await writeFile(
    file,
    JSON.stringify({
      rule_files: [RULES],
      tests: [{ interval: '1m', input_series: series, promql_expr_test: checks }],
    }),
  );
  assert.match(await run('promtool', ['test', 'rules', file]), /SUCCESS/);
});
