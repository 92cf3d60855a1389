/* libFuzzer's entry. FUZZ_TARGET names a parser, and the current folder holds the files that test_fuzz.py
 * wrote. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "cache/row_format.h"
#include "feedline/feedline.h"
#include "formats/codecs.h"
#include "formats/example.h"
#include "formats/huggingface.h"
#include "formats/jpeg.h"
#include "formats/mindrecord/row.h"
#include "formats/parquet/page.h"
#include "formats/png.h"
#include "formats/tar_samples.h"
#include "formats/tensor_proto.h"
#include "formats/tfrecord.h"
#include "formats/voc.h"
#include "readers/json_columns.h"
#include "readers/mindrecord/file.h"
#include "readers/records/gaps.h"
#include "readers/unfinished.h"
#include "readers/webdataset/energon.h"
#include "tests/fuzz/server.h"
#include "tests/fuzz/sharing.h"
#include "tests/fuzz/stores.h"
#include "writers/bucket/objects.h"
#include "writers/ledger.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define RECORDS "{tfrecord: {files: records}}"

enum {
    MOST_ITEMS = 8,
    MOST_PIXELS = 1 << 20
};

/* The library waits for a new file's clock tick to pass, which would leave the fuzzer 90 runs a second. */
void skip_settling(int64_t changed_ns) __asm__("__wrap_fl_stamp_settle");

void skip_settling(int64_t changed_ns)
{
}

static void write_file(const char *path, const void *bytes, size_t size)
{
    /* ext4 waits for the disk when a file is truncated and written again. */
    remove(path);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        abort();
}

/* Gives the number of items that came before any error. */
static int run(const char *text, const char *state)
{
    fl_error err;
    fl_job *job = NULL;
    fl_iterator *iterator = NULL;
    int items = 0;
    fl_status status = fl_job_parse(text, &job, &err);
    if (status == FL_OK) {
        fl_job_set_workers(job, 1);
        fl_job_set_epochs(job, 1);
        status = fl_iterator_create(job, &iterator, &err);
    }
    char *merged = NULL;
    if (status == FL_OK && state) {
        status = fl_iterator_restore(iterator, state, &err);
        /* Whatever a shared file holds, a rank can save into it. */
        if (fl_iterator_save_into(iterator, state, (int)(strlen(state) % 2), &merged, &err) != FL_OK)
            abort();
    }
    free(merged);
    for (fl_batch *batch; status == FL_OK && items < MOST_ITEMS; items += status == FL_OK)
        if ((status = fl_iterator_next(iterator, &batch, &err)) == FL_OK)
            fl_batch_release(batch);
    fl_iterator_free(iterator);
    fl_job_free(job);
    return items;
}

/* With its checksums, which the fuzzer could not guess. */
static void example(const char *payload, size_t size)
{
    uint8_t *frame = malloc(size + FL_FRAME_OVERHEAD);
    memcpy(frame + FL_FRAME_HEADER, payload, size);
    fl_frame_seal(frame, size);
    write_file("input", frame, size + FL_FRAME_OVERHEAD);
    free(frame);
    run("{source: {tfrecord: {files: input}}, stages: [repeat: 2, batch: 2]}", NULL);
    run("{source: {tfrecord: {files: input, columns: [name, steps], lists: [name, steps], nullable: [name, "
        "steps]}}, "
        "stages: [repeat: 2, batch: 2, pad_lists: {column: steps}]}",
        NULL);
}

/* It is planned and not run, and never if it could write files or reach a server. */
static void job(const char *text, size_t size)
{
    fl_error err;
    fl_job *parsed = NULL;
    char *json = NULL, *plan = NULL;
    if (fl_job_parse(text, &parsed, &err) == FL_OK && fl_job_to_json(parsed, &json, &err) == FL_OK &&
        !strpbrk(json, "/~") && !strstr(json, "..") && !strstr(json, "output") && !strstr(json, "manifest") &&
        !strstr(json, "dump") && !strstr(json, "cache") && !strstr(json, "stream") &&
        fl_job_describe(parsed, &plan, &err) == FL_OK)
        free(plan);
    free(json);
    fl_job_free(parsed);
}

