// What the long runs share as commands: whole-number options, and an end that leaves no server behind.
import assert from 'node:assert/strict';
import { parseArgs } from 'node:util';

/** `defaults` with the `--name N` of the command line. Anything else prints the usage and ends the process. */
export function readNumbers(defaults, usage) {
  const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: 'string' }]));
  const numbers = { ...defaults };
  try {
    for (const [name, text] of Object.entries(parseArgs({ options }).values)) {
      assert.match(text, /^\d{1,9}$/, `--${name} cannot be "${text}"`);
      numbers[name] = Number(text);
    }
  } catch (error) {
    console.error(`${error.message}\n${usage}`);
    process.exit(2);
  }
  process.on('SIGINT', () => process.exit(130));
  process.on('SIGTERM', () => process.exit(143));
  return numbers;
}
