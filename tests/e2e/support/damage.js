// Ways to damage a file.
import * as fs from 'node:fs';

export const DATA_CORRUPTION_DETECTED = 301;

/** `change` gets the bytes, and their number without the zeros at the end. */
export function edit(path, change) {
  const bytes = fs.readFileSync(path);
  change(bytes, bytes.findLastIndex((byte) => byte !== 0) + 1);
  fs.writeFileSync(path, bytes);
}

/** Changes the byte at the offset that `place` gives for the file's size. */
export const flip = (place) => (path) => edit(path, (bytes, size) => (bytes[place(size)] ^= 0x15));
export const flipAt = (share) => flip((size) => Math.floor(size * share));
