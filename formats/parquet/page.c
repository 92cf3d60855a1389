#include "formats/parquet/page.h"

#include <stdlib.h>

#include <isa-l/crc.h>

#include "base/numbers.h"
#include "base/text.h"

enum {
    /* Beyond this, a piece of a Snappy stream is too much to inflate for one row. */
    LARGEST_PIECE = 1 << 20
};

/* After a failure, each step does nothing. */
typedef struct decoder {
    const fl_parquet_stored_page *stored;
    const fl_parquet_leaf *leaf;
    fl_arena *scratch;
    fl_parquet_page *page;
    fl_span levels, values; /* What is left of them. In version 1 the levels start `values`. */
    uint64_t room;
    fl_status status;
    fl_error *err;
} decoder;

#define SIZE_OF(page, part)                                                                                  \
    (page)->sizes[(offsetof(fl_parquet_page, part) - offsetof(fl_parquet_page, parts)) / sizeof(void *)]
#define SET_PART(page, part, memory, size) ((page)->part = (memory), SIZE_OF(page, part) = (uint32_t)(size))

static bool require(decoder *self, bool is_sound, const char *what)
{
    if (!is_sound && self->status == FL_OK)
        self->status = fl_fail(self->err, FL_ERR_DATA, "a page's %s are damaged", what);
    return self->status == FL_OK;
}

static void refuse_encoding(decoder *self, fl_parquet_encoding encoding)
{
    self->status = fl_fail(self->err, FL_ERR_DATA, "a page has the encoding %d%s, which cannot be read there",
                           (int)encoding, encoding == FL_PARQUET_OLD_BITS ? " (BIT_PACKED)" : "");
}

/* A few bytes can stand for billions of values, so all that is decoded counts towards the limit. */
static void *allocate_for(decoder *self, fl_parquet_step step, uint64_t count, uint64_t width)
{
    if (self->status == FL_OK && count * width > self->room)
        self->status = fl_fail(self->err, FL_ERR_DATA, "a page's values are larger than the limit of %s",
                               fl_size_text(FL_PARQUET_LARGEST_PAGE).text);
    if (self->status != FL_OK)
        return NULL;
    self->room -= count * width;
    void *memory = step == FL_PARQUET_STEPS ? fl_arena_alloc(self->scratch, count * width + FL_PARQUET_SLACK)
                                            : fl_parquet_buffer(self->stored->buffers, step, count * width);
    if (!memory)
        self->status = fl_fail_memory(self->err);
    return memory;
}

static void *allocate(decoder *self, uint64_t count, uint64_t width)
{
    return allocate_for(self, FL_PARQUET_STEPS, count, width);
}

static decoder begin(const fl_parquet_stored_page *stored, fl_arena *scratch, fl_parquet_page *page,
                     fl_error *err)
{
    const fl_parquet_header *header = &stored->header;
    uint32_t level_bytes = header->repetition_bytes + header->definition_bytes;
    fl_span levels = { stored->body.next, stored->body.next + level_bytes };
    decoder self = {
        stored, stored->leaf, scratch, page, levels, { levels.end, stored->body.end }, .err = err
    };
    bool is_plain = header->is_uncompressed || self.values.next == self.values.end;
    *page = (fl_parquet_page){ header->level_count, header->level_count, header->level_count,
                               .codec = is_plain ? FL_PARQUET_UNCOMPRESSED : stored->codec };
    if (header->has_checksum &&
        crc32_gzip_refl(0, stored->body.next, header->stored_size) != header->checksum)
        self.status = fl_fail(err, FL_ERR_DATA, "a page fails its checksum");
    if (page->codec != FL_PARQUET_UNCOMPRESSED) {
        size_t size = self.room = header->inflated_size - level_bytes;
        uint8_t *inflated = allocate_for(&self, FL_PARQUET_INFLATING, size, 1);
        if (inflated) {
            self.status = fl_parquet_inflate(page->codec, self.values, inflated, size, scratch, err);
            self.values = (fl_span){ inflated, inflated + size };
        }
    }
    self.room = FL_PARQUET_LARGEST_PAGE;
    return self;
}

