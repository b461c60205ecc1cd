/* command/commands.h: every command, by the file that defines it. command/table.c lists them. */
#pragma once

#include "command/command.h"

/* Reading and writing documents */
extern const struct command command_insert, command_update, command_delete, command_find_and_modify;
extern const struct command command_find, command_get_more, command_kill_cursors, command_count, command_distinct;
extern const struct command command_aggregate, command_explain;
