/* Text to values. The tree is built here from libfyaml's events, to bound depth and aliases. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <libfyaml.h>

#include "base/files.h"
#include "base/value.h"

enum {
    /* Keys and anchors are found by linear search. */
    MOST_KEYS = 20000,
    MOST_ANCHORS = 1000,
    MOST_MERGED_KEYS = 20000,
    /* libfyaml copies a directive to the stack, and takes quadratic time over them. */
    MOST_DIRECTIVE_BYTES = 4096
};

typedef struct anchor {
    struct anchor *older;
    const char *name;
    const fl_value *value;
} anchor;

typedef struct builder {
    fl_arena *arena;
    const char *name, *text;
    struct fy_parser *parser;
    struct fy_diag *diagnostics;
    struct fy_event *event;
    const fl_value *open; /* The innermost list or mapping that is being read. */
    anchor *anchors;
    int anchor_count, merged_keys, line;
    int64_t values, alias_bytes;
    bool is_own_json, names_lines, has_blamed_blank;
    fl_error *err;
} builder;

static void add_place(const builder *b)
{
    if (b->names_lines)
        fl_error_prefix(b->err, "%s, line %d", b->name, b->line);
}

#define REFUSE(b, ...) (fl_error_set((b)->err, __VA_ARGS__), add_place(b), FL_ERR_JOB)

static fl_status advance(builder *b)
{
    fy_parser_event_free(b->parser, b->event);
    errno = 0;
    b->event = fy_parser_parse(b->parser);
    if (b->event) {
        const struct fy_mark *mark = fy_event_start_mark(b->event);
        if (mark)
            b->line = mark->line + 1;
        return FL_OK;
    }
    if (errno == ENOMEM)
        return fl_fail_memory(b->err);
    void *position = NULL;
    const struct fy_diag_error *problem = fy_diag_errors_iterate(b->diagnostics, &position);
    if (!problem)
        return REFUSE(b, "this is not valid YAML or JSON");
    b->line = problem->line;
    /* A missing bracket is noticed only further down. */
    if (b->open && b->open->line > 1 && b->open->line < b->line)
        return REFUSE(b, "this is not valid YAML or JSON: %s (column %d), in the %s that starts on line %d",
                      problem->msg, problem->column, b->open->kind == FL_VALUE_MAP ? "mapping" : "list",
                      b->open->line);
    return REFUSE(b, "this is not valid YAML or JSON: %s (column %d)", problem->msg, problem->column);
}

/* libfyaml 0.7 reads 'a''''b' as a''', and leaks. */
static bool is_misread(const builder *b, struct fy_token *token)
{
    if (fy_token_get_type(token) != FYTT_SCALAR || fy_token_scalar_style(token) != FYSS_SINGLE_QUOTED)
        return false;
    size_t start = fy_token_start_mark(token)->input_pos;
    return memmem(b->text + start, fy_token_end_mark(token)->input_pos - start, "''''", 4) != NULL;
}

/* Text that was pasted from a web page or a document has these, and they look like the blanks that YAML
 * wants. */
static size_t false_blank_length(const char *text)
{
    static const char *const blanks[] = { "\u00a0", "\u2007", "\u202f", "\u3000", "\u200b" };
    for (size_t i = 0; (unsigned char)*text >= 0x80 && i < sizeof blanks / sizeof *blanks; i++)
        if (strncmp(text, blanks[i], strlen(blanks[i])) == 0)
            return strlen(blanks[i]);
    return 0;
}

/* Within unquoted text one may be meant, as in the name of a Mac's screenshot, but not where a blank would
 * be. */
static bool has_false_blank(const char *plain)
{
    for (const char *at = plain; *at; at++) {
        size_t length = false_blank_length(at);
        if (length > 0 && (at == plain || at[-1] == ':' || (at == plain + 1 && *plain == '-') ||
                           !at[length] || at[length] == '#'))
            return true;
    }
    return false;
}