static void state(const char *text, size_t size)
{
    char *job_text;
    const char *name = strstr(text, "held_by") ? "cursors.yaml"
                       : strstr(text, "deals") ? "lanes.yaml"
                                               : "job.yaml";
    if (fl_read_file(name, 4096, &job_text, &size) != 0)
        abort();
    run(job_text, text);
    free(job_text);
}

/* The input flips bits of the true index, whose header no other bytes would get past. No row may be lost. */
static void stored_index(const char *flips, size_t size)
{
    static const char text[] = "{source: " RECORDS ", shuffle: true}";
    static glob_t found;
    static char *original;
    static size_t length;
    if (!original &&
        (run(text, NULL) != MOST_ITEMS || glob("user-cache/feedline/*/*.index", 0, NULL, &found) != 0 ||
         fl_read_file(found.gl_pathv[0], 1 << 16, &original, &length) != 0))
        abort();
    char *damaged = malloc(size + 1);
    for (size_t i = 0; i < size; i++)
        damaged[i] = (char)(flips[i] ^ (i < length ? original[i] : 0));
    write_file(found.gl_pathv[0], damaged, size);
    free(damaged);
    if (run(text, NULL) != MOST_ITEMS)
        abort();
}

/* The input flips bits of a true ledger, as for the index. */
static void ledger(const char *flips, size_t size)
{
    static const char text[] = "{source: " RECORDS ", output: {tfrecord: {path: out/a, shards: 4}}}";
    static char *original;
    static size_t length;
    if (!original &&
        (run(text, NULL) != MOST_ITEMS || fl_read_file("out/.a.feedline", 4096, &original, &length) != 0))
        abort();
    char *damaged = malloc(size + 1);
    for (size_t i = 0; i < size; i++)
        damaged[i] = (char)(flips[i] ^ (i < length ? original[i] : 0));
    write_file("out/.a.feedline", damaged, size);
    free(damaged);
    run(text, NULL);
}

static void unfinished_mark(const char *bytes, size_t size)
{
    mkdir("out", 0777);
    write_file("out/x.npy", "", 0);
    write_file("out/.feedline.unfinished", bytes, size);
    fl_error err;
    if (fl_check_finished_file("out/x.npy", NULL, &err) > FL_OK ||
        fl_check_finished_tree("out", NULL, &err) > FL_OK)
        abort();
}

/* A pattern, then a path on each line. */
static void shard_names(const char *text, size_t size)
{
    char *lines = strdup(text), *rest = lines;
    fl_match *matches = calloc(size + 1, sizeof *matches);
    size_t count = 0;
    for (const char *pattern = strsep(&rest, "\n"); rest; count++)
        matches[count] = (fl_match){ strsep(&rest, "\n"), pattern };
    fl_error err;
    fl_status status = fl_check_gaps(matches, count, &err);
    if (status != FL_OK && !strstr(err.message, "'"))
        abort();
    free(matches);
    free(lines);
}

/* Wildcards and braces, against the current folder alone. */
static void file_pattern(const char *text, size_t size)
{
    static const char *const names[] = { "p0", "p1", "p2", "p00", "p01" };
    for (size_t i = 0; i < FL_COUNT_OF(names); i++)
        fclose(fopen(names[i], "a"));
    fl_error err;
    if (!strchr(text, '/') && fl_check_pattern(text, &err) != FL_OK && !err.message[0])
        abort();
}

