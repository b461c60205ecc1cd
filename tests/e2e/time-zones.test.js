// Time zones follow the system's tz database, whatever its release.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { run, sharedServer } from './support/index.js';

const server = await sharedServer();

function inZones(documents, value) {
  const stages = [{ $documents: documents }, { $project: { value } }];
  return server.db().aggregate(stages).map((row) => row.value).toArray();
}

const localTimes = (documents) =>
  inZones(documents, { $dateToString: { date: '$at', timezone: '$zone', format: '%Y-%m-%dT%H:%M:%S' } });

test('every zone agrees with zdump on both sides of each change, this year and next', async () => {
  const source = await readFile('/usr/share/zoneinfo/tzdata.zi', 'utf8');
  const zones = [...source.matchAll(/^(?:Z|L \S+) (\S+)/gm)].map((match) => match[1]);
  const year = new Date().getUTCFullYear();
  const listing = await run('zdump', ['-i', '-c', `${year},${year + 2}`, ...zones]);
  const cases = [];
  for (const block of listing.trim().split('\n\n')) {
    const [heading, ...periods] = block.split('\n');
    const zone = heading.slice('TZ="'.length, -1);
    let before;
    for (const period of periods) {
      const [date, time, offset] = period.split('\t');
      const offsetMs = Number(`${offset[0]}60000`) * (offset.slice(1, 3) * 60 + Number(offset.slice(3)));
      const clock = time + ':00:00'.slice(time.length - 2);
      const start = date === '-' ? Date.UTC(year, 0, 1) : Date.parse(`${date}T${clock}Z`) - offsetMs;
      cases.push({ zone, at: new Date(start), offsetMs });
      if (before !== undefined) {
        cases.push({ zone, at: new Date(start - 1), offsetMs: before });
      }
      before = offsetMs;
    }
  }
  assert.ok(zones.length > 300 && cases.length > zones.length);
  const times = await localTimes(cases);
  cases.forEach(({ zone, at, offsetMs }, i) =>
    assert.equal(times[i], new Date(at.getTime() + offsetMs).toISOString().slice(0, 19), zone),
  );
});

test('changes since 2022 are known, and so is the far past', async () => {
  const at = new Date('2024-07-01T12:00:00Z');
  const cases = ['America/Mexico_City', 'Africa/Cairo', 'Asia/Almaty'].map((zone) => ({ zone, at }));
  assert.deepEqual(await localTimes([...cases, { zone: 'America/New_York', at: new Date('1700-01-01Z') }]), [
    '2024-07-01T06:00:00',
    '2024-07-01T15:00:00',
    '2024-07-01T17:00:00',
    '1699-12-31T19:03:58',
  ]);
});

test('a name is that of a zone, in its own case, and of no other file', async () => {
  const files = ['/usr/share/zoneinfo/UTC', '../zoneinfo/UTC', 'Etc/../UTC', 'Etc//UTC', 'right/UTC', 'localtime'];
  for (const zone of [...files, 'posixrules', 'Etc', 'Etc/', 'GMT\0', 'Fixed/UTC+01:00:00', 'europe/paris', 'BST']) {
    await assert.rejects(localTimes([{ zone, at: new Date() }]), { code: 40485 }, zone);
  }
});
