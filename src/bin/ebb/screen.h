/* bin/ebb/screen.h: the whole terminal, for a live view; the only code that knows ncurses. There is one. */
#pragma once

#include "bin/ebb/sheet.h"

enum key {
    PRESSED_NOTHING,
    PRESSED_QUIT,
    PRESSED_SORT,
    PRESSED_PAST,
    PRESSED_UP,
    PRESSED_DOWN,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_OTHER /* Also a change of size. */
};

/* False, with nothing changed, unless input and output are a terminal that can move its cursor. Otherwise the caller
 * must call screen_close(), and until then a signal to end counts as PRESSED_QUIT. */
bool screen_open(void);
void screen_close(void);

size_t screen_width(void);
size_t screen_height(void);
/* What does not fit is cut off. `footer` is the last line. */
void screen_show(const struct sheet *sheet, const char *footer);
/* Waits a tenth of a second at most. */
enum key screen_await_key(void);
