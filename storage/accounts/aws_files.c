#include "storage/accounts/aws_files.h"

#include <ctype.h>
#include <string.h>

#include "storage/accounts/user.h"

static char *section_name(char *text)
{
    char *out = text;
    for (const char *in = text; *in && *in != ']'; in++)
        if (*in != '"' && *in != '\'' && (*in != ' ' || (out > text && out[-1] != ' ')))
            *out++ = *in;
    *out = '\0';
    return fl_trim(text);
}

static char *lowered(char *text)
{
    for (char *next = text; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    return text;
}

/* No key, region or address has a space or a quote, but people add remarks and quotes. */
static char *plain_value(char *value)
{
    for (char *space = value; (space = strpbrk(space, " \t")); space++)
        if (space[1] == '#' || space[1] == ';')
            space[1] = '\0';
    size_t length = strlen(value = fl_trim(value));
    if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

/* A line may end in LF, CRLF or CR. */
static char *take_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = !*end ? NULL : end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
    *end = '\0';
    return line;
}

fl_status fl_aws_file_parse(char *text, fl_arena *arena, fl_value **sections, fl_error *err)
{
    *sections = fl_value_add(arena, NULL, NULL, FL_VALUE_MAP);
    fl_value *section = NULL;
    const char *group = NULL; /* A key with no value, below which others may be indented. */
    size_t group_indent = 0;
    for (int number = 1; text && !arena->failed; number++) {
        char *line = take_line(&text);
        size_t indent = strspn(line, " \t");
        line = fl_trim(line);
        char *sign = strpbrk(line, "=:");
        if (!*line || *line == '#' || *line == ';')
            continue;
        if (*line == '[' && strchr(line, ']')) {
            section = fl_value_add(arena, *sections, section_name(line + 1), FL_VALUE_MAP);
            group = NULL;
            continue;
        }
        if (!section || !sign)
            return fl_fail(err, FL_ERR_IO, "line %d: expected %s", number,
                           section ? "KEY = VALUE" : "[PROFILE]");
        *sign = '\0';
        const char *key = lowered(fl_trim(line)), *value = strcmp(key, "credential_process") == 0
                                                               ? fl_trim(sign + 1)
                                                               : plain_value(sign + 1);
        if (group && indent > group_indent) {
            key = fl_arena_printf(arena, "%s.%s", group, key);
        } else {
            group = *value ? NULL : key;
            group_indent = indent;
        }
        fl_value *again = key ? fl_value_get(section, key) : NULL;
        if (again)
            return fl_fail(err, FL_ERR_IO, "line %d: the profile has this key already; keep one", number);
        fl_value_add_text(arena, section, key, value);
    }
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}
