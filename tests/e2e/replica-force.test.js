// rs.reconfig() with force: going on without a majority, and what becomes of the members that return.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ids, waitFor } from './support/index.js';
import { startProxy } from './support/proxy.js';
import { address, hello, newSet } from './support/replica-set.js';
import { Wire } from './support/wire.js';

const carts = (holder) => holder.db('shop').collection('carts');
const own = async (server) => (await server.admin({ replSetGetStatus: 1 })).members.find(({ self }) => self);

function forcing(hosts) {
  const members = hosts.map((host, _id) => ({ _id, host }));
  return { replSetReconfig: { _id: 'tide', version: 1, members }, force: true };
}

const force = (server, hosts) => server.admin(forcing(hosts));

test('a survivor goes on without the majority', async (t) => {
  const set = newSet(t);
  await set.initiate(4, { roles: [{}, {}, { priority: 0 }, { priority: 0, votes: 0 }] });
  await set.awaitHealth();
  const [lost, alsoLost, survivor, laggard] = set.members;
  const hosts = [survivor, laggard, lost].map(address);
  await carts(set.client).insertOne({ _id: 1 }, { writeConcern: { w: 4 } });
  const early = await Wire.open(t, survivor.port, survivor.host);
  assert.equal((await early.command({ ...forcing(hosts), $db: 'admin' })).code, 10107);
  await laggard.stop();
  await carts(set.client).insertOne({ _id: 2 }, { writeConcern: { w: 3 } });
  await survivor.kill();
  await carts(set.client).insertOne({ _id: 'lost' });
  await Promise.all([lost.kill(), alsoLost.kill()]);
  await Promise.all([set.revive(survivor), set.revive(laggard)]);

  await t.test('if no member within reach has more', async () => {
    await assert.rejects(force(laggard, hosts), { code: 103, message: new RegExp(`${hosts[0]} has writes`) });
    await assert.rejects(force(survivor, hosts.slice(1)), { code: 74 });
    await force(survivor, hosts);
    assert.ok((await survivor.admin({ replSetGetConfig: 1 })).config.version > 10_000);
  });

  await t.test('the driver follows, and the other survivor catches up from the log', async () => {
    await waitFor('its vote', async () => (await own(laggard))?.votes);
    await carts(set.client).insertOne({ _id: 3 });
    assert.deepEqual(await ids(carts(set.client)), [1, 2, 3]);
    await waitFor('the write', async () => `${await ids(carts(laggard))}` === '1,2,3');
    assert.doesNotMatch(laggard.log, /copying the data/);
  });

  await t.test('the old majority returns with a write that the set lacks, and serves nothing', async () => {
    await Promise.all([set.revive(lost), set.revive(alsoLost)]);
    for (const member of [lost, alsoLost]) {
      await waitFor('it to learn', async () => (await own(member)).stateStr === 'REMOVED');
      assert.match((await own(member)).infoMessage, /may have writes that the set lost/);
      assert.equal((await hello(member)).setName, undefined);
      const wire = await Wire.open(t, member.port, member.host); // After this code, a driver would look elsewhere.
      assert.equal((await wire.command({ find: 'carts', $readPreference: { mode: 'nearest' }, $db: 'shop' })).code, 13436);
      assert.equal((await wire.command({ ...forcing([address(member)]), $db: 'admin' })).code, 13436);
    }
    const { members } = await survivor.admin({ replSetGetStatus: 1 });
    assert.match(members[2].lastHeartbeatMessage, /empty its data directory/);
    await carts(set.client).insertOne({ _id: 4 });
  });

  await t.test('it remembers that by itself, and the set outlasts a restart', async () => {
    await Promise.all(set.members.map((member) => member.kill()));
    await set.revive(lost);
    assert.equal((await own(lost)).stateStr, 'REMOVED');
    await lost.stop();
    await Promise.all([set.revive(survivor), set.revive(laggard), set.revive(lost, { empty: true })]);
    await set.members.splice(1, 1)[0].close();
    await set.assertAlike('shop');
    assert.deepEqual(await ids(carts(lost)), [1, 2, 3, 4]);
  });
});

test('force keeps a write that the survivor did not know to be committed, and can change its address', async (t) => {
  const set = newSet(t);
  await set.initiate(2);
  await set.awaitHealth();
  const [primary, survivor] = set.members;
  await carts(primary).insertOne({ _id: 'acknowledged' });
  await primary.kill();
  await force(survivor, [address(survivor)]);
  await waitFor('it to be primary', async () => (await hello(survivor)).isWritablePrimary);
  assert.deepEqual(await ids(carts(survivor)), ['acknowledged']);

  const { electionId, setVersion } = await hello(survivor);
  await force(survivor, [address(survivor)]);
  const after = await hello(survivor);
  assert.ok(after.electionId.equals(electionId) && after.setVersion > setVersion, 'a primary needs no new election');

  const moved = await startProxy(t, survivor);
  await force(survivor, [moved]);
  await waitFor('it to be primary', async () => (await hello(survivor)).primary === moved);
  await survivor.db('shop').command({ insert: 'carts', documents: [{ _id: 'next' }] });
  assert.deepEqual(await ids(carts(survivor)), ['acknowledged', 'next']);
});