/* A row as the cache's memory and spill files hold it. */
static void cached_row(const char *bytes, size_t size)
{
    fl_column columns[] = { { "image", { FL_U8, 3, { FL_ANY_SIZE, FL_ANY_SIZE, 3 } } },
                            { "anything", { FL_ANY_DTYPE, FL_ANY_RANK } },
                            { "label", { FL_I32 } } };
    fl_tensor row[FL_COUNT_OF(columns)] = { 0 };
    fl_arena arena = { 0 };
    bool is_row = fl_row_decode(&(fl_schema){ FL_COUNT_OF(columns), columns }, (const uint8_t *)bytes, size,
                                &arena, row);
    for (const fl_tensor *tensor = row; is_row && tensor < row + FL_COUNT_OF(row); tensor++) {
        const char *data = tensor->data;
        bool is_inside =
            data >= bytes && data <= bytes + size && tensor->size <= (size_t)(bytes + size - data);
        /* Text may have been padded again, elsewhere. */
        if (tensor->size != fl_type_bytes(&tensor->type) || (!is_inside && tensor->type.dtype != FL_STRING))
            abort();
    }
    fl_arena_free(&arena);
}

/* For our own Huffman decoder and PNG filters, BMP and PNM, and what we make of a TIFF's or a GIF's header.
 */
static void image(const char *text, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)text, *row;
    fl_arena arena = { 0 };
    fl_error err;
    fl_picture picture;
    fl_jpeg *jpeg = NULL;
    fl_decoding decoding = { (fl_pixel_mode)(size % 3), .min_size = size % 2 * 8, .max_pixels = MOST_PIXELS };
    fl_status status = fl_image_decode(bytes, size, decoding, &arena, &picture, &err);
    if (status == FL_OK && !picture.pixels) {
        fl_box part = { picture.extent.height / 3, picture.extent.width / 3 };
        part.height = picture.extent.height - part.top;
        part.width = picture.extent.width - 2 * part.left;
        status = fl_jpeg_open(bytes, size, part, (fl_jpeg_form){ picture.channels, picture.halvings }, 0,
                              &arena, &jpeg, &err);
        for (int64_t y = 0; y < part.height && status == FL_OK; y++)
            status = fl_jpeg_row(jpeg, y, &row);
        fl_jpeg_close(jpeg);
    }
    const char *beyond;
    if (status == FL_OK && fl_image_beyond_rgb(bytes, size, decoding, &arena, &beyond, &err) == FL_OK &&
        beyond && !picture.pixels)
        abort();
    if (fl_image_is_evident(bytes, size) && !fl_image_is_likely(bytes, size))
        abort();
    fl_arena_free(&arena);
}

static void voc(const char *text, size_t size)
{
    fl_arena arena = { 0 };
    fl_voc parsed;
    fl_status status =
        fl_voc_parse((fl_span){ (const uint8_t *)text, (const uint8_t *)text + size }, &arena, &parsed, NULL);
    for (size_t i = 0; status == FL_OK && i < parsed.count; i++)
        if (!*parsed.objects[i].name)
            abort();
    fl_arena_free(&arena);
}

/* In blocks of their exact sizes, so that a byte too far is caught. */
static void tensor(const char *text, size_t size)
{
    uint8_t *bytes = memcpy(malloc(size), text, size);
    fl_span span = { bytes, bytes + size };
    fl_tensor_proto parsed;
    bool is_evident = fl_tensor_proto_is_evident(span);
    if (is_evident && size < 4)
        abort();
    if (fl_tensor_proto_open(span, &parsed, NULL) == FL_OK && fl_type_bytes(&parsed.type) <= MOST_PIXELS) {
        void *values = malloc(FL_MAX(fl_type_bytes(&parsed.type), 1));
        if (fl_tensor_proto_read(&parsed, values, NULL) != FL_OK && fl_span_size(parsed.content) > 0)
            abort();
        free(values);
    }
    free(bytes);
}

