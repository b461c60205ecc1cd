// Checks a recorded history of transactions for snapshot isolation.
//
// A writer first reads each account that it writes, and stores the next version under its own id. So a state that was
// read names its writer, and the versions give the order of an account's writers.
import assert from 'node:assert/strict';

/**
 * @typedef {{version: number, balance: number, writer: string}} State
 * @typedef {object} Attempt One try at a transaction, or a read outside any.
 * @property {string} id
 * @property {number} [transfer] The same in every try at one transfer. Such a try also inserts a receipt with its id.
 * @property {Map<number, State>} reads By account, like the next two.
 * @property {Map<number, State>} writes
 * @property {Map<number, number>} acknowledged The versions that had been acknowledged when it began.
 * @property {boolean} [hasSentCommit]
 * @property {boolean} [isCommitted] As the server answered in the end.
 */

const LOST = 'an acknowledged write was lost';

function checkReceipts(attempts, receipts) {
  const done = new Set();
  for (const { id, transfer, isCommitted } of attempts.filter((attempt) => attempt.transfer !== undefined)) {
    assert.ok(receipts.has(id) || !isCommitted, `${LOST}: transaction ${id} has no receipt`);
    if (receipts.has(id)) {
      assert.ok(isCommitted, `transaction ${id} was reported as aborted but took effect, so its retry doubles it`);
      assert.ok(!done.has(transfer), `transfer ${transfer} was doubled`);
      done.add(transfer);
    }
  }
}

/** For each account, the committed writer of each version. */
function orderWriters(attempts, before, after) {
  const writers = new Map([...before.keys()].map((account) => [account, new Map()]));
  for (const attempt of attempts.filter(({ isCommitted }) => isCommitted)) {
    for (const [account, { version }] of attempt.writes) {
      const rival = writers.get(account).get(version);
      assert.ok(
        !rival,
        `lost update: ${rival?.id} and ${attempt.id} both wrote version ${version} of account ${account}`,
      );
      writers.get(account).set(version, attempt);
    }
  }
  for (const [account, first] of before) {
    const version = first.version + writers.get(account).size;
    const last = writers.get(account).get(version)?.writes.get(account) ?? first;
    const problem = after.get(account)?.version >= version ? 'a transaction is torn' : `${LOST}, or torn`;
    assert.deepEqual(after.get(account), last, `${problem}: account ${account} is not as ${last.writer} left it`);
  }
  return writers;
}

/** A crash may undo a commit that was visible but not yet durable. A reader of it must then fail to commit. */
function sawUndoneCommit(reader, byId) {
  const writers = [...reader.reads.values()].map(({ writer }) => byId.get(writer));
  return !reader.isCommitted && writers.some((writer) => writer?.hasSentCommit && !writer.isCommitted);
}

function checkReads(reader, before, writers) {
  for (const [account, state] of reader.reads) {
    const written = writers.get(account).get(state.version)?.writes.get(account) ?? before.get(account);
    assert.deepEqual(state, written, `${reader.id} saw a write of ${state.writer} that was never committed`);
    const isStale = reader.isCommitted && state.version < reader.acknowledged.get(account);
    assert.ok(!isStale, `${reader.id} missed a commit to account ${account} that was acknowledged before it began`);
  }
}

/**
 * Each snapshot comes after the commits that it saw, and before those that it missed and its own. Every snapshot is a
 * prefix of one order of the commits exactly if these constraints have no cycle.
 */
function checkPrefixes(readers, writers) {
  const events = new Map();
  const event = (name) => events.get(name) ?? events.set(name, { name, earlier: 0, later: [] }).get(name);
  const order = (first, second) => {
    event(first).later.push(event(second));
    event(second).earlier++;
  };
  for (const { id, reads } of readers) {
    order(`snapshot of ${id}`, `commit of ${id}`);
    for (const [account, { version, writer }] of reads) {
      order(`commit of ${writer}`, `snapshot of ${id}`);
      const missed = writers.get(account).get(version + 1);
      if (missed) {
        order(`snapshot of ${id}`, `commit of ${missed.id}`);
      }
    }
  }
  const placed = [...events.values()].filter(({ earlier }) => earlier === 0);
  for (const { later } of placed) {
    placed.push(...later.filter((next) => --next.earlier === 0));
  }
  const stuck = [...events.values()].filter(({ earlier }) => earlier > 0).map(({ name }) => name);
  assert.ok(
    stuck.length === 0,
    `a snapshot is no prefix of the commits; no order has the ${stuck.slice(0, 6).join(', ')}`,
  );
}

/**
 * Throws at the first anomaly. No attempt may be open.
 * @param {{attempts: Attempt[], before: Map<number, State>, after: Map<number, State>, receipts: Set<string>}} history
 *   `before` and `after` are the accounts as stored around the attempts, and `receipts` those that are stored after.
 */
export function checkHistory({ attempts, before, after, receipts }) {
  checkReceipts(attempts, receipts);
  const writers = orderWriters(attempts, before, after);
  const byId = new Map(attempts.map((attempt) => [attempt.id, attempt]));
  const readers = attempts.filter((attempt) => !sawUndoneCommit(attempt, byId));
  readers.forEach((reader) => checkReads(reader, before, writers));
  checkPrefixes(readers, writers);
}