#define FALSE_BLANK                                                                                          \
    "a no-break space or the like, which is not a blank; type a plain space, or put the text in quotes"

static fl_status token_text(builder *b, struct fy_token *token, const char **out)
{
    if (token && is_misread(b, token))
        return REFUSE(b, "text with two apostrophes in a row needs double quotes around it");
    size_t length = 0;
    errno = 0;
    const char *text = token ? fy_token_get_text(token, &length) : "";
    /* For lack of memory it gives wrong text, and no other sign. */
    if (errno == ENOMEM)
        return fl_fail_memory(b->err);
    if (text && memchr(text, '\0', length))
        return REFUSE(b, "text cannot hold a zero byte");
    *out = text ? fl_arena_text(b->arena, text, length) : NULL;
    if (*out && token && fy_token_get_type(token) == FYTT_SCALAR &&
        fy_token_scalar_style(token) == FYSS_PLAIN && has_false_blank(*out)) {
        b->has_blamed_blank = true;
        return REFUSE(b, "'%.100s' has " FALSE_BLANK, *out);
    }
    return *out ? FL_OK : fl_fail_memory(b->err);
}

static fl_status count_value(builder *b, int depth)
{
    if (depth > FL_MAX_DOCUMENT_DEPTH)
        return REFUSE(b, "values are nested deeper than the limit of %d", FL_MAX_DOCUMENT_DEPTH);
    if (++b->values > FL_MAX_DOCUMENT_VALUES && !b->is_own_json)
        return REFUSE(b, "there are more values than the limit of %d, with aliases expanded",
                      FL_MAX_DOCUMENT_VALUES);
    return FL_OK;
}

static fl_status count_copy(builder *b, const fl_value *value, int depth)
{
    b->alias_bytes +=
        (int64_t)(strlen(value->text ? value->text : "") + strlen(value->key ? value->key : ""));
    if (b->alias_bytes > FL_MAX_DOCUMENT_BYTES)
        return REFUSE(b, "aliases expand past the limit of %s", fl_size_text(FL_MAX_DOCUMENT_BYTES).text);
    fl_status status = count_value(b, depth);
    for (const fl_value *child = value->first; child && status == FL_OK; child = child->next)
        status = count_copy(b, child, depth + 1);
    return status;
}

static fl_status build_alias(builder *b, fl_value *parent, const char *key, int depth, fl_value **out)
{
    const char *name;
    fl_status status = token_text(b, b->event->alias.anchor, &name);
    if (status != FL_OK)
        return status;
    const anchor *found = b->anchors;
    while (found && strcmp(found->name, name) != 0)
        found = found->older;
    if (!found)
        return REFUSE(b, "'*%s' refers to no earlier anchor; put it in quotes if it is a file pattern", name);
    status = count_copy(b, found->value, depth);
    if (status != FL_OK)
        return status;
    *out = fl_value_add_copy(b->arena, parent, key, found->value);
    return *out ? FL_OK : fl_fail_memory(b->err);
}

static fl_status build_scalar(builder *b, fl_value *value)
{
    struct fy_token *token = b->event->scalar.value;
    fl_status status = token_text(b, token, &value->text);
    if (status != FL_OK)
        return status;
    const char *text = value->text;
    if (token && fy_token_scalar_style(token) != FYSS_PLAIN)
        value->kind = FL_VALUE_QUOTED;
    else if (!*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0)
        value->text = NULL;
    else
        value->kind = FL_VALUE_PLAIN;
    return FL_OK;
}

static fl_status read_key(builder *b, const fl_value *map, const char **key)
{
    if (b->event->type != FYET_SCALAR)
        return REFUSE(b, "a key must be a plain name");
    if (map->count == MOST_KEYS)
        return REFUSE(b, "a mapping has more keys than the limit of %d", MOST_KEYS);
    fl_status status = token_text(b, b->event->scalar.value, key);
    if (status != FL_OK)
        return status;
    const fl_value *earlier = fl_value_get(map, *key);
    if (earlier)
        return REFUSE(b, "'%s' was already given on line %d; keep one of them", *key, earlier->line);
    return advance(b);
}