/* Each block that names itself a header gets its checksum, which the fuzzer could not guess. */
static void archive(const char *text, size_t size)
{
    enum {
        CHECKSUM_AT = 148,
        MAGIC_AT = 257
    };
    uint8_t *bytes = memcpy(calloc(size + FL_TAR_END_BYTES, 1), text, size);
    for (uint8_t *block = bytes; block + FL_TAR_BLOCK <= bytes + size; block += FL_TAR_BLOCK) {
        unsigned sum = 0;
        if (memcmp(block + MAGIC_AT, "ustar", strlen("ustar")) != 0)
            continue;
        memset(block + CHECKSUM_AT, ' ', 8);
        for (int i = 0; i < FL_TAR_BLOCK; i++)
            sum += block[i];
        snprintf((char *)block + CHECKSUM_AT, 8, "%06o", sum);
    }
    write_file("input", bytes, size + (size % 4 == 1 ? 0 : FL_TAR_END_BYTES));
    run("{source: {webdataset: {files: input, with_keys: true}}, on_error: skip}", NULL);
    /* As a record that a wrong index has cut out, in a block of its exact size. */
    fl_arena arena = { 0 };
    bytes = realloc(bytes, FL_MAX(size, 1));
    if (fl_sample_split((fl_span){ bytes, bytes + size }, &arena, &(fl_sample){ 0 }, NULL) > FL_OK)
        abort();
    fl_arena_free(&arena);
    free(bytes);
}

/* The input is every field of a sample. */
static void fields(const char *text, size_t size)
{
    static const char *const names[] = { "a.json", "a.cls", "a.npy", "a.txt.gz" };
    static const char *const columns[] = { "[json.*]", "{x: {from: json.a, type: int8}}", "[cls]" };
    size_t member = FL_TAR_BLOCK + fl_tar_padded(size),
           total = FL_COUNT_OF(names) * member + FL_TAR_END_BYTES;
    uint8_t *bytes = calloc(total, 1);
    for (size_t i = 0; i < FL_COUNT_OF(names); i++) {
        fl_tar_write_header(names[i], size, bytes + i * member);
        memcpy(bytes + i * member + FL_TAR_BLOCK, text, size);
    }
    write_file("input", bytes, total);
    free(bytes);
    const char *own = size > 0 && text[0] == '\x93'   ? "[npy]"
                      : size > 0 && text[0] == '\x1f' ? "[txt.gz]"
                                                      : columns[size % FL_COUNT_OF(columns)];
    run(fl_phrase_of("{source: {webdataset: {files: input, columns: %s}}}", own).text, NULL);
}

/* In a block of its exact size. A value must fit the type that it has itself suggested. */
static void json(const char *text, size_t size)
{
    uint8_t *bytes = memcpy(malloc(size), text, size);
    fl_context context = { 0 };
    const fl_json *root;
    if (fl_json_parse((fl_span){ bytes, bytes + size }, &context.scratch, &root, &context.error) == FL_OK) {
        fl_json_find(root, "a.b");
        for (const fl_json *value = root->first; value; value = value->next) {
            fl_json_survey survey = { 0 };
            fl_json_survey_add(&survey, value);
            const fl_type type = fl_json_survey_type(&survey), any = { size % FL_OPAQUE, FL_ANY_RANK };
            if (fl_json_to_tensor(value, &type, &context, &(fl_tensor){ 0 }) != FL_OK ||
                fl_json_to_tensor(value, &any, &context, &(fl_tensor){ 0 }) > FL_OK)
                abort();
        }
    }
    fl_context_free(&context);
    free(bytes);
}

/* The archive's own index is stored by the first walk, and would then be preferred. */
static void archive_index(const char *text, size_t size)
{
    setenv("XDG_CACHE_HOME", "/dev/null", 1);
    write_file("samples.idx", text, size);
    run("{source: {webdataset: samples.tar}, shuffle: true, on_error: skip}", NULL);
}

static void shard_list(const char *text, size_t size)
{
    write_file("input.json", text, size);
    if (!strpbrk(text, "/\\"))
        run("{source: {webdataset: input.json}}", NULL);
}

