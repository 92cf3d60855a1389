/* cache_admin's command line, which is MindSpore's and more. The server gets the same one for --start. */
#pragma once

#include "base/error.h"
#include "cache/protocol.h"

typedef enum fl_command {
    FL_COMMAND_NONE,
    FL_COMMAND_START,
    FL_COMMAND_STOP,
    FL_COMMAND_GENERATE_SESSION,
    FL_COMMAND_DESTROY_SESSION,
    FL_COMMAND_LIST_SESSIONS,
    FL_COMMAND_LIST_STREAMS,
    FL_COMMAND_SERVER_INFO,
    FL_COMMAND_TOP,
    FL_COMMAND_PRUNE,
    FL_COMMAND_DROP_CACHE,
    FL_COMMAND_HELP,
    FL_COMMAND_VERSION
} fl_command;

/* The only host name there is: MindSpore's flag is kept for scripts' sake. */
#define FL_CACHE_HOST "127.0.0.1"

typedef struct fl_command_line {
    fl_command command;
    bool json, foreground, persist;
    int port, log_level;
    int workers, metrics_port, idle_timeout; /* 0 if not given. */
    uint64_t memory, disk;                   /* Likewise. */
    int shared_memory_size; /* Unused: it sizes MindSpore's transfer area, and there is none here. */
    double memory_ratio;
    const char *spill_directory; /* NULL if not given. */
    int id_count;
    uint32_t ids[FL_MAX_SESSIONS]; /* Of the sessions or caches to drop. */
} fl_command_line;

/* Also reads MS_CACHE_HOST, MS_CACHE_PORT and GLOG_v. `line` borrows from the NULL-ended `arguments`. */
FL_NODISCARD fl_status fl_command_line_parse(char *const *arguments, fl_command_line *line, fl_error *err);
