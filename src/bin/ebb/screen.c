#include "bin/ebb/screen.h"

#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "bin/ebb/glyphs.h"

enum { KEY_WAIT_MS = 100, ESCAPE_WAIT_MS = 50, DEFAULT_COLOUR = -1 };

static SCREEN *terminal;
static volatile sig_atomic_t is_told_to_quit;

static void note_signal(UNUSED int number) {
    is_told_to_quit = true;
}

static bool can_move_cursor(void) {
    return tigetstr("cup") != NULL;
}

bool screen_open(void) {
    static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || (terminal = newterm(NULL, stdout, stdin)) == NULL) {
        return false;
    }
    if (!can_move_cursor()) {
        screen_close();
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        signal(ending_signals[i], note_signal);
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_WAIT_MS);
    if (colour_is_wanted() && start_color() == OK && use_default_colors() == OK) {
        for (int tone = TONE_GOOD; tone < TONE_COUNT; tone++) {
            init_pair((short)tone, tone_colour(tone), DEFAULT_COLOUR);
        }
    }
    return true;
}

void screen_close(void) {
    endwin();
    delscreen(terminal);
}

size_t screen_width(void) {
    return (size_t)COLS;
}

size_t screen_height(void) {
    return (size_t)LINES;
}

/* Returns the columns that it took. */
static size_t put(struct arena *arena, size_t line, size_t column, struct span span) {
    const char *text = glyphs_fit(arena, span.text, screen_width() - column);
    attrset(span.tone == TONE_STRONG ? A_BOLD : span.tone == TONE_QUIET ? A_DIM : COLOR_PAIR(span.tone));
    mvaddstr((int)line, (int)column, text);
    return glyphs_width(text);
}

void screen_show(const struct sheet *sheet, const char *footer) {
    size_t last_line = screen_height() - 1;
    size_t line = 0;
    size_t column = 0;
    erase();
    for (size_t i = 0; i < BUFFER_COUNT(&sheet->spans, struct span) && line < last_line; i++) {
        struct span span = BUFFER_ITEMS(&sheet->spans, struct span)[i];
        column = span.text != NULL ? column + put(sheet->spans.arena, line, column, span) : 0;
        line += span.text == NULL;
    }
    put(sheet->spans.arena, last_line, 0, (struct span){footer, TONE_QUIET});
    refresh();
}

enum key screen_await_key(void) {
    static const struct {
        int code;
        enum key key;
    } keys[] = {
        {ERR, PRESSED_NOTHING},
        {'q', PRESSED_QUIT},
        {'Q', PRESSED_QUIT},
        {'s', PRESSED_SORT},
        {'p', PRESSED_PAST},
        {KEY_UP, PRESSED_UP},
        {'k', PRESSED_UP},
        {KEY_DOWN, PRESSED_DOWN},
        {'j', PRESSED_DOWN},
        {KEY_PPAGE, PRESSED_PAGE_UP},
        {KEY_NPAGE, PRESSED_PAGE_DOWN},
        {' ', PRESSED_PAGE_DOWN},
    };
    /* getch() cannot tell a terminal that has gone from one where no key was pressed. */
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    poll(&input, 1, KEY_WAIT_MS);
    if (is_told_to_quit || (input.revents & (POLLHUP | POLLERR)) != 0) {
        return PRESSED_QUIT;
    }
    int code = getch();
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (code == keys[i].code) {
            return keys[i].key;
        }
    }
    return PRESSED_OTHER;
}
