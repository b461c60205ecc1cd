// The fenced blocks of a page of the manual, and the directions in the comments just above each:
//
//   <!-- given: COMMAND -->      prepares for the block, out of the reader's sight
//   <!-- file: NAME -->          saves the block
//   <!-- run with: COMMAND -->   saves it and runs COMMAND FILE; otherwise js goes to mongosh, and sh to bash
//   <!-- not run: REASON -->
//
// A block of `text`, or of no language, is an illustration. A line of js may end in `// → VALUE`, and one of sh in
// `# → TEXT`, to state its result.
import assert from 'node:assert/strict';

const BLOCK = /^((?: *<!--.*-->\n)*)( *)```(\w*)\n([^]*?)^ *```$/gm;
const DIRECTION = /<!-- (given|file|run with|not run): (.+) -->/;

/**
 * @typedef {{line: number, language: string, text: string, given: string[], file?: string, 'run with'?: string,
 *   'not run'?: string}} Block
 * @param {string} page
 * @returns {Block[]} All but the illustrations.
 */
export function blocksOf(page) {
  const found = [...page.matchAll(BLOCK)];
  assert.equal(found.length * 2, page.match(/^ *```/gm)?.length ?? 0, 'a fence is not closed, or has more than a language');
  return found
    .map(({ index, 1: comments, 2: indent, 3: language, 4: text }) => {
      const line = page.slice(0, index + comments.length).split('\n').length;
      const block = { line, language, text: text.replace(new RegExp(`^${indent}`, 'gm'), ''), given: [] };
      for (const comment of comments.split('\n').slice(0, -1)) {
        const [, name, value] = DIRECTION.exec(comment) ?? assert.fail(`line ${line}: unknown direction ${comment}`);
        block[name] = name === 'given' ? [...block.given, value] : value;
      }
      return block;
    })
    .filter((block) => block.file || !['', 'text'].includes(block.language));
}