static bool take_sized(fl_span *bytes, fl_span *out)
{
    uint32_t size;
    if (!fl_take_bytes(bytes, sizeof size, out))
        return false;
    memcpy(&size, out->next, sizeof size);
    return fl_take_bytes(bytes, size, out);
}

/* NULL also if they are all `most`. */
static uint8_t *take_levels(decoder *self, int most, uint32_t size, fl_parquet_encoding encoding)
{
    fl_span runs = { 0 };
    uint32_t count = self->page->level_count;
    if (self->status != FL_OK)
        return NULL;
    if (self->stored->header.type == FL_PARQUET_DATA_PAGE_2)
        fl_take_bytes(&self->levels, size, &runs);
    else if (most > 0 && encoding != FL_PARQUET_RUNS)
        refuse_encoding(self, encoding);
    else if (most > 0)
        require(self, take_sized(&self->values, &runs), "levels");
    if (self->status != FL_OK || most == 0 || fl_runs_are_full(runs, most, count))
        return NULL;
    uint8_t *levels = allocate(self, count, 1);
    return levels && require(self, fl_take_small_runs(&runs, most, levels, count), "levels") ? levels : NULL;
}

static uint32_t count_of(const uint8_t *levels, uint32_t from, uint32_t to, uint8_t level)
{
    uint32_t count = 0;
    for (const uint8_t *at = levels + from; at < levels + to; at++)
        count += *at == level;
    return count;
}

static void take_repetitions(decoder *self)
{
    const fl_parquet_header *header = &self->stored->header;
    fl_parquet_page *page = self->page;
    int depth = self->leaf->leaf.depth;
    uint32_t count = page->level_count;
    uint8_t *levels = take_levels(self, depth, header->repetition_bytes, header->repetition_encoding);
    if (depth > 0 && !levels && (levels = allocate(self, count, 1)))
        memset(levels, depth, count);
    if (!levels)
        return;
    page->row_count = count_of(levels, 0, count, 0);
    uint32_t *firsts = allocate(self, page->row_count + 1, sizeof *firsts);
    if (!firsts)
        return;
    for (uint32_t row = 0, at = 0; row < page->row_count; at++)
        firsts[row++] = at = (uint32_t)((uint8_t *)memchr(levels + at, 0, count - at) - levels);
    firsts[page->row_count] = count;
    SET_PART(page, first_levels, firsts, (page->row_count + 1) * sizeof *firsts);
    if (depth > 1)
        SET_PART(page, repetitions, levels, count);
}

static void take_definitions(decoder *self)
{
    const fl_parquet_header *header = &self->stored->header;
    fl_parquet_page *page = self->page;
    uint8_t top = (uint8_t)fl_parquet_top_level(self->leaf);
    uint8_t *levels = take_levels(self, top, header->definition_bytes, header->definition_encoding);
    if (!levels || (page->value_count = count_of(levels, 0, page->level_count, top)) == page->level_count)
        return;
    uint32_t *firsts = allocate(self, page->row_count + 1, sizeof *firsts), values = 0;
    if (!firsts)
        return;
    for (uint32_t row = 0, from = 0; page->first_levels && row <= page->row_count; row++) {
        firsts[row] = values += count_of(levels, from, page->first_levels[row], top);
        from = page->first_levels[row];
    }
    for (uint32_t row = 0; !page->first_levels && row <= page->row_count; row++) {
        firsts[row] = values;
        values += row < page->row_count && levels[row] == top;
    }
    SET_PART(page, definitions, levels, page->level_count);
    SET_PART(page, first_values, firsts, (page->row_count + 1) * sizeof *firsts);
}

static uint32_t *take_numbers(decoder *self, uint32_t limit)
{
    uint32_t count = self->page->value_count, *numbers = allocate(self, count, sizeof *numbers);
    return numbers &&
                   require(self, fl_take_numbers(&self->values, limit, numbers, count), "dictionary numbers")
               ? numbers
               : NULL;
}

/* With room for one more. */
static uint32_t *take_lengths(decoder *self)
{
    uint32_t count = self->page->value_count, *lengths = allocate(self, count, sizeof *lengths);
    return lengths && require(self, fl_take_deltas(&self->values, sizeof *lengths, lengths, count), "lengths")
               ? lengths
               : NULL;
}

