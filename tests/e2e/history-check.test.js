// The check that the kill and fault runs make of their transactions, on small histories with one anomaly each.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkHistory } from '../durability/history.js';

/** "a1 -0" is version 1 of account 0, written by "a", and account 1 as it began. "." passes over an account. */
function states(text) {
  const state = (word) => ({ writer: word[0], version: Number(word[1]), balance: 0 });
  return new Map(text.split(' ').flatMap((word, account) => (word === '.' ? [] : [[account, state(word)]])));
}

function reader(id, reads, more) {
  return { id, reads: states(reads), writes: new Map(), acknowledged: new Map(), isCommitted: true, ...more };
}

function writer(id, reads, more) {
  const next = ([account, { version }]) => [account, { writer: id, version: version + 1, balance: 0 }];
  return reader(id, reads, { transfer: id, writes: new Map([...states(reads)].map(next)), ...more });
}

const check = (attempts, after, receipts) =>
  checkHistory({ attempts, before: states('-0 -0'), after: states(after), receipts: new Set(receipts) });
const both = writer('a', '-0 -0');
const [left, right] = [writer('a', '-0 .'), writer('b', '. -0')];
const aborted = { ...both, isCommitted: false };

test('it passes snapshots that are prefixes, and an unfinished reader of a commit that a crash undid', () => {
  check([left, right, reader('r', '-0 -0'), reader('s', 'a1 -0'), reader('t', 'a1 b1')], 'a1 b1', 'ab');
  check([{ ...aborted, hasSentCommit: true }, reader('r', 'a1 a1', { isCommitted: false })], '-0 -0', '');
});

for (const [anomaly, message, ...history] of [
  ['a lost transaction', /was lost/, [both], '-0 -0', ''],
  ['a torn transaction', /torn/, [both], 'a1 -0', 'a'],
  ['half of an aborted transaction', /torn/, [aborted], 'a1 -0', ''],
  ['an aborted transaction that took effect', /reported as aborted/, [aborted], 'a1 a1', 'a'],
  ['a doubled transfer', /doubled/, [both, writer('b', 'a1 a1', { transfer: 'a' })], 'b2 b2', 'ab'],
  ['a lost update', /lost update/, [both, writer('b', '-0 -0')], 'b1 b1', 'ab'],
  ['a dirty read', /never committed/, [aborted, reader('r', 'a1 .', { isCommitted: false })], '-0 -0', ''],
  [
    'a stale snapshot',
    /missed a commit/,
    [both, reader('r', '-0 -0', { acknowledged: new Map([[0, 1]]) })],
    'a1 a1',
    'a',
  ],
  ['a snapshot of half a commit', /no prefix/, [both, reader('r', 'a1 -0')], 'a1 a1', 'a'],
  [
    'snapshots that disagree on the order',
    /no prefix/,
    [left, right, reader('r', 'a1 -0'), reader('s', '-0 b1')],
    'a1 b1',
    'ab',
  ],
]) {
  test(`it fails ${anomaly}`, () => assert.throws(() => check(...history), message));
}
