// node follow.js PAGE: does what a page of the manual says, from top to bottom, with an empty server on port 27017.
// It works in the current directory, which stands in for the reader's machine, and leaves its servers running.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { EBBD, ROOT } from '../e2e/support/server.js';
import { blocksOf } from './blocks.js';

const HERE = process.cwd();
const SYSTEM_PATH = /(?<![\w.}/~-])\/(?:var|srv|mnt|backups?|etc\/ebb)\b/g;
const NEEDS_THE_REAL_MACHINE = /\b(sudo|systemctl|apt|apt-get|dpkg)\b/;
const PATH = [join(import.meta.dirname, 'bin'), dirname(process.execPath), dirname(EBBD), process.env.PATH].join(':');
const LIBRARY = { PKG_CONFIG_PATH: `${HERE}/.local/lib/pkgconfig`, LD_LIBRARY_PATH: `${HERE}/.local/lib` };
const ENVIRONMENT = { ...process.env, ...LIBRARY, PATH, EBBD, HOME: HERE, CHECKOUT: ROOT };

/** Keeps files inside this directory, and puts the machines db1 to db4 on ports from 27017 on. */
function localise(text) {
  return text
    .replace(SYSTEM_PATH, `${HERE}$&`)
    .replace(/\bdb1\b(?!\.)/g, '127.0.0.1')
    .replace(/\bdb([2-4])\b(?!\.)(:27017)?/g, (_, n) => `127.0.0.1:${27016 + Number(n)}`);
}

function save(name, text) {
  mkdirSync(dirname(name), { recursive: true });
  writeFileSync(name, text);
}

function shell(script, where) {
  assert.doesNotMatch(script, NEEDS_THE_REAL_MACHINE, `${where} must be marked "not run"`);
  const options = { env: ENVIRONMENT, encoding: 'utf8', input: '' };
  const inForeground = script.replace(/^(ebbd .*) &$/gm, '$1');
  const { status, stdout, stderr } = spawnSync('bash', ['-e', '-o', 'pipefail', '-c', inForeground], options);
  assert.equal(status, 0, `${where} failed:\n${script}\n${stdout}${stderr}`);
  return stdout + stderr;
}

function runShell({ line, text }) {
  const output = shell(text, `line ${line}`);
  for (const [, stated] of text.matchAll(/# → (.+)/g)) {
    assert.ok(output.includes(stated), `line ${line} did not print "${stated}":\n${output}`);
  }
}

/** As a script for mongosh, which checks the stated results. Blocks share a session, so they may repeat a name. */
function scriptOf({ line, text }) {
  const script = text
    .replace(/^use (\w+)$/gm, 'use("$1")')
    .replace(/^(const|let) /gm, 'var ')
    .replace(/^(.*\S.*?);? +\/\/ → (.+)$/gm, ';expectStated($1, $2);');
  assert.doesNotMatch(script, /\/\/ →/, `line ${line}: a stated result must follow its statement on one line`);
  return `;print("block at line ${line}");\n${script}`;
}

function runInMongosh(blocks, command = 'mongosh') {
  if (blocks.length > 0) {
    save('.snippet.js', blocks.map(scriptOf).join('\n'));
    shell(`${command} --quiet --file "$CHECKOUT/tests/manual/stated.mongosh.js" --file .snippet.js`, 'mongosh');
  }
}

function runBlock(block) {
  const { line, language, text, file, 'run with': command } = block;
  if (file) {
    save(localise(file), text);
  } else if (command?.startsWith('mongosh')) {
    runInMongosh([block], localise(command));
  } else if (command) {
    assert.doesNotMatch(text, /(\/\/|#) →/, `line ${line}: only mongosh and sh can have stated results checked`);
    save(`.snippet.${language}`, text);
    shell(`${localise(command)} .snippet.${language}`, `line ${line}`);
  } else {
    assert.equal(language, 'sh', `line ${line} needs a direction; see tests/manual/blocks.js`);
    runShell(block);
  }
}

function follow(blocks) {
  const session = [];
  for (const block of blocks.map((each) => ({ ...each, text: localise(each.text) }))) {
    const isForSession = block.language === 'js' && !block.file && !block['run with'];
    if (!isForSession || block.given.length > 0) {
      runInMongosh(session.splice(0));
    }
    block.given.forEach((command) => shell(localise(command), `what is given at line ${block.line}`));
    if (isForSession) {
      session.push(block);
    } else {
      runBlock(block);
    }
  }
  runInMongosh(session);
}

['var/lib', 'var/log/ebb', 'var/backups', 'srv', 'mnt', 'etc/ebb'].forEach((path) => mkdirSync(path, { recursive: true }));
['node_modules', 'examples'].forEach((name) => symlinkSync(join(ROOT, name), name));
shell('ebbd --dbpath .data', 'the first server');
follow(blocksOf(readFileSync(process.argv[2], 'utf8')).filter((block) => !block['not run']));