/* DELTA_BYTE_ARRAY: each string starts as the last one does, for a stated length. */
static uint8_t *take_shared_strings(decoder *self, uint32_t **starts)
{
    uint32_t count = self->page->value_count, *shared = take_lengths(self), *own = take_lengths(self);
    uint64_t size = 0, stored = 0;
    for (uint64_t i = 0, last = 0; own && i < count && require(self, shared[i] <= last, "lengths"); i++) {
        last = (uint64_t)shared[i] + own[i];
        size += last;
        stored += own[i];
        require(self, stored <= fl_span_size(self->values), "lengths");
    }
    uint8_t *bytes = allocate_for(self, FL_PARQUET_DECODING, size, 1);
    if (!bytes || !shared || !own)
        return NULL;
    for (uint32_t i = 0, at = 0, last = 0; i < count; i++) {
        memcpy(bytes + at, bytes + last, shared[i]);
        memcpy(bytes + at + shared[i], self->values.next, own[i]);
        self->values.next += own[i];
        last = at;
        at += shared[i] + own[i];
        own[i] = last;
    }
    own[count] = (uint32_t)size;
    *starts = own;
    return bytes;
}

/* These two count from `origin`, where the inflated bytes start. */
static uint32_t *take_plain_strings(decoder *self, const uint8_t *origin)
{
    uint32_t count = self->page->value_count;
    require(self, count <= fl_span_size(self->values) / sizeof(uint32_t), "strings");
    uint32_t *starts = allocate(self, count + 1, sizeof *starts);
    fl_span string;
    for (uint32_t i = 0; starts && i <= count; i++) {
        starts[i] = (uint32_t)(self->values.next - origin);
        if (i < count && !require(self, take_sized(&self->values, &string), "strings"))
            return NULL;
    }
    self->page->gap = sizeof(uint32_t);
    return starts;
}

static uint32_t *take_joined_strings(decoder *self, const uint8_t *origin)
{
    uint32_t count = self->page->value_count, *starts = take_lengths(self);
    fl_span string;
    for (uint32_t i = 0; starts && i <= count; i++) {
        uint32_t length = i < count ? starts[i] : 0;
        starts[i] = (uint32_t)(self->values.next - origin);
        if (!require(self, fl_take_bytes(&self->values, length, &string), "lengths"))
            return NULL;
    }
    return starts;
}

static void take_strings(decoder *self, fl_parquet_encoding encoding, const uint8_t *origin)
{
    fl_parquet_page *page = self->page;
    const uint8_t *bytes = origin;
    uint32_t *starts = NULL;
    if (encoding == FL_PARQUET_DICTIONARY)
        SET_PART(page, numbers, take_numbers(self, UINT32_MAX), page->value_count * sizeof(uint32_t));
    else if (encoding == FL_PARQUET_PLAIN)
        starts = take_plain_strings(self, origin);
    else if (encoding == FL_PARQUET_DELTA_LENGTHS)
        starts = take_joined_strings(self, origin);
    else if (encoding == FL_PARQUET_DELTA_BYTES)
        bytes = take_shared_strings(self, &starts);
    else
        refuse_encoding(self, encoding);
    if (!starts)
        return;
    SET_PART(page, starts, starts, (page->value_count + 1) * sizeof *starts);
    SET_PART(page, bytes, bytes, starts[page->value_count]);
    if (bytes == origin) {
        page->stored_size = (uint32_t)(self->stored->body.end - self->levels.end);
        page->stored_at = self->stored->header.size + self->stored->header.stored_size - page->stored_size;
    }
}

static const uint8_t *look_up(decoder *self, size_t width)
{
    const fl_parquet_page *dictionary = self->stored->dictionary;
    uint32_t count = self->page->value_count;
    uint32_t *numbers = take_numbers(self, dictionary ? dictionary->value_count : 0);
    uint8_t *values = allocate_for(self, FL_PARQUET_DECODING, count, width);
    if (values && dictionary)
        fl_gather(dictionary->bytes, width, numbers, values, count);
    return values;
}