static fl_status build(builder *b, fl_value *parent, const char *key, int depth, fl_value **out);

static bool is_merge_key(const builder *b)
{
    struct fy_token *token = b->event->type == FYET_SCALAR ? b->event->scalar.value : NULL;
    const char *text = token && fy_token_scalar_style(token) == FYSS_PLAIN ? fy_token_get_text0(token) : NULL;
    return text && strcmp(text, "<<") == 0;
}

/* Add what `<<` brings, from a mapping or a list of them. The first to have a key gives its value. */
static fl_status collect_merged(builder *b, fl_value *merged, int depth)
{
    fl_value *value;
    fl_status status = advance(b);
    if (status == FL_OK)
        status = build(b, NULL, NULL, depth, &value);
    if (status != FL_OK)
        return status;
    for (const fl_value *map = value->kind == FL_VALUE_LIST ? value->first : value; map; map = map->next) {
        if (map->kind != FL_VALUE_MAP)
            return REFUSE(b, "'<<' merges mappings, as in <<: *common, and this is %s",
                          fl_value_summary(map).text);
        if ((b->merged_keys += map->count) > MOST_MERGED_KEYS)
            return REFUSE(b, "'<<' merges more keys than the limit of %d", MOST_MERGED_KEYS);
        FL_EACH (child, map)
            if (!fl_value_get(merged, child->key) && !fl_value_add_copy(b->arena, merged, child->key, child))
                return fl_fail_memory(b->err);
    }
    return FL_OK;
}

/* As in PyYAML, the merged keys come first, and the mapping's own values replace theirs. */
static void merge(fl_value *map, fl_value *merged)
{
    for (fl_value *own = map->first, *next; own; own = next) {
        next = own->next;
        fl_value *replaced = fl_value_get(merged, own->key);
        own->next = replaced ? replaced->next : NULL;
        if (replaced) {
            *replaced = *own;
        } else {
            merged->last = merged->last->next = own;
            merged->count++;
        }
    }
    map->first = merged->first;
    map->last = merged->last;
    map->count = merged->count;
}

static fl_status build_children(builder *b, fl_value *parent, int depth)
{
    fl_value merged = { FL_VALUE_MAP };
    for (;;) {
        b->open = parent;
        fl_status status = advance(b);
        if (status == FL_OK && b->event->type == FYET_MAPPING_END && merged.last)
            merge(parent, &merged);
        if (status != FL_OK || b->event->type == FYET_MAPPING_END || b->event->type == FYET_SEQUENCE_END)
            return status;
        if (parent->kind == FL_VALUE_MAP && is_merge_key(b)) {
            if ((status = collect_merged(b, &merged, depth + 1)) != FL_OK)
                return status;
            continue;
        }
        const char *key = NULL;
        int line = b->line;
        fl_value *child;
        if (parent->kind == FL_VALUE_MAP)
            status = read_key(b, parent, &key);
        if (status == FL_OK)
            status = build(b, parent, key, depth + 1, &child);
        if (status != FL_OK)
            return status;
        child->line = line;
    }
}

static fl_status remember_anchor(builder *b, const char *name, const fl_value *value)
{
    if (++b->anchor_count > MOST_ANCHORS)
        return REFUSE(b, "there are more anchors than the limit of %d", MOST_ANCHORS);
    anchor *entry = fl_arena_new(b->arena, 1, sizeof *entry);
    if (!entry)
        return fl_fail_memory(b->err);
    *entry = (anchor){ b->anchors, name, value };
    b->anchors = entry;
    return FL_OK;
}

