/* command/commands.h: every command, and the table that finds them. */
#pragma once

#include "command/access/access.h"

/* NULL, with err set, if the command is unknown or one that Ebb lacks. */
const struct command *commands_find(struct slice name, struct error *err);
/* The command's row of the table. */
const struct access_rule *commands_rule(const struct command *command);
size_t commands_position(const struct access_rule *rule); /* Of that row. */
/* The names of the supported commands, for position 0, 1, ... until NULL. */
const char *commands_name_at(size_t position);

/* Reading and writing documents */
extern const struct command command_insert, command_update, command_delete, command_find_and_modify, command_bulk_write;
extern const struct command command_find, command_get_more, command_kill_cursors, command_count, command_distinct;
extern const struct command command_aggregate, command_explain, command_file_md5;

/* Collections and indexes */
extern const struct command command_create, command_coll_mod, command_drop, command_drop_database;
extern const struct command command_rename_collection, command_list_databases, command_list_collections;
extern const struct command command_create_indexes, command_drop_indexes, command_list_indexes;
extern const struct command command_convert_to_capped, command_clone_as_capped, command_validate_metadata;

/* Expiry */
extern const struct command command_expiry_report, command_expiry_purge, command_expiry_accept_clock,
    command_expiry_erase;

/* Sessions */
extern const struct command command_start_session, command_refresh_sessions, command_end_sessions;
extern const struct command command_kill_sessions, command_kill_all_sessions;

/* Transactions */
extern const struct command command_commit_transaction, command_abort_transaction;

/* Users and roles */
extern const struct command command_sasl_start, command_sasl_continue, command_authenticate, command_logout;
extern const struct command command_create_user, command_update_user, command_drop_user, command_drop_all_users;
extern const struct command command_grant_roles_to_user, command_revoke_roles_from_user;
extern const struct command command_create_role, command_update_role, command_drop_role, command_drop_all_roles;
extern const struct command command_grant_roles_to_role, command_revoke_roles_from_role;
extern const struct command command_grant_privileges, command_revoke_privileges;
extern const struct command command_users_info, command_roles_info, command_merge_accounts;

/* What the server is */
extern const struct command command_hello, command_is_master, command_ping, command_build_info, command_host_info;
extern const struct command command_whats_my_uri, command_connection_status, command_get_cmd_line_opts;
extern const struct command command_list_commands, command_get_log;

/* Watching it */
extern const struct command command_server_status, command_db_stats, command_coll_stats, command_data_size;
extern const struct command command_top, command_current_op, command_profile;

/* Replica sets */
extern const struct command command_repl_set_initiate, command_repl_set_get_config, command_repl_set_reconfig;
extern const struct command command_repl_set_get_status, command_repl_set_step_down, command_db_hash;
/* Steering it */
extern const struct command command_get_parameter, command_set_parameter, command_kill_op, command_shutdown;
extern const struct command command_validate, command_backup, command_backup_log, command_compact, command_auto_compact,
    command_apply_ops;
extern const struct command command_fsync, command_fsync_unlock, command_log_rotate, command_rotate_certificates;
extern const struct command command_get_default_concerns, command_set_default_concerns, command_set_compatibility;