static const uint8_t *take_shared_bytes(decoder *self, size_t width)
{
    uint32_t *starts = NULL;
    const uint8_t *values = take_shared_strings(self, &starts);
    for (uint32_t i = 0; values && i <= self->page->value_count; i++)
        require(self, starts[i] == i * width, "lengths");
    return values;
}

/* As values of the type that the file stores, which has `width` bytes. */
static const uint8_t *take_stored_values(decoder *self, fl_parquet_encoding encoding, size_t width)
{
    fl_parquet_type type = self->leaf->type;
    uint32_t count = self->page->value_count;
    fl_span span = { 0 };
    if (encoding == FL_PARQUET_PLAIN && type != FL_PARQUET_BOOLEAN)
        return require(self, fl_take_bytes(&self->values, count * width, &span), "values") ? span.next : NULL;
    if (encoding == FL_PARQUET_DELTA_BYTES && type == FL_PARQUET_FIXED_BYTES)
        return take_shared_bytes(self, width);
    uint8_t *values = allocate_for(self, FL_PARQUET_DECODING, count, width);
    if (!values)
        return NULL;
    if (encoding == FL_PARQUET_PLAIN)
        require(self, fl_take_bits(&self->values, values, count), "values");
    else if (encoding == FL_PARQUET_RUNS && type == FL_PARQUET_BOOLEAN)
        require(self, take_sized(&self->values, &span) && fl_take_small_runs(&span, 1, values, count),
                "values");
    else if (encoding == FL_PARQUET_DELTAS && (type == FL_PARQUET_INT32 || type == FL_PARQUET_INT64))
        require(self, fl_take_deltas(&self->values, width, values, count), "values");
    else if (encoding == FL_PARQUET_SPLIT_BYTES && type != FL_PARQUET_BOOLEAN)
        require(self, fl_take_split(&self->values, width, values, count), "values");
    else
        refuse_encoding(self, encoding);
    return values;
}

static const uint8_t *narrow(decoder *self, const uint8_t *wide, size_t width)
{
    size_t count = self->page->value_count;
    uint8_t *values = allocate(self, count, width);
    for (size_t i = 0; values && width == 1 && i < count; i++)
        values[i] = wide[4 * i];
    for (size_t i = 0; values && width == 2 && i < count; i++)
        memcpy(values + 2 * i, wide + 4 * i, 2);
    return values;
}

static void take_fixed_values(decoder *self, fl_parquet_encoding encoding)
{
    size_t width = fl_leaf_width(&self->leaf->leaf);
    size_t stored_width = self->leaf->type == FL_PARQUET_INT32 ? sizeof(int32_t) : width;
    const uint8_t *values = encoding == FL_PARQUET_DICTIONARY
                                ? look_up(self, width)
                                : take_stored_values(self, encoding, stored_width);
    if (values && encoding != FL_PARQUET_DICTIONARY && stored_width != width)
        values = narrow(self, values, width);
    SET_PART(self->page, bytes, values, self->page->value_count * width);
}

fl_status fl_parquet_page_decode(const fl_parquet_stored_page *stored, fl_arena *scratch,
                                 fl_parquet_page *page, fl_error *err)
{
    decoder self = begin(stored, scratch, page, err);
    const uint8_t *origin = self.values.next;
    fl_parquet_encoding encoding = stored->header.encoding;
    if (stored->header.type == FL_PARQUET_DICTIONARY_PAGE) {
        require(&self, encoding == FL_PARQUET_PLAIN || encoding == FL_PARQUET_OLD_DICTIONARY, "values");
        encoding = FL_PARQUET_PLAIN;
    } else {
        take_repetitions(&self);
        take_definitions(&self);
        encoding = encoding == FL_PARQUET_OLD_DICTIONARY ? FL_PARQUET_DICTIONARY : encoding;
    }
    if (self.status != FL_OK || page->value_count == 0)
        return self.status;
    if (stored->leaf->leaf.kind == FL_LEAF_FIXED)
        take_fixed_values(&self, encoding);
    else
        take_strings(&self, encoding, origin);
    return self.status;
}