/* Builds the value that starts at the current event, and stops on its last event. */
static fl_status build(builder *b, fl_value *parent, const char *key, int depth, fl_value **out)
{
    enum fy_event_type type = b->event->type;
    if (type == FYET_ALIAS)
        return build_alias(b, parent, key, depth, out);
    struct fy_token *anchor_token = type == FYET_SCALAR          ? b->event->scalar.anchor
                                    : type == FYET_MAPPING_START ? b->event->mapping_start.anchor
                                                                 : b->event->sequence_start.anchor;
    const char *anchor_name = NULL;
    fl_status status = count_value(b, depth);
    if (status == FL_OK && anchor_token)
        status = token_text(b, anchor_token, &anchor_name);
    if (status != FL_OK)
        return status;
    fl_value_kind kind = type == FYET_SCALAR          ? FL_VALUE_NULL
                         : type == FYET_MAPPING_START ? FL_VALUE_MAP
                                                      : FL_VALUE_LIST;
    fl_value *value = *out = fl_value_add(b->arena, parent, key, kind);
    if (!value)
        return fl_fail_memory(b->err);
    value->line = b->line;
    status = type == FYET_SCALAR ? build_scalar(b, value) : build_children(b, value, depth);
    return status == FL_OK && anchor_name ? remember_anchor(b, anchor_name, value) : status;
}

static fl_status build_document(builder *b, fl_value **out)
{
    fl_status status;
    while ((status = advance(b)) == FL_OK && b->event->type != FYET_STREAM_END) {
        if (b->event->type != FYET_DOCUMENT_START)
            continue;
        fl_value *document;
        status = advance(b);
        if (status == FL_OK)
            status = build(b, NULL, NULL, 0, &document);
        if (status != FL_OK)
            return status;
        if (document->kind == FL_VALUE_NULL)
            continue;
        if (*out)
            return REFUSE(b, "this is in a second document; remove the '---' above it");
        *out = document;
    }
    return status == FL_OK && !*out ? fl_fail(b->err, FL_ERR_JOB, "%s is empty", b->name) : status;
}

/* libfyaml takes a zero or a stray byte for the end of the text, which would silently drop the rest. */
static fl_status check_encoding(builder *b, const char *text, size_t length)
{
    for (size_t i = 0, step; i < length; i += step) {
        step = text[i] ? fl_utf8_length(text + i, length - i) : 0;
        if (step == 0)
            return REFUSE(b, "this is not UTF-8 text (byte 0x%02x); save the file as UTF-8",
                          (uint8_t)text[i]);
        b->line += text[i] == '\n';
    }
    b->line = 1;
    return FL_OK;
}

static fl_status check_directives(builder *b, const char *text, size_t length)
{
    static const char byte_order_mark[] = "\ufeff";
    size_t mark = strlen(byte_order_mark), bytes = 0;
    bool starts_line = true, in_directive = false;
    for (size_t i = length >= mark && memcmp(text, byte_order_mark, mark) == 0 ? mark : 0; i < length; i++) {
        if (starts_line)
            in_directive = text[i] == '%';
        starts_line = text[i] == '\n' || text[i] == '\r';
        bytes += in_directive;
    }
    if (bytes <= MOST_DIRECTIVE_BYTES)
        return FL_OK;
    return fl_fail(b->err, FL_ERR_JOB,
                   "%s: the lines that start with %% are beyond the limit of %d bytes; remove them", b->name,
                   MOST_DIRECTIVE_BYTES);
}

/* YAML would take a comment of JavaScript's for text. In `{files: /data}` that is right, so only JSON is
 * searched. */
