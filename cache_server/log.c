#include "cache_server/log.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static struct {
    fl_phrase path;
    int fd, level;
    bool echo, is_stderr;
} state = { .fd = -1 };

static void reopen(void)
{
    if (state.fd >= 0)
        close(state.fd);
    state.fd = open(state.path.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (state.is_stderr)
        log_take_stderr();
}

void log_open(const fl_runtime_files *files, int level, bool echo)
{
    state.path = files->log;
    state.level = level;
    state.echo = echo;
    mkdir(files->log_directory.text, 0700);
    reopen();
}

void log_take_stderr(void)
{
    state.is_stderr = true;
    if (state.fd >= 0)
        dup2(state.fd, STDERR_FILENO);
}

static void rotate_if_full(void)
{
    if (lseek(state.fd, 0, SEEK_END) + (off_t)sizeof(fl_error) + 64 <= LOG_FILE_BYTES)
        return;
    char older[sizeof state.path.text + 2];
    snprintf(older, sizeof older, "%s.1", state.path.text);
    rename(state.path.text, older);
    reopen();
}

void log_write(log_level level, const char *format, ...)
{
    static const char *const names[] = { "DEBUG", "INFO", "WARNING", "ERROR" };
    if ((int)level < state.level)
        return;
    fl_error line;
    va_list arguments;
    va_start(arguments, format);
    fl_error_vset(&line, format, arguments);
    va_end(arguments);
    char now[32];
    struct tm parts;
    strftime(now, sizeof now, "%FT%TZ", gmtime_r(&(time_t){ time(NULL) }, &parts));
    if (state.fd < 0)
        reopen();
    rotate_if_full();
    /* On a bad descriptor, glibc's dprintf() leaks its buffer. */
    if (state.fd >= 0)
        dprintf(state.fd, "%s %s %s\n", now, names[level], line.message);
    if (state.echo)
        fprintf(stderr, "%s %s\n", names[level], line.message);
}
