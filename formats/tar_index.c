#include "formats/tar_index.h"

#include "base/numbers.h"
#include "formats/tar.h"

/* Empty at the line's end. */
static fl_span take_word(fl_span *line)
{
    while (line->next < line->end && (*line->next == ' ' || *line->next == '\t' || *line->next == '\r'))
        line->next++;
    fl_span word = { line->next, line->next };
    while (word.end < line->end && *word.end != ' ' && *word.end != '\t' && *word.end != '\r')
        word.end++;
    line->next = word.end;
    return word;
}

static bool take_number(fl_span *line, uint64_t *out)
{
    fl_span word = take_word(line);
    bool is_number = fl_span_size(word) > 0 && fl_span_size(word) < 18;
    for (*out = 0; is_number && word.next < word.end; word.next++) {
        is_number = *word.next >= '0' && *word.next <= '9';
        *out = *out * 10 + (uint64_t)(*word.next & 15);
    }
    return is_number;
}

static fl_span take_line(fl_span *text)
{
    const uint8_t *end = memchr(text->next, '\n', fl_span_size(*text));
    fl_span line = { text->next, end ? end : text->end };
    text->next = end ? end + 1 : text->end;
    return line;
}

/* Spaces in a name are not escaped, so it is taken to end with its field. */
static bool take_name(fl_span *line, fl_span field)
{
    size_t size = fl_span_size(field);
    for (fl_span word; fl_span_size(word = take_word(line)) > 0;)
        if (fl_span_size(word) > size && *(word.end - size - 1) == '.' &&
            memcmp(word.end - size, field.next, size) == 0)
            return true;
    return false;
}

/* A line has FIELD OFFSET SIZE for each member, and from version 1.2 on its name. Gives 0 if it is damaged.
 */
static uint64_t end_of_sample(fl_span line, bool has_names)
{
    uint64_t end = 0, offset, size;
    for (fl_span field; fl_span_size(field = take_word(&line)) > 0;
         end = FL_MAX(end, offset + fl_tar_padded(size)))
        if (!take_number(&line, &offset) || !take_number(&line, &size) ||
            (has_names && !take_name(&line, field)))
            return 0;
    return end;
}

static fl_status parse_dali(fl_span text, fl_arena *arena, fl_tar_index *out, fl_error *err)
{
    fl_span head = take_line(&text), version = take_word(&head);
    uint64_t count;
    if (!fl_span_is(version, "v1.1") && !fl_span_is(version, "v1.2"))
        return fl_fail(err, FL_ERR_DATA, "its version is not v1.1 or v1.2");
    if (!take_number(&head, &count) || count > fl_span_size(text))
        return fl_fail(err, FL_ERR_DATA, "it is cut short, or its first line is damaged");
    *out = (fl_tar_index){ count, fl_arena_new(arena, count + 1, sizeof *out->bounds), true };
    if (!out->bounds)
        return fl_fail_memory(err);
    for (size_t i = 1; i <= count; i++)
        if ((out->bounds[i] = end_of_sample(take_line(&text), fl_span_is(version, "v1.2"))) == 0)
            return fl_fail(err, FL_ERR_DATA, "its line %zu is damaged or missing", i + 1);
    return FL_OK;
}

/* Where each sample starts, and the last ends. */
static fl_status parse_energon(const char *bytes, size_t length, fl_arena *arena, fl_tar_index *out,
                               fl_error *err)
{
    if (length == 0 || length % sizeof *out->bounds != 0)
        return fl_fail(err, FL_ERR_DATA, "it is neither DALI's index nor Energon's");
    *out = (fl_tar_index){ length / sizeof *out->bounds - 1, fl_arena_alloc(arena, length) };
    if (!out->bounds)
        return fl_fail_memory(err);
    memcpy(out->bounds, bytes, length);
    out->has_ends = out->bounds[0] == 0;
    out->bounds[0] = 0;
    return FL_OK;
}

fl_status fl_tar_index_parse(const char *text, size_t length, uint64_t archive_size, fl_arena *arena,
                             fl_tar_index *out, fl_error *err)
{
    fl_span all = { (const uint8_t *)text, (const uint8_t *)text + length };
    /* Energon's first offset is a multiple of 512, so its first byte is 0. */
    fl_status status =
        *text == 'v' ? parse_dali(all, arena, out, err) : parse_energon(text, length, arena, out, err);
    for (size_t i = 1; status == FL_OK && i <= out->count; i++)
        if (out->bounds[i] <= out->bounds[i - 1] || out->bounds[i] % FL_TAR_BLOCK != 0 ||
            out->bounds[i] > archive_size)
            return fl_fail(err, FL_ERR_DATA, "its sample %zu is out of order, or does not lie in the archive",
                           i - 1);
    return status;
}
