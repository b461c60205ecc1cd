// Chromium, from $CHROMIUM or PATH.
import { chromium } from 'playwright-core';
import { run } from '../e2e/support/index.js';

/** The caller closes it. */
export async function launchBrowser() {
  const executablePath = process.env.CHROMIUM ?? (await run('sh', ['-c', 'command -v chromium'])).trim();
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
