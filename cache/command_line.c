#include "cache/command_line.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache/machine_memory.h"
#include "cache/runtime_files.h"

#define BLANKS " \t\r\n"

/* MindSpore splits each argument again on blanks, so scripts may pass "-p 50053" or a list of IDs as one. */
typedef struct parser {
    char *const *arguments;
    const char *rest; /* Of the current argument. */
    fl_phrase word;
    const char *flag;
    fl_command_line *line;
    fl_error *err;
} parser;

static const char *peek(parser *in)
{
    while (!*(in->rest += strspn(in->rest, BLANKS)) && *in->arguments)
        in->rest = *in->arguments++;
    return in->rest;
}

static bool next_word(parser *in)
{
    size_t length = strcspn(peek(in), BLANKS);
    snprintf(in->word.text, sizeof in->word.text, "%.*s", (int)length, in->rest);
    in->rest += length;
    return length > 0;
}

static fl_status refuse_value(const parser *in, const char *wanted)
{
    if (!in->word.text[0])
        return fl_fail(in->err, FL_ERR_USAGE, "%s needs %s", in->flag, wanted);
    return fl_fail(in->err, FL_ERR_USAGE, "%s needs %s, but got '%s'", in->flag, wanted, in->word.text);
}

static fl_status read_long(parser *in, long long min, long long max, long long *out)
{
    next_word(in);
    char *end, wanted[80];
    *out = strtoll(in->word.text, &end, 10);
    snprintf(wanted, sizeof wanted, "a number from %lld to %lld", min, max);
    return end != in->word.text && !*end && *out >= min && *out <= max ? FL_OK : refuse_value(in, wanted);
}

static fl_status read_int(parser *in, int min, int max, int *out)
{
    long long number;
    fl_status status = read_long(in, min, max, &number);
    *out = (int)number;
    return status;
}

static fl_status read_size(parser *in, uint64_t *out)
{
    next_word(in);
    static const char units[] = "KMGT";
    char *end;
    double size = strtod(in->word.text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        size *= (double)(UINT64_C(1024) << 10 * (unit - units));
        end += strcasecmp(end + 1, "iB") == 0 ? 2 : 1;
    }
    if ((*end && strcasecmp(end, "B") != 0) || !(size >= 1 && size < 0x1p62))
        return refuse_value(in, "a size such as 8G or 512M");
    *out = (uint64_t)size;
    return FL_OK;
}

static fl_status read_sessions(parser *in)
{
    fl_command_line *line = in->line;
    fl_status status;
    do {
        long long id;
        if (line->session_count == FL_MAX_SESSIONS)
            return fl_fail(in->err, FL_ERR_USAGE, "%s takes at most %d IDs", in->flag, FL_MAX_SESSIONS);
        status = read_long(in, 0, UINT32_MAX, &id);
        line->sessions[line->session_count++] = (uint32_t)id;
    } while (status == FL_OK && isdigit((unsigned char)*peek(in)));
    return status;
}

static fl_status read_hostname(parser *in)
{
    next_word(in);
    return strcmp(in->word.text, FL_CACHE_HOST) == 0 ? FL_OK : refuse_value(in, FL_CACHE_HOST);
}

static fl_status read_port(parser *in)
{
    return read_int(in, FL_MIN_PORT, FL_MAX_PORT, &in->line->port);
}

static fl_status read_metrics_port(parser *in)
{
    return read_int(in, 1, FL_MAX_PORT, &in->line->metrics_port);
}

static fl_status read_workers(parser *in)
{
    return read_int(in, 1, (int)FL_MAX(100, sysconf(_SC_NPROCESSORS_ONLN)), &in->line->workers);
}

static fl_status read_log_level(parser *in)
{
    return read_int(in, 0, 4, &in->line->log_level);
}

static fl_status read_idle_timeout(parser *in)
{
    return read_int(in, 1, INT_MAX, &in->line->idle_timeout);
}

/* It sizes MindSpore's transfer area, and there is none here. */
static fl_status read_shared_memory_size(parser *in)
{
    int ignored;
    return read_int(in, 1, INT_MAX, &ignored);
}

static fl_status read_memory_ratio(parser *in)
{
    next_word(in);
    char *end;
    double ratio = in->line->memory_ratio = strtod(in->word.text, &end);
    return !*end && ratio > 0 && ratio <= 1 ? FL_OK : refuse_value(in, "a number above 0 and at most 1");
}

static fl_status read_memory(parser *in)
{
    return read_size(in, &in->line->memory);
}

static fl_status read_disk(parser *in)
{
    return read_size(in, &in->line->disk);
}