static fl_status check_comments(builder *b, const char *text, size_t length)
{
    size_t mark = strlen("\ufeff");
    bool has_begun = false, is_quoted = false;
    int line = 1;
    for (size_t i = length >= mark && memcmp(text, "\ufeff", mark) == 0 ? mark : 0; i + 1 < length; i++) {
        line += text[i] == '\n';
        if (is_quoted) {
            is_quoted = text[i] != '"';
            i += text[i] == '\\';
        } else if (text[i] == '/' && (text[i + 1] == '/' || text[i + 1] == '*') &&
                   (has_begun || b->names_lines)) {
            b->line = line;
            return REFUSE(b, "JSON has no comments; remove this one, or start it with # as in YAML");
        } else if (!strchr(" \t\r\n", text[i])) {
            bool is_word = text[i] >= 'a' && text[i] <= 'z';
            if (!strchr(has_begun ? "{}[]\",:0123456789+-.Etruefalsn" : "{", text[i]) ||
                (is_word && text[i + 1] == ':'))
                break;
            has_begun = true;
            is_quoted = text[i] == '"';
        }
    }
    return FL_OK;
}

/* The line of the first, or 0. */
static int line_of_false_blank(const char *text, size_t length)
{
    int line = 1;
    for (size_t i = 0; i < length; line += text[i++] == '\n')
        if (false_blank_length(text + i) > 0)
            return line;
    return 0;
}

static fl_status parse(builder *b, size_t length, fl_value **out)
{
    struct fy_diag_cfg silent;
    fy_diag_cfg_default(&silent);
    silent.fp = NULL;
    b->diagnostics = fy_diag_create(&silent);
    if (!b->diagnostics)
        return fl_fail_memory(b->err);
    fy_diag_set_collect_errors(b->diagnostics, true);
    b->parser = fy_parser_create(
        &(struct fy_parse_cfg){ .flags = FYPCF_QUIET | FYPCF_SLOPPY_FLOW_INDENTATION |
                                         (b->is_own_json ? FYPCF_JSON_FORCE : FYPCF_JSON_NONE),
                                .diag = b->diagnostics });
    fl_status status = b->parser && fy_parser_set_string(b->parser, b->text, length) == 0
                           ? build_document(b, out)
                           : fl_fail_memory(b->err);
    if (b->event)
        fy_parser_event_free(b->parser, b->event);
    fy_diag_destroy(b->diagnostics);
    fy_parser_destroy(b->parser);
    return status;
}

fl_status fl_value_from_json(fl_arena *arena, const char *json, fl_value **out, fl_error *err)
{
    *out = NULL;
    return parse(&(builder){ arena, "the JSON", json, .is_own_json = true, .err = err }, strlen(json), out);
}

fl_status fl_value_parse(fl_arena *arena, const char *name, const char *text, size_t length, fl_value **out,
                         fl_error *err)
{
    *out = NULL;
    builder b = { .arena = arena,
                  .name = name ? name : "the text",
                  .names_lines = name,
                  .text = text,
                  .line = 1,
                  .err = err };
    if (length > FL_MAX_DOCUMENT_BYTES)
        return fl_fail(err, FL_ERR_JOB, "%s is larger than the limit of %s", b.name,
                       fl_size_text(FL_MAX_DOCUMENT_BYTES).text);
    fl_status status = check_encoding(&b, text, length);
    if (status == FL_OK)
        status = check_directives(&b, text, length);
    if (status == FL_OK)
        status = check_comments(&b, text, length);
    if (status != FL_OK)
        return status;
    status = parse(&b, length, out);
    int line = status == FL_ERR_JOB && err && !b.has_blamed_blank ? line_of_false_blank(text, length) : 0;
    if (line > 0) {
        fl_error cause = *err;
        fl_error_set(err, "%s; line %d has " FALSE_BLANK, cause.message, line);
    }
    return status;
}

fl_status fl_value_load(fl_arena *arena, const char *path, fl_value **out, fl_error *err)
{
    char *text;
    size_t length;
    int number = fl_read_file(path, FL_MAX_DOCUMENT_BYTES + 1, &text, &length);
    if (number != 0)
        return fl_fail(err, FL_ERR_JOB, "cannot read '%s': %s", path, fl_strerror(number));
    fl_status status = fl_value_parse(arena, path, text, length, out, err);
    free(text);
    return status;
}