fl_status fl_parquet_page_count_rows(const fl_parquet_stored_page *stored, fl_arena *scratch, uint32_t *rows,
                                     fl_error *err)
{
    fl_parquet_page page;
    decoder self = begin(stored, scratch, &page, err);
    take_repetitions(&self);
    *rows = page.row_count;
    return self.status;
}

fl_status fl_parquet_page_outline(const fl_parquet_stored_page *stored, fl_arena *scratch,
                                  fl_parquet_page *page, fl_error *err)
{
    if (page->stored_size == 0 || page->codec > FL_PARQUET_SNAPPY)
        return FL_OK;
    const fl_parquet_header *header = &stored->header;
    uint32_t count = 1;
    fl_snappy_cut *cuts =
        page->codec == FL_PARQUET_UNCOMPRESSED
            ? fl_arena_new(scratch, count, sizeof *cuts)
            : fl_snappy_find_cuts((fl_span){ stored->body.end - page->stored_size, stored->body.end },
                                  header->inflated_size - (header->stored_size - page->stored_size), scratch,
                                  &count);
    if (!cuts)
        return fl_fail_memory(err);
    for (uint32_t i = 1; i < count; i++)
        if (cuts[i].inflated - cuts[i - 1].inflated > LARGEST_PIECE)
            return FL_OK;
    page->cut_count = count;
    SET_PART(page, cuts, cuts, count * sizeof *cuts);
    SET_PART(page, bytes, NULL, 0);
    return FL_OK;
}

size_t fl_parquet_packed_size(const fl_parquet_page *page)
{
    size_t size = sizeof *page;
    for (int i = 0; i < FL_PARQUET_PAGE_PARTS; i++)
        size += fl_round_up(page->sizes[i], sizeof(uint64_t));
    return size;
}

void fl_parquet_page_link(fl_parquet_page *page)
{
    const char *next = (const char *)(page + 1);
    for (int i = 0; i < FL_PARQUET_PAGE_PARTS; i++) {
        page->parts[i] = page->sizes[i] > 0 ? next : NULL;
        next += fl_round_up(page->sizes[i], sizeof(uint64_t));
    }
}

fl_parquet_page *fl_parquet_page_pack(const fl_parquet_page *page, void *memory)
{
    fl_parquet_page *packed = memcpy(memory, page, sizeof *page);
    fl_parquet_page_link(packed);
    for (int i = 0; i < FL_PARQUET_PAGE_PARTS; i++) {
        char *part = (char *)packed->parts[i];
        if (part)
            memset(mempcpy(part, page->parts[i], page->sizes[i]), 0, -page->sizes[i] % sizeof(uint64_t));
    }
    return packed;
}

/* The step whose buffer has the page's bytes and little else, or FL_PARQUET_STEPS. */
static int step_holding(const fl_parquet_page *page, const fl_parquet_buffers *buffers)
{
    for (int step = 0; page->bytes && step < FL_PARQUET_STEPS; step++)
        if ((uintptr_t)page->bytes - (uintptr_t)buffers->memory[step] < buffers->capacities[step] &&
            SIZE_OF(page, bytes) > buffers->capacities[step] / 3)
            return step;
    return FL_PARQUET_STEPS;
}

fl_parquet_page *fl_parquet_page_keep(const fl_parquet_page *page, fl_parquet_buffers *buffers,
                                      uint8_t **memory, size_t *size)
{
    int step = step_holding(page, buffers);
    if (step == FL_PARQUET_STEPS) {
        *size = fl_parquet_packed_size(page);
        return (*memory = malloc(*size)) ? fl_parquet_page_pack(page, *memory) : NULL;
    }
    fl_parquet_page rest = *page;
    SET_PART(&rest, bytes, NULL, 0);
    size_t start = (size_t)(page->bytes - buffers->memory[step]);
    size_t end = fl_round_up(start + SIZE_OF(page, bytes), sizeof(uint64_t));
    *size = FL_MAX(end + fl_parquet_packed_size(&rest), buffers->capacities[step]);
    if (!(*memory = realloc(buffers->memory[step], *size)))
        return NULL;
    buffers->memory[step] = NULL;
    buffers->capacities[step] = 0;
    fl_parquet_page *kept = fl_parquet_page_pack(&rest, *memory + end);
    kept->bytes = *memory + start;
    return kept;
}
