// A real terminal: a tmux server of the test's own, with one shell in it.
import { join } from 'node:path';
import { run, scratchDirectory, waitFor } from './index.js';

export async function openTerminal(t, columns, lines) {
  let socket = '';
  const tmux = (...args) => run('tmux', ['-u', '-f', '/dev/null', '-S', socket, ...args], { LC_ALL: 'C.UTF-8' });
  t.after(() => tmux('kill-server')); // Before its socket is removed.
  socket = join(await scratchDirectory(t), 'tmux');
  await tmux('new-session', '-d', '-x', `${columns}`, '-y', `${lines}`, 'env', 'PS1=$ ', 'sh');
  return {
    press: (...keys) => tmux('send-keys', ...keys),
    type: (line) => tmux('send-keys', line, 'Enter'),
    resize: (width, height) => tmux('resize-window', '-x', `${width}`, '-y', `${height}`),
    /** One of tmux's facts about the terminal, such as "cursor_flag". */
    fact: async (name) => (await tmux('display', '-p', `#{${name}}`)).trim(),
    /** Waits until the screen matches, and returns it. */
    see: (pattern) =>
      waitFor(
        `${pattern} on the screen`,
        () => tmux('capture-pane', '-p').then((screen) => pattern.test(screen) && screen),
        {
          everyMs: 100,
        },
      ),
  };
}
