#include "formats/coco/annotations.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "formats/coco/masks.h"
#include "formats/json.h"
#include "formats/json_memory.h"

enum {
    PIECE_BYTES = 4 << 20, /* Few enough requests for a bucket. */
    ITEM_DEPTH = 3,        /* The file, a section's list, and an item. */
    SEGMENT_DEPTH = 5
};

typedef enum key {
    OTHER,
    IMAGES,
    ANNOTATIONS,
    CATEGORIES,
    ID,
    IMAGE_ID,
    CATEGORY_ID,
    BBOX,
    ISCROWD,
    AREA,
    SEGMENTATION,
    COUNTS,
    SIZE,
    KEYPOINTS,
    NUM_KEYPOINTS,
    CAPTION,
    SEGMENTS_INFO,
    FILE_NAME,
    COCO_URL,
    HEIGHT,
    WIDTH,
    NAME,
    KEY_COUNT
} key;

#define WORD(text)                                                                                           \
    {                                                                                                        \
        sizeof(text) - 1, text                                                                               \
    }

static const struct {
    size_t size;
    const char *text;
} keys[KEY_COUNT] = {
    [IMAGES] = WORD("images"),
    [ANNOTATIONS] = WORD("annotations"),
    [CATEGORIES] = WORD("categories"),
    [ID] = WORD("id"),
    [IMAGE_ID] = WORD("image_id"),
    [CATEGORY_ID] = WORD("category_id"),
    [BBOX] = WORD("bbox"),
    [ISCROWD] = WORD("iscrowd"),
    [AREA] = WORD("area"),
    [SEGMENTATION] = WORD("segmentation"),
    [COUNTS] = WORD("counts"),
    [SIZE] = WORD("size"),
    [KEYPOINTS] = WORD("keypoints"),
    [NUM_KEYPOINTS] = WORD("num_keypoints"),
    [CAPTION] = WORD("caption"),
    [SEGMENTS_INFO] = WORD("segments_info"),
    [FILE_NAME] = WORD("file_name"),
    [COCO_URL] = WORD("coco_url"),
    [HEIGHT] = WORD("height"),
    [WIDTH] = WORD("width"),
    [NAME] = WORD("name"),
};

typedef struct parser {
    fl_json_memory memory;
    fl_arena temporary, scratch, *arena;
    fl_coco_wishes wishes;
    fl_coco *out;
    const char *fault;
    bool is_done;
    bool has_constants; /* NaN or Infinity, which Python writes and YAJL refuses. */

    int depth, item_depth;
    key section, field;
    bool is_in_runs; /* In a segmentation that is an object. */
    int values;      /* Of this field, so far. */
    size_t list;     /* Where the open list's words start, after its count; 0 if none is open. */

    /* The item that is being read. */
    fl_coco_image image;
    fl_coco_category category;
    fl_instance instance, around_segments;
    size_t first_segment;
    bool has_segments;
} parser;

static key key_of(fl_span text)
{
    for (key each = OTHER + 1; each < KEY_COUNT; each++)
        if (keys[each].size == fl_span_size(text) && memcmp(keys[each].text, text.next, keys[each].size) == 0)
            return each;
    return OTHER;
}

static void *add(parser *self, fl_pile *pile, size_t size)
{
    return fl_json_checked(&self->memory, fl_pile_add(pile, size));
}

static char *kept(parser *self, fl_span text)
{
    return fl_json_checked(&self->memory,
                           fl_arena_text(self->arena, (const char *)text.next, fl_span_size(text)));
}

static double real_of(parser *self, fl_span text)
{
    double real;
    if (!fl_json_float(&(fl_json){ .text = text }, &self->scratch, &real))
        fl_json_checked(&self->memory, NULL);
    return real;
}

