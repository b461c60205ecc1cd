// ./dev compare: the same random operations to Ebb and to the mongod that $MONGOD names.
import { parseArgs } from 'node:util';
import { Server } from '../e2e/support/server.js';
import { againstMongod, compare, compareOperands } from './compare.js';
import { SUBJECTS } from './generate/index.js';
import { compareHistory } from './history.js';
import { show } from './notation.js';

const LANES = 4;
const USAGE = `Usage: ./dev compare [--seed N] [--operations N] [--differences N] [--only SUBJECT] [--operands]
                     [--history]

  --seed N          Chooses the operations (default 1).
  --operations N    How many to send (default 100000).
  --differences N   Stop after this many differences (default 20).
  --only SUBJECT    One of ${Object.keys(SUBJECTS).join(', ')}. By default they take turns.
  --operands        In place of random operations: each operator with null, mistyped and failing operands.
  --history         In place of them: one long history of a collection whose documents expire, until a difference.

Each distinct difference is printed as a row for tests/differential/regressions.jsonl, then Ebb's answer.
With no arguments, the tests of MongoDB's tools follow.`;

function readArguments() {
  const numeric = (value) => ({ type: 'string', default: value });
  const options = {
    seed: numeric('1'),
    operations: numeric('100000'),
    differences: numeric('20'),
    only: { type: 'string' },
    operands: { type: 'boolean' },
    history: { type: 'boolean' },
    help: { type: 'boolean' },
  };
  try {
    const { help, only, operands, history, ...numbers } = parseArgs({ options }).values;
    if (help) {
      console.log(USAGE);
      process.exit(0);
    }
    const bad = Object.keys(numbers).find((name) => !/^\d+$/.test(numbers[name]));
    if (bad) {
      throw new Error(`--${bad} takes a whole number`);
    }
    if (only !== undefined && !Object.hasOwn(SUBJECTS, only)) {
      throw new Error(`there is no subject "${only}"`);
    }
    return {
      only,
      seed: Number(numbers.seed),
      operations: Number(numbers.operations),
      differencesMax: Number(numbers.differences),
      operands,
      history,
    };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}

function summary({ operations, fruitful, differences }) {
  const share = Math.round((100 * fruitful) / operations);
  return `${operations} operations, ${share}% with a non-empty result, ${differences} differences`;
}

const onDifference = ({ row, actual }) => console.log(`${show(row)}\n    Ebb: ${show(actual)}\n`);

/** Like the next, it tells whether all is well. */
async function runRandom(ebb, mongod, settings) {
  const judges = Array.from({ length: LANES }, (_, lane) => againstMongod(ebb, mongod, lane));
  const totals = await compare(judges, {
    ...settings,
    onDifference,
    onProgress: (sofar) => console.error(`... ${summary(sofar)}`),
  });
  console.log(`Seed ${settings.seed}: ${summary(totals)}`);
  if (settings.only) {
    return totals.differences === 0;
  }
  console.log(`${totals.rows - totals.unproven.length} of ${totals.rows} operators took part in a non-empty result`);
  totals.unproven.forEach((row) => console.log(`    not ${row}`));
  return totals.differences === 0 && totals.unproven.length === 0;
}

async function runOperands(ebb, mongod, settings) {
  const { operations, differences } = await compareOperands(ebb, mongod, { ...settings, onDifference });
  console.log(`Operands: ${operations} operations, ${differences} differences`);
  return differences === 0;
}

async function runHistory(ebb, mongod, { seed, operations }) {
  await compareHistory(ebb, mongod, { seed, steps: operations });
  console.log(`History of seed ${seed}: ${operations} steps, no difference`);
  return true;
}

const settings = readArguments();
const [ebb, mongod] = await Promise.all([Server.start(), Server.start({ program: process.env.MONGOD ?? 'mongod' })]);
try {
  const run = settings.history ? runHistory : settings.operands ? runOperands : runRandom;
  const agree = await run(ebb, mongod, settings);
  process.exitCode = agree ? 0 : 1;
} catch (error) {
  console.error(error); // A server that has crashed makes close() throw, which would hide the command that did it.
  process.exitCode = 1;
} finally {
  await Promise.all([ebb.close(), mongod.close()]);
}
