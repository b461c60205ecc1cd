// Reads everything that a data directory's files hold, from the formats alone and with none of the server's code.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join, relative } from 'node:path';

const TABLE_MAGIC = 0x88e241b785f4cff7n;
const FOOTER_SIZE = 53;
const TRAILER_SIZE = 5;
const LZ4 = 4;
const LOG_BLOCK_SIZE = 32768;
const LOG_HEADER_SIZE = 7;

class Reader {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  get isDone() {
    return this.at >= this.bytes.length;
  }

  take(size) {
    assert.ok(this.at + size <= this.bytes.length, 'read past the end');
    return this.bytes.subarray(this.at, (this.at += size));
  }

  varint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const [byte] = this.take(1);
      value += (byte & 127) * scale;
      if (byte < 128) {
        return value;
      }
    }
  }

  handle() {
    return { offset: this.varint(), size: this.varint() };
  }

  /** A length of LZ4, which goes on in further bytes if its four bits are all set. */
  length(bits) {
    let total = bits;
    for (let more = bits === 15; more; more = this.bytes[this.at - 1] === 255) {
      total += this.take(1)[0];
    }
    return total;
  }
}

function inflate(compressed) {
  const input = new Reader(compressed);
  const output = Buffer.alloc(input.varint());
  let size = 0;
  for (;;) {
    const [token] = input.take(1);
    size += input.take(input.length(token >> 4)).copy(output, size);
    if (input.isDone) {
      assert.equal(size, output.length);
      return output;
    }
    const distance = input.take(2).readUInt16LE();
    for (const end = size + input.length(token & 15) + 4; size < end; size++) {
      output[size] = output[size - distance];
    }
  }
}

/** The entries of a block, with their whole keys. Those of an index have a handle in place of a sized value. */
function entriesOf(file, { offset, size }, isIndex = false) {
  const stored = file.subarray(offset, offset + size);
  assert.ok([0, LZ4].includes(file[offset + size]), 'an unknown compression');
  const block = file[offset + size] === LZ4 ? inflate(stored) : stored;
  const footer = block.readUInt32LE(block.length - 4);
  const hashSize = footer >>> 31 ? 2 + block.readUInt16LE(block.length - 6) : 0;
  const input = new Reader(block.subarray(0, block.length - 4 - hashSize - 4 * (footer & 0x7fffffff)));
  const entries = [];
  for (let key = Buffer.alloc(0); !input.isDone; ) {
    const [shared, own, valueSize] = [input.varint(), input.varint(), isIndex ? 0 : input.varint()];
    assert.ok(!isIndex || shared === 0, 'a handle that is a difference');
    key = Buffer.concat([key.subarray(0, shared), input.take(own)]);
    entries.push({ key, value: input.take(valueSize), handle: isIndex && input.handle() });
  }
  return entries;
}

/** Data blocks, both levels of the index, range deletes and properties. Filters hold only hashes. */
function decodeTable(file) {
  const footer = new Reader(file.subarray(1 - FOOTER_SIZE));
  const others = entriesOf(file, footer.handle()).filter(({ key }) => !key.includes('filter'));
  const top = entriesOf(file, footer.handle(), true);
  const index = top.flatMap(({ handle }) => entriesOf(file, handle, true));
  let end = 0;
  for (const { handle } of index) {
    assert.equal(handle.offset, end, 'a data block was passed over');
    end += handle.size + TRAILER_SIZE;
  }
  const blocks = [...index.map(({ handle }) => handle), ...others.map(({ value }) => new Reader(value).handle())];
  const entries = [...top, ...index, ...blocks.flatMap((handle) => entriesOf(file, handle))];
  return Buffer.concat(entries.flatMap(({ key, value }) => [key, value]));
}

/** A write-ahead log or a MANIFEST, without the headers that split a record between blocks. */
function decodeLog(file) {
  const parts = [];
  for (let at = 0; at < file.length; at += LOG_BLOCK_SIZE) {
    const block = file.subarray(at, at + LOG_BLOCK_SIZE);
    for (let from = 0; from + LOG_HEADER_SIZE <= block.length; ) {
      const size = block.readUInt16LE(from + 4);
      parts.push(block.subarray(from + LOG_HEADER_SIZE, (from += LOG_HEADER_SIZE + size)));
    }
  }
  return Buffer.concat(parts);
}

function decode(name, file) {
  if (file.length >= FOOTER_SIZE && file.readBigUInt64LE(file.length - 8) === TABLE_MAGIC) {
    return decodeTable(file);
  }
  return /^MANIFEST|\.log$/.test(name) ? decodeLog(file) : Buffer.alloc(0);
}

function searchOnce(folder, pattern) {
  const found = new Map();
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    const file = entry.isFile() && entry.name !== 'ballast' ? readFileSync(path) : Buffer.alloc(0);
    for (const bytes of [file, decode(entry.name, file)]) {
      for (const [text] of bytes.toString('latin1').matchAll(pattern)) {
        found.set(text, relative(folder, path));
      }
    }
  }
  return found;
}

/** Maps each match of the pattern to a file that holds it. It starts again if the server removes a file meanwhile. */
export function searchFiles(folder, pattern) {
  for (;;) {
    try {
      return searchOnce(folder, pattern);
    } catch (error) {
      if (error.code !== 'ENOENT') {
        throw error;
      }
    }
  }
}