/* Also 7.0 and "7", as spreadsheets and converters write it. */
static bool whole_of(fl_span text, int64_t *out)
{
    const uint8_t *point = memchr(text.next, '.', fl_span_size(text));
    for (const uint8_t *at = point; at && ++at < text.end;)
        if (*at != '0')
            return false;
    bool is_negative;
    uint64_t magnitude;
    if (!fl_json_integer((fl_span){ text.next, point ? point : text.end }, &is_negative, &magnitude) ||
        magnitude > INT64_MAX)
        return false;
    *out = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

/* "007" and "7" may name two images. */
static int64_t id_of(parser *self, fl_span text)
{
    int64_t id;
    bool is_padded = fl_span_size(text) > 1 && text.next[0] == '0' && text.next[1] != '.';
    if (!is_padded && whole_of(text, &id))
        return id;
    fl_hash hash = { 0 };
    fl_hash_bytes(&hash, text.next, fl_span_size(text));
    self->out->has_text_ids = true;
    return (int64_t)hash.low;
}

static int32_t side_of(fl_span text)
{
    int64_t side;
    return whole_of(text, &side) && side > 0 && side <= INT32_MAX ? (int32_t)side : 0;
}

static void add_word(parser *self, fl_lists *lists, fl_word word)
{
    fl_pile *words = &self->out->words;
    if (!self->list) {
        if (self->values == 0)
            lists->first = (uint32_t)words->count;
        *(fl_word *)add(self, words, sizeof word) = (fl_word){ 0 };
        self->list = words->count;
    }
    *(fl_word *)add(self, words, sizeof word) = word;
    ((fl_word *)words->items)[self->list - 1].count++;
    lists->end = (uint32_t)words->count;
    self->values++;
}

static void add_outline(parser *self, fl_outline_kind kind, double value)
{
    fl_instance *instance = &self->instance;
    bool fits = kind == FL_OUTLINE_RUNS ? value >= 0 && value <= UINT32_MAX && value == floor(value)
                                        : fabs(value) <= FL_FARTHEST_VERTEX;
    if (!fits || (instance->outline_kind != FL_OUTLINE_NONE && instance->outline_kind != kind)) {
        instance->outline_kind = FL_OUTLINE_MALFORMED;
        return;
    }
    instance->outline_kind = kind;
    add_word(self, &instance->outline,
             self->wishes.outlines_as_is ? (fl_word){ .real = (float)value }
             : kind == FL_OUTLINE_RUNS   ? (fl_word){ .count = (uint32_t)value }
                                         : (fl_word){ .whole = fl_polygon_coordinate(value) });
}

static void add_packed_runs(parser *self, fl_span text)
{
    for (fl_packed_runs runs = { text }; runs.rest.next < runs.rest.end;)
        add_outline(self, FL_OUTLINE_RUNS, (double)fl_packed_runs_take(&runs));
}

static void add_caption(parser *self, fl_span text)
{
    for (size_t at = 0; at <= fl_span_size(text); at += sizeof(fl_word)) {
        fl_word word = { 0 };
        memcpy(&word, text.next + at, FL_MIN(sizeof word, fl_span_size(text) - at));
        add_word(self, &self->instance.details, word);
    }
}

static uint32_t count_of(double value)
{
    return value >= 0 && value <= UINT32_MAX ? (uint32_t)value : 0;
}

/* What is not a number counts as NaN. */
static void take_for_instance(parser *self, fl_json_kind kind, fl_span text)
{
    fl_instance *instance = &self->instance;
    bool is_id = self->field == ID || self->field == IMAGE_ID || self->field == CATEGORY_ID;
    double value = kind == FL_JSON_FLOAT && !is_id ? real_of(self, text) : NAN;
    switch (self->field) {
    case ID:
        whole_of(text, &instance->id);
        break;
    case IMAGE_ID:
        instance->has_image = kind != FL_JSON_NULL;
        instance->image_id = id_of(self, text);
        break;
    case CATEGORY_ID:
        instance->has_label = whole_of(text, &instance->label);
        break;
    case BBOX:
        if (self->values < 4)
            instance->box[self->values] = (float)value;
        instance->has_box = ++self->values == 4;
        break;
    case ISCROWD:
        instance->is_crowd = value > 0 || (fl_span_size(text) > 0 && strchr("1tT", *text.next));
        break;
    case AREA:
        instance->area = count_of(value);
        break;
    case NUM_KEYPOINTS:
        instance->labelled_points = count_of(value);
        break;
    case SEGMENTATION:
        if (kind != FL_JSON_NULL || self->depth > self->item_depth)
            add_outline(self, FL_OUTLINE_POLYGONS, value);
        break;
    case COUNTS:
        if (kind == FL_JSON_STRING)
            add_packed_runs(self, text);
        else
            add_outline(self, FL_OUTLINE_RUNS, value);
        break;
    case SIZE:
        *(self->values++ == 0 ? &instance->run_height : &instance->run_width) = side_of(text);
        break;
    case KEYPOINTS:
        if (kind == FL_JSON_NULL && self->depth == self->item_depth)
            break;
        instance->has_bad_details |= !isfinite((float)value);
        add_word(self, &instance->details, (fl_word){ .real = (float)value });
        break;
    case CAPTION:
        if (kind == FL_JSON_STRING && self->values == 0)
            add_caption(self, text);
        break;
    default:
        break;
    }
}

/* LVIS has no file names, and its addresses end as COCO's folders are laid out: .../train2017/NAME.jpg. */
static fl_span last_two_parts(fl_span url)
{
    const uint8_t *start = url.end;
    for (int slashes = 0; start > url.next && (slashes += start[-1] == '/') < 2;)
        start--;
    return (fl_span){ start, url.end };
}

static void take_for_image(parser *self, fl_json_kind kind, fl_span text)
{
    fl_coco_image *image = &self->image;
    bool is_name =
        kind == FL_JSON_STRING && fl_span_size(text) > 0 && !memchr(text.next, 0, fl_span_size(text));
    if (self->field == ID && (image->has_id = kind != FL_JSON_NULL))
        image->id = id_of(self, text);
    else if (self->field == FILE_NAME && is_name)
        image->file_name = kept(self, text);
    else if (self->field == COCO_URL && is_name && !image->file_name)
        image->file_name = kept(self, last_two_parts(text));
    else if (self->field == HEIGHT)
        image->extent.height = side_of(text);
    else if (self->field == WIDTH)
        image->extent.width = side_of(text);
}

static void take_for_category(parser *self, fl_json_kind kind, fl_span text)
{
    fl_coco_category *category = &self->category;
    if (self->field == ID) {
        category->has_id = whole_of(text, &category->id);
    } else if (self->field == NAME) {
        category->name = kept(self, text);
    } else if (self->field == KEYPOINTS && kind != FL_JSON_NULL) {
        category->keypoints =
            fl_json_checked(&self->memory, fl_arena_grow(self->arena, category->keypoints,
                                                         category->keypoint_count, sizeof(char *)));
        category->keypoints[category->keypoint_count++] = kept(self, text);
    }
}

static int take(parser *self, fl_json_kind kind, const void *bytes, size_t size)
{
    if (self->field == OTHER)
        return true;
    fl_span text = { bytes, (const uint8_t *)bytes + size };
    (self->section == ANNOTATIONS ? take_for_instance
     : self->section == IMAGES    ? take_for_image
                                  : take_for_category)(self, kind, text);
    return true;
}

static int on_null(void *self)
{
    return take(self, FL_JSON_NULL, "", 0);
}

static int on_bool(void *self, int truth)
{
    return take(self, FL_JSON_BOOL, truth ? "1" : "0", 1);
}

static int on_number(void *self, const char *text, size_t size)
{
    return take(self, FL_JSON_FLOAT, text, size);
}

static int on_string(void *self, const unsigned char *text, size_t size)
{
    return take(self, FL_JSON_STRING, text, size);
}

static bool is_wanted(const parser *self, key field)
{
    return field == SEGMENTATION ? self->wishes.outlines
           : field == KEYPOINTS  ? self->wishes.keypoints
           : field == CAPTION    ? self->wishes.captions
                                 : field != COUNTS && field != SIZE;
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    parser *self = context;
    key found = key_of((fl_span){ text, text + size });
    bool is_in_runs =
        self->depth == self->item_depth + 1 && (self->field == SEGMENTATION || self->is_in_runs);
    if (self->depth == 1)
        self->section = found <= CATEGORIES ? found : OTHER;
    if (self->depth == self->item_depth && self->section != OTHER)
        self->field = is_wanted(self, found) ? found : OTHER;
    else
        self->field = is_in_runs && (found == COUNTS || found == SIZE) ? found : OTHER;
    self->is_in_runs = is_in_runs;
    self->values = 0;
    self->list = 0;
    if (self->field == SEGMENTS_INFO && self->section == ANNOTATIONS && self->item_depth == ITEM_DEPTH)
        self->has_segments = true;
    return true;
}

static int on_object(void *context)
{
    parser *self = context;
    if (++self->depth == ITEM_DEPTH) {
        self->image = (fl_coco_image){ 0 };
        self->category = (fl_coco_category){ 0 };
        self->instance = (fl_instance){ 0 };
        self->first_segment = self->out->instances.count;
        self->has_segments = false;
    } else if (self->depth == SEGMENT_DEPTH && self->field == SEGMENTS_INFO && self->has_segments) {
        self->around_segments = self->instance;
        self->instance = (fl_instance){ 0 };
        self->item_depth = SEGMENT_DEPTH;
    }
    return true;
}

static void end_annotation(parser *self)
{
    fl_pile *instances = &self->out->instances;
    if (!self->has_segments || self->item_depth == SEGMENT_DEPTH)
        *(fl_instance *)add(self, instances, sizeof(fl_instance)) = self->instance;
    if (self->item_depth == SEGMENT_DEPTH) {
        self->instance = self->around_segments;
        self->item_depth = ITEM_DEPTH;
        self->field = SEGMENTS_INFO;
        return;
    }
    for (size_t i = self->first_segment; self->has_segments && i < instances->count; i++) {
        fl_instance *segment = (fl_instance *)instances->items + i;
        segment->image_id = self->instance.image_id;
        segment->has_image = self->instance.has_image;
    }
}

static int on_object_end(void *context)
{
    parser *self = context;
    fl_coco *out = self->out;
    self->field = OTHER;
    if (self->depth-- != self->item_depth)
        return true;
    if (self->section == ANNOTATIONS)
        end_annotation(self);
    else if (self->section == IMAGES)
        *(fl_coco_image *)add(self, &out->images, sizeof self->image) = self->image;
    else if (self->section == CATEGORIES)
        *(fl_coco_category *)add(self, &out->categories, sizeof self->category) = self->category;
    self->is_done = self->wishes.only_first && out->images.count > 0 && out->instances.count > 0;
    return !self->is_done;
}

static int on_list(void *context)
{
    parser *self = context;
    if (self->depth++ == 0)
        self->fault =
            "it is a list, as a detector's results are, and no object with `images` and `annotations`";
    return !self->fault;
}

/* Keypoints may come as triples, but each inner list of a segmentation is a polygon. */
static int on_list_end(void *context)
{
    parser *self = context;
    self->depth--;
    if (self->field == SEGMENTATION)
        self->list = 0;
    return true;
}

/* Where the pieces so far have left off. */
typedef struct disguise {
    bool is_in_string, is_escaped;
    const char *expected, *written; /* The rest of a constant, and of what takes its place. */
} disguise;

/* NaN becomes a text, and so no number, and Infinity a number that overflows. */
static void disguise_constants(disguise *state, uint8_t *text, size_t size)
{
    for (uint8_t *at = text; at < text + size; at++) {
        if (!state->is_in_string && !*state->expected && (*at == 'N' || *at == 'I')) {
            state->expected = *at == 'N' ? "NaN" : "Infinity";
            state->written = *at == 'N' ? "\" \"" : "1e999999";
        }
        if (*state->expected) {
            *at = *at == (uint8_t)*state->expected++ ? (uint8_t)*state->written : 1;
            state->written++;
            continue;
        }
        state->is_in_string ^= *at == '"' && !state->is_escaped;
        state->is_escaped = *at == '\\' && !state->is_escaped;
    }
}

static fl_status run(parser *self, fl_byte_input input, fl_error *err)
{
    static const yajl_callbacks callbacks = { on_null,       on_bool,   NULL,       NULL,
                                              on_number,     on_string, on_object,  on_key,
                                              on_object_end, on_list,   on_list_end };
    if (setjmp(self->memory.exhausted))
        return fl_fail_memory(err);
    yajl_handle yajl = fl_json_parser(&self->memory, &callbacks, self);
    uint8_t *piece = fl_json_checked(&self->memory, fl_arena_alloc(&self->temporary, PIECE_BYTES));
    disguise constants = { .expected = "" };
    for (size_t offset = 0, got = PIECE_BYTES; got == PIECE_BYTES; offset += got) {
        if (!input.read(input.self, piece, PIECE_BYTES, offset, &got))
            return fl_fail(err, FL_ERR_DATA, "it cannot be read");
        if (self->has_constants)
            disguise_constants(&constants, piece, got);
        fl_span text = { piece, piece + got };
        text = offset == 0 ? fl_without_bom(text) : text;
        fl_arena_reset(&self->scratch);
        if (yajl_parse(yajl, text.next, fl_span_size(text)) != yajl_status_ok)
            return self->is_done ? FL_OK
                   : self->fault ? fl_fail(err, FL_ERR_DATA, "%s", self->fault)
                                 : fl_json_fail(yajl, offset + yajl_get_bytes_consumed(yajl), err);
        if (FL_MAX(self->out->words.count, self->out->instances.count) > INT32_MAX)
            return fl_fail(err, FL_ERR_DATA,
                           "it has more than the limit of 2,147,483,647 coordinates; divide it");
    }
    return yajl_complete_parse(yajl) == yajl_status_ok
               ? FL_OK
               : fl_fail(err, FL_ERR_DATA, "its JSON is cut short; fetch it again");
}

fl_status fl_coco_parse(fl_byte_input input, fl_coco_wishes wishes, fl_arena *arena, fl_coco *out,
                        fl_error *err)
{
    fl_pile *piles[] = { &out->images, &out->categories, &out->instances, &out->words };
    fl_status status = FL_OK;
    for (size_t i = 0; i < FL_COUNT_OF(piles) && status == FL_OK; i++)
        status = fl_arena_on_free(arena, fl_pile_free, piles[i], err);
    /* Looking for those constants takes time, so it is tried only on a file that has failed. */
    for (int attempt = 0; attempt < 2 && status == (attempt ? FL_ERR_DATA : FL_OK); attempt++) {
        parser self = {
            .arena = arena, .wishes = wishes, .out = out, .has_constants = attempt, .item_depth = ITEM_DEPTH
        };
        self.memory.arena = &self.temporary;
        for (size_t i = 0; i < FL_COUNT_OF(piles); i++)
            piles[i]->count = 0;
        status = run(&self, input, err);
        fl_arena_free(&self.temporary);
        fl_arena_free(&self.scratch);
    }
    return status;
}