/* Unlike MindSpore's, this path may hold blanks: it takes the rest of its argument. */
static fl_status read_spill_directory(parser *in)
{
    const char *path = in->line->spill_directory = peek(in);
    in->rest = "";
    struct stat status;
    if (path[0] != '/')
        return fl_fail(in->err, FL_ERR_USAGE, "%s needs an absolute path, but got '%s'", in->flag, path);
    int number = stat(path, &status) != 0    ? errno
                 : !S_ISDIR(status.st_mode)  ? ENOTDIR
                 : access(path, W_OK | X_OK) ? errno
                                             : 0;
    if (number != 0)
        return fl_fail(in->err, FL_ERR_USAGE, "%s needs a writable directory that exists; '%s': %s", in->flag,
                       path, fl_strerror(number));
    return FL_OK;
}

static fl_status set_json(parser *in)
{
    in->line->json = true;
    return FL_OK;
}

static fl_status set_foreground(parser *in)
{
    in->line->foreground = true;
    return FL_OK;
}

static fl_status set_persist(parser *in)
{
    in->line->persist = true;
    return FL_OK;
}

typedef struct flag {
    const char *name, *short_name;
    fl_status (*read)(parser *in);
    fl_command command;
    const char *variable; /* Gives the value if the flag does not. */
} flag;

static const flag flags[] = {
    { "--start", .command = FL_COMMAND_START },
    { "--stop", .command = FL_COMMAND_STOP },
    { "--generate_session", "-g", .command = FL_COMMAND_GENERATE_SESSION },
    { "--destroy_session", "-d", read_sessions, FL_COMMAND_DESTROY_SESSION },
    { "--list_sessions", .command = FL_COMMAND_LIST_SESSIONS },
    { "--list_streams", .command = FL_COMMAND_LIST_STREAMS },
    { "--server_info", .command = FL_COMMAND_SERVER_INFO },
    { "--top", .command = FL_COMMAND_TOP },
    { "--prune", .command = FL_COMMAND_PRUNE },
    { "--help", .command = FL_COMMAND_HELP },
    { "--version", .command = FL_COMMAND_VERSION },
    { "--hostname", "-h", read_hostname, .variable = "MS_CACHE_HOST" },
    { "--port", "-p", read_port, .variable = "MS_CACHE_PORT" },
    { "--workers", "-w", read_workers },
    { "--spilldir", "-s", read_spill_directory },
    { "--loglevel", "-l", read_log_level, .variable = "GLOG_v" },
    { "--shared_memory_size", "-m", read_shared_memory_size },
    { "--memory_cap_ratio", "-r", read_memory_ratio },
    { "--json", .read = set_json },
    { "--memory", .read = read_memory },
    { "--disk", .read = read_disk },
    { "--persist", .read = set_persist },
    { "--foreground", .read = set_foreground },
    { "--metrics_port", .read = read_metrics_port },
    { "--idle_timeout", .read = read_idle_timeout },
};

static fl_status read_flag(parser *in, bool given[])
{
    fl_suggestion suggestion = { .typed = in->word.text };
    for (size_t i = 0; i < FL_COUNT_OF(flags); i++) {
        const flag *known = &flags[i];
        fl_suggestion_offer(&suggestion, known->name);
        if (strcmp(in->word.text, known->name) != 0 &&
            !(known->short_name && strcmp(in->word.text, known->short_name) == 0))
            continue;
        if (given[i])
            return fl_fail(in->err, FL_ERR_USAGE, "%s is given more than once", known->name);
        if (known->command && in->line->command)
            return fl_fail(in->err, FL_ERR_USAGE, "%s is a second command; give one at a time", known->name);
        given[i] = true;
        in->flag = known->name;
        if (known->command)
            in->line->command = known->command;
        return known->read ? known->read(in) : FL_OK;
    }
    return fl_fail(in->err, FL_ERR_USAGE, "unknown argument '%s'; %s", in->word.text,
                   fl_suggestion_text(&suggestion).text);
}

fl_status fl_command_line_parse(char *const *arguments, fl_command_line *line, fl_error *err)
{
    *line =
        (fl_command_line){ .port = FL_DEFAULT_PORT, .log_level = 1, .memory_ratio = FL_DEFAULT_MEMORY_RATIO };
    parser in = { .arguments = arguments, .rest = "", .line = line, .err = err };
    bool given[FL_COUNT_OF(flags)] = { 0 };
    fl_status status = FL_OK;
    while (status == FL_OK && next_word(&in))
        status = read_flag(&in, given);
    for (size_t i = 0; status == FL_OK && i < FL_COUNT_OF(flags); i++) {
        in.flag = flags[i].variable;
        in.rest = in.flag && !given[i] ? getenv(in.flag) : NULL;
        if (in.rest && *in.rest)
            status = flags[i].read(&in);
    }
    if (status != FL_OK)
        return status;
    if (line->command == FL_COMMAND_NONE)
        return fl_fail(err, FL_ERR_USAGE, "no command is given; add one, such as --start or --list_sessions");
    if (line->command == FL_COMMAND_START && line->persist && !line->spill_directory)
        return fl_fail(err, FL_ERR_USAGE, "--persist needs a place on disk; add --spilldir DIR");
    return FL_OK;
}
