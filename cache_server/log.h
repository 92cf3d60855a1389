/* The server's log. It keeps one older file, so it never takes more than twice LOG_FILE_BYTES. */
#pragma once

#include <stdbool.h>

#include "cache/runtime_files.h"

#define LOG_FILE_BYTES (512 << 10)

/* The numbers of --loglevel. 4 leaves the log empty. */
typedef enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR
} log_level;

/* `echo` also sends each line to stderr. A log that cannot be written stops nothing. */
void log_open(const fl_runtime_files *files, int level, bool echo);

/* From now on stderr is the log file, so that the last words of a crash are kept. */
void log_take_stderr(void);

void log_write(log_level level, const char *format, ...) FL_PRINTF(2);