/* Braces are the target `pattern`'s, since they may stand for a million names. */
static void energon_splits(const char *text, size_t size)
{
    fl_environment environment = { 0 };
    fl_energon_split split;
    mkdir(".nv-meta", 0777);
    write_file(".nv-meta/split.yaml", text, size);
    if (!memchr(text, '{', size) && !memchr(text, '\\', size) &&
        fl_energon_read(".nv-meta/split.yaml", NULL, &environment, &split, NULL) == FL_OK &&
        split.shards.count == 0)
        abort();
    fl_environment_free(&environment);
}

/* What a bucket's ledger and the names in its journal give must be what would be written for that. */
static void journal(const char *text, size_t size)
{
    fl_ledger_header header, again;
    char printed[FL_JOURNALED_HEADER_BYTES];
    fl_ledger_header_parse(text, size, &header);
    fl_ledger_header_parse(printed, fl_ledger_header_print(&header, printed), &again);
    uint64_t numbers[8];
    int count = fl_numbers_in_name(text, numbers, 8);
    if ((header.version > 0 &&
         (!fl_hash_equal(header.job, again.job) || header.generation != again.generation)) ||
        (count > 0 && strcmp(fl_url_of_numbers("", numbers, count).text, text) != 0))
        abort();
}

static void parquet(const char *bytes, size_t size)
{
    write_file("input", bytes, size);
    run("{source: {parquet: {files: input}}}", NULL);
    run("{source: {parquet: {files: input, columns: [n], nullable: [n]}}, shuffle: true, stages: [batch: 3]}",
        NULL);
}

/* The pieces of an outline must give what the whole page does. */
static void check_outline(const fl_parquet_stored_page *stored, const fl_parquet_page *whole, fl_arena *arena)
{
    fl_parquet_page page = *whole;
    if (fl_parquet_page_outline(stored, arena, &page, NULL) != FL_OK || !page.cuts ||
        page.codec != FL_PARQUET_SNAPPY)
        return;
    for (const fl_snappy_cut *cut = page.cuts; cut + 1 < page.cuts + page.cut_count; cut++) {
        size_t size = cut[1].stored - cut->stored, inflated = cut[1].inflated - cut->inflated;
        uint8_t *piece = (uint8_t *)fl_arena_alloc(arena, FL_SNAPPY_ROOM + size) + FL_SNAPPY_ROOM;
        uint8_t *out = fl_arena_alloc(arena, inflated);
        memcpy(piece, stored->body.end - page.stored_size + cut->stored, size);
        if (fl_snappy_inflate_part(piece, cut[0], cut[1], out, NULL) != FL_OK ||
            memcmp(out, whole->bytes + cut->inflated, inflated) != 0)
            abort();
    }
}

/* Four bytes give the leaf and the codec, so that no footer has to agree with the page that follows. */
static void parquet_page(const char *bytes, size_t size)
{
    static const fl_dtype dtypes[] = { FL_BOOL, FL_I16, FL_I64, FL_I64, FL_F32, FL_F64, FL_U8, FL_U8 };
    static const fl_parquet_codec codecs[] = { 0, 1, 2, 0, 0, 5, 6, 7 };
    const fl_parquet_page dictionary = { .value_count = 4, .bytes = (const uint8_t[32]){ 0 } };
    if (size < 4)
        return;
    fl_parquet_leaf leaf = { .type = bytes[0] & 7 };
    leaf.leaf = (fl_leaf){ .kind = leaf.type == FL_PARQUET_BYTES ? FL_LEAF_BYTES : FL_LEAF_FIXED,
                           dtypes[leaf.type],
                           leaf.type == FL_PARQUET_FIXED_BYTES ? 3 : 0,
                           bytes[1] & 3 };
    leaf.levels.present[leaf.leaf.depth] = bytes[2] & 31;
    fl_arena arena = { 0 };
    uint8_t *copy = memcpy(fl_arena_alloc(&arena, size + FL_PARQUET_SLACK), bytes, size);
    fl_parquet_buffers buffers = { 0 };
    fl_parquet_stored_page stored = { &buffers, &leaf, codecs[bytes[3] & 7], .dictionary = &dictionary };
    fl_parquet_page page;
    if (fl_parquet_header_parse((fl_span){ copy + 4, copy + size }, &stored.header, NULL) == FL_OK &&
        stored.header.level_count <= MOST_PIXELS && stored.header.inflated_size <= MOST_PIXELS &&
        fl_take_bytes(&(fl_span){ copy + 4 + stored.header.size, copy + size }, stored.header.stored_size,
                      &stored.body) &&
        fl_parquet_page_decode(&stored, &arena, &page, NULL) == FL_OK) {
        check_outline(&stored, &page, &arena);
        if (fl_parquet_page_keep(&page, &buffers, &copy, &size))
            free(copy);
    }
    fl_parquet_buffers_free(&buffers, 0);
    fl_arena_free(&arena);
}

