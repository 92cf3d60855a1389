#include "base/processes.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    NAME = 2,
    PARENT = 4,
    TERMINAL = 7,
    IGNORED_SIGNALS = 33
};

/* To be released with free(). NULL, with a length of 0, if it cannot be read. */
static char *read_entry(pid_t process, const char *name, size_t *length)
{
    char path[64], *text;
    snprintf(path, sizeof path, "/proc/%d/%s", (int)process, name);
    if (fl_read_file(path, 2 << 20, &text, length) != 0)
        *length = 0;
    return text;
}

static long long status_field(pid_t process, int wanted)
{
    size_t length;
    /* The name is in parentheses, and may hold any character. */
    char *text = read_entry(process, "stat", &length), *at = text ? strrchr(text, ')') : NULL;
    for (int field = NAME; at && field < wanted; field++)
        at = strchr(at + 1, ' ');
    long long value = at ? strtoll(at, NULL, 10) : 0;
    free(text);
    return value;
}

pid_t fl_process_parent(pid_t process)
{
    return (pid_t)status_field(process, PARENT);
}

bool fl_process_title_has(pid_t process, const char *part)
{
    size_t length;
    char *words = read_entry(process, "cmdline", &length);
    bool has = words && strstr(words, part);
    free(words);
    return has;
}

bool fl_process_shares_variable(pid_t process, const char *variable)
{
    const char *value = getenv(variable);
    size_t length, name_length = strlen(variable);
    char *entries = read_entry(process, "environ", &length);
    bool shares = false;
    for (size_t at = 0; value && at < length && !shares; at += strlen(entries + at) + 1) {
        const char *entry = entries + at;
        shares = strncmp(entry, variable, name_length) == 0 && entry[name_length] == '=' &&
                 strcmp(entry + name_length + 1, value) == 0;
    }
    free(entries);
    return shares;
}

/* As in `bash -i SCRIPT` or `bash -ic COMMAND`, and not in `bash --rcfile FILE`. */
static bool has_operand(pid_t process)
{
    size_t length;
    char *words = read_entry(process, "cmdline", &length);
    bool has = false;
    for (size_t before = 0, at; words && !has && (at = before + strlen(words + before) + 1) < length;
         before = at)
        has = words[at] != '-' && !(strncmp(words + before, "--", 2) == 0 && strstr(words + before, "file"));
    free(words);
    return has;
}

bool fl_process_is_prompt(pid_t process)
{
    /* A shell that does job control must not be stopped by the terminal itself. */
    const long long stops = 1LL << (SIGTSTP - 1) | 1LL << (SIGTTOU - 1);
    return status_field(process, TERMINAL) != 0 &&
           (status_field(process, IGNORED_SIGNALS) & stops) == stops && !has_operand(process);
}

int fl_process_cpus_around(pid_t process)
{
    cpu_set_t own[8], theirs[8], both[8];
    if (process <= 0 || sched_getaffinity(0, sizeof own, own) != 0 ||
        sched_getaffinity(process, sizeof theirs, theirs) != 0)
        return 0;
    CPU_AND_S(sizeof both, both, own, theirs);
    return CPU_EQUAL_S(sizeof both, both, own) ? CPU_COUNT_S(sizeof theirs, theirs) : 0;
}
