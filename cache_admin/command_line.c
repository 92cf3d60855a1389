#include "cache_admin/command_line.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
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
    const struct flag *flag;
    const char *given_as; /* The flag's name, or its variable's. */
    fl_command_line *line;
    fl_error *err;
} parser;

typedef struct flag {
    const char *name, *short_name;
    fl_status (*read)(parser *in);
    size_t offset; /* Of the field that it sets, if `read` serves several flags. */
    int min, max;
    fl_command command;
    const char *variable; /* Gives the value if the flag does not. */
} flag;

static void *field_of(const parser *in)
{
    return (char *)in->line + in->flag->offset;
}

static const char *peek(parser *in)
{
    while (!*(in->rest += strspn(in->rest, BLANKS)) && *in->arguments)
        in->rest = *in->arguments++;
    return in->rest;
}

static bool next_word(parser *in)
{
    size_t length = strcspn(peek(in), BLANKS);
    in->word = fl_phrase_of("%.*s", (int)length, in->rest);
    in->rest += length;
    return length > 0;
}

static fl_status refuse_value(const parser *in, const char *wanted)
{
    if (!in->word.text[0])
        return fl_fail(in->err, FL_ERR_USAGE, "%s needs %s", in->given_as, wanted);
    return fl_fail(in->err, FL_ERR_USAGE, "%s needs %s, but got '%s'", in->given_as, wanted, in->word.text);
}

static fl_status read_long(parser *in, long long min, long long max, long long *out)
{
    next_word(in);
    char *end;
    *out = strtoll(in->word.text, &end, 10);
    bool is_valid = end != in->word.text && !*end && *out >= min && *out <= max;
    return is_valid ? FL_OK : refuse_value(in, fl_phrase_of("a number from %lld to %lld", min, max).text);
}

static fl_status read_int(parser *in)
{
    long long number;
    fl_status status = read_long(in, in->flag->min, in->flag->max, &number);
    *(int *)field_of(in) = (int)number;
    return status;
}

static fl_status read_size(parser *in)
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
    *(uint64_t *)field_of(in) = (uint64_t)size;
    return FL_OK;
}

static fl_status read_ids(parser *in)
{
    fl_command_line *line = in->line;
    fl_status status;
    do {
        long long id;
        if (line->id_count == FL_MAX_SESSIONS)
            return fl_fail(in->err, FL_ERR_USAGE, "%s takes at most %d IDs", in->given_as, FL_MAX_SESSIONS);
        status = read_long(in, 0, UINT32_MAX, &id);
        line->ids[line->id_count++] = (uint32_t)id;
    } while (status == FL_OK && isdigit((unsigned char)*peek(in)));
    return status;
}

static fl_status read_hostname(parser *in)
{
    next_word(in);
    return strcmp(in->word.text, FL_CACHE_HOST) == 0 ? FL_OK : refuse_value(in, FL_CACHE_HOST);
}

static fl_status read_workers(parser *in)
{
    long long number;
    fl_status status = read_long(in, 1, FL_MAX(100, sysconf(_SC_NPROCESSORS_ONLN)), &number);
    in->line->workers = (int)number;
    return status;
}

static fl_status read_memory_ratio(parser *in)
{
    next_word(in);
    char *end;
    double ratio = in->line->memory_ratio = strtod(in->word.text, &end);
    return !*end && ratio > 0 && ratio <= 1 ? FL_OK : refuse_value(in, "a number above 0 and at most 1");
}

/* Unlike MindSpore's, this path may hold blanks: it takes the rest of its argument. */
static fl_status read_spill_directory(parser *in)
{
    const char *path = in->line->spill_directory = peek(in);
    in->rest = "";
    struct stat status;
    if (path[0] != '/')
        return fl_fail(in->err, FL_ERR_USAGE, "%s needs an absolute path, but got '%s'", in->given_as, path);
    int number = stat(path, &status) != 0    ? errno
                 : !S_ISDIR(status.st_mode)  ? ENOTDIR
                 : access(path, W_OK | X_OK) ? errno
                                             : 0;
    if (number != 0)
        return fl_fail(in->err, FL_ERR_USAGE, "%s needs a writable directory that exists; '%s': %s",
                       in->given_as, path, fl_strerror(number));
    return FL_OK;
}

static fl_status set_true(parser *in)
{
    *(bool *)field_of(in) = true;
    return FL_OK;
}

#define FIELD(name) offsetof(fl_command_line, name)

static const flag flags[] = {
    { "--start", .command = FL_COMMAND_START },
    { "--stop", .command = FL_COMMAND_STOP },
    { "--generate_session", "-g", .command = FL_COMMAND_GENERATE_SESSION },
    { "--destroy_session", "-d", read_ids, .command = FL_COMMAND_DESTROY_SESSION },
    { "--list_sessions", .command = FL_COMMAND_LIST_SESSIONS },
    { "--list_streams", .command = FL_COMMAND_LIST_STREAMS },
    { "--server_info", .command = FL_COMMAND_SERVER_INFO },
    { "--top", .command = FL_COMMAND_TOP },
    { "--prune", .command = FL_COMMAND_PRUNE },
    { "--drop_cache", NULL, read_ids, .command = FL_COMMAND_DROP_CACHE },
    { "--help", .command = FL_COMMAND_HELP },
    { "--version", .command = FL_COMMAND_VERSION },
    { "--hostname", "-h", read_hostname, .variable = "MS_CACHE_HOST" },
    { "--port", "-p", read_int, FIELD(port), FL_MIN_PORT, FL_MAX_PORT, .variable = "MS_CACHE_PORT" },
    { "--workers", "-w", read_workers },
    { "--spilldir", "-s", read_spill_directory },
    { "--loglevel", "-l", read_int, FIELD(log_level), 0, 4, .variable = "GLOG_v" },
    { "--shared_memory_size", "-m", read_int, FIELD(shared_memory_size), 1, INT_MAX },
    { "--memory_cap_ratio", "-r", read_memory_ratio },
    { "--json", NULL, set_true, FIELD(json) },
    { "--memory", NULL, read_size, FIELD(memory) },
    { "--disk", NULL, read_size, FIELD(disk) },
    { "--persist", NULL, set_true, FIELD(persist) },
    { "--foreground", NULL, set_true, FIELD(foreground) },
    { "--metrics_port", NULL, read_int, FIELD(metrics_port), 1, FL_MAX_PORT },
    { "--idle_timeout", NULL, read_int, FIELD(idle_timeout), 1, INT_MAX },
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
        in->flag = known;
        in->given_as = known->name;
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
        in.flag = &flags[i];
        in.given_as = flags[i].variable;
        in.rest = in.given_as && !given[i] ? getenv(in.given_as) : NULL;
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