static void features(const char *text, size_t size)
{
    fl_arena arena = { 0 };
    const fl_json *parsed;
    if (fl_hf_features_parse(text, size, &arena, &parsed, NULL) == FL_OK) {
        const fl_json *classes = fl_hf_feature_of(parsed, "a.b").classes;
        if (classes && classes->first->kind != FL_JSON_STRING)
            abort();
    }
    fl_arena_free(&arena);
}

/* A header's text and then the pages, with `PAGE` between them. They get their places in a file. */
static void mindrecord(const char *text, size_t size)
{
    remove("input");
    FILE *file = fopen("input", "wb");
    for (long number = 0; file && number < 8 && size > 0; number++) {
        const char *end = memmem(text, size, "PAGE", 4);
        uint64_t length = end ? (size_t)(end - text) : size;
        if (number == 0)
            fwrite(&length, sizeof length, 1, file);
        else
            fseek(file, FL_MIND_LEAST_HEADER + (number - 1) * FL_MIND_LEAST_PAGE, SEEK_SET);
        fwrite(text, 1, length, file);
        size -= end ? length + 4 : length;
        text = end ? end + 4 : text;
    }
    if (!file || fclose(file) != 0)
        abort();
    run("{source: {mindrecord: {files: input, whole_set: false}}, on_error: skip}", NULL);
}

/* Whatever the index holds, the file is sound. A row that it misplaces is replaced by another. */
static void mindrecord_index(const char *bytes, size_t size)
{
    write_file("mind.db", bytes, size);
    if (run("{source: {mindrecord: mind}, on_error: replace}", NULL) != MOST_ITEMS)
        abort();
}

/* As either part of a row, in a block that has just the slack. */
static void mindrecord_row(const char *text, size_t size)
{
    static fl_arena arena;
    static fl_mind_header header;
    if (!header.schema.count &&
        fl_mind_header_load((fl_path){ .name = "mind" }, &arena, &header, NULL) != FL_OK)
        abort();
    uint8_t *bytes = memcpy(calloc(size + FL_MIND_SLACK, 1), text, size);
    fl_mind_value *values = calloc((size_t)header.schema.count, sizeof *values);
    for (fl_mind_part part = FL_MIND_RAW; part < FL_MIND_PARTS; part++) {
        bool is_split =
            fl_mind_split(&header.schema, part, (fl_span){ bytes, bytes + size }, values, NULL) == FL_OK;
        for (int i = 0; is_split && i < header.schema.count; i++) {
            const fl_mind_field *field = &header.schema.fields[i];
            fl_tensor out = { 0 };
            bool is_packed = fl_mind_is_packable(field);
            if (field->part != part ||
                fl_mind_measure(field, is_packed, values[i].bytes, &out.type, NULL) != FL_OK)
                continue;
            out.data = malloc(FL_MAX(out.size = fl_type_bytes(&out.type), 1));
            if (fl_mind_decode(field, is_packed, values[i].bytes, &out, NULL) != FL_OK && !is_packed)
                abort();
            free(out.data);
        }
    }
    free(values);
    free(bytes);
}

static void lines(const char *bytes, size_t size)
{
    write_file("input", bytes, size);
    run("{source: {text: {files: input, keep_empty: true}}, shuffle: true, on_error: skip}", NULL);
    run("{source: {jsonl: input}, on_error: skip}", NULL);
    run("{source: {jsonl: input}, on_error: skip, stages: [pack: {length: 3, method: best_fit}]}", NULL);
}

/* As the index of 24 bytes, and as a file that has none. */
static void tokens(const char *bytes, size_t size)
{
    write_file("pair.idx", bytes, size);
    write_file("pair.bin", (char[24]){ 0 }, 24);
    run("{source: {tokens: pair}, on_error: skip}", NULL);
    run("{source: {tokens: pair}, shuffle: true, stages: [pack: 5]}", NULL);
    run("{source: {tokens: pair}, stages: [pack: {length: 5, method: best_fit}]}", NULL);
    write_file("input", bytes, size);
    run("{source: {tokens: input}}", NULL);
    run("{source: {tokens: {files: input, length: 3, with_targets: true}}}", NULL);
}

static const struct target {
    const char *name;
    const char *job; /* One that reads the file "input". */
    void (*run)(const char *bytes, size_t size);
} targets[] = {
    { "tfrecord", "{source: {tfrecord: {files: input, raw: true}}, on_error: skip}" },
    { "schema", "{source: {tfrecord: {files: records, schema: input}}}" },
    { "npy", "{source: {npy: {columns: {x: input}}}}" },
    { "list", "{source: {file_list: {path: input, columns: {label: {from: 2}, weight: {from: 3}}}}}" },
    { "coco", "{source: {coco: {images: pictures/class, annotations: input, masks: true, keypoints: true, "
              "crowds: true, check_sizes: false}}, on_error: skip}" },
    { "coco_stuff",
      "{source: {coco: {images: pictures/class, annotations: input, mindspore: stuff}}, on_error: skip}" },
    { "voc", .run = voc },
    { "lines", .run = lines },
    { "tokens", .run = tokens },
    { "tar", .run = archive },
    { "tar_fields", .run = fields },
    { "json", .run = json },
    { "tar_index", .run = archive_index },
    { "wids", .run = shard_list },
    { "energon", .run = energon_splits },
    { "journal", .run = journal },
    { "parquet", .run = parquet },
    { "page", .run = parquet_page },
    { "features", .run = features },
    { "example", .run = example },
    { "job", .run = job },
    { "state", .run = state },
    { "index", .run = stored_index },
    { "ledger", .run = ledger },
    { "mark", .run = unfinished_mark },
    { "shards", .run = shard_names },
    { "pattern", .run = file_pattern },
    { "bucket_listing", .run = fuzz_bucket_listing },
    { "hub_listing", .run = fuzz_hub_listing },
    { "aws_file", .run = fuzz_aws_file },
    { "url", .run = fuzz_url },
    { "snapshot", .run = fuzz_snapshot },
    { "parcel", .run = fuzz_parcel },
    { "brief", .run = fuzz_brief },
    { "part", .run = fuzz_part },
    { "spill", .run = fuzz_spill },
    { "protocol", .run = fuzz_protocol },
    { "row", .run = cached_row },
    { "image", .run = image },
    { "tensor", .run = tensor },
    { "mindrecord", .run = mindrecord },
    { "mindrecord_index", .run = mindrecord_index },
    { "mindrecord_row", .run = mindrecord_row },
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *name = getenv("FUZZ_TARGET");
    const struct target *target = targets;
    while (!name || strcmp(target->name, name) != 0)
        if (++target == targets + FL_COUNT_OF(targets))
            abort();
    char *text = calloc(size + 1, 1);
    memcpy(text, bytes, size);
    if (target->job) {
        write_file("input", text, size);
        run(target->job, NULL);
    } else {
        target->run(text, size);
    }
    free(text);
    return 0;
}
