/* What the source promises to the pipeline, and a job's output cannot show. */
#include <criterion/criterion.h>
#include <ftw.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <isa-l/crc.h>
#include <zlib.h>

#include "base/threads.h"
#include "model/node.h"
#include "model/source.h"

extern const fl_def fl_source_tfrecord;

enum {
    VALUE_BYTES = 4000,
    MEGABYTE_OF_ROWS = (1 << 20) / VALUE_BYTES
};

static char folder[] = "/tmp/feedline-test-XXXXXX";
static fl_environment environment;
static fl_context context;
static fl_source *source;
static bool is_raw; /* Then opening it reads no record to learn the columns. */

static void enter_folder(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    setenv("XDG_CACHE_HOME", folder, 1);
}

static void close_source(void)
{
    fl_context_free(&context);
    fl_environment_free(&environment);
    fl_snapshot_free(environment.snapshot);
    environment.snapshot = NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static void remove_folder(void)
{
    close_source();
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(tfrecord_source, .init = enter_folder, .fini = remove_folder);

static void write_checked(gzFile file, void *bytes, int size)
{
    uint32_t crc = ~crc32_iscsi(bytes, size, UINT32_MAX), masked = (crc >> 15 | crc << 17) + 0xa282ead8;
    gzwrite(file, bytes, (unsigned)size);
    gzwrite(file, &masked, sizeof masked);
}

static uint8_t *open_field(uint8_t *next, uint8_t tag, const uint8_t *end)
{
    size_t size = (size_t)(end - next) - 3;
    return mempcpy(next, (uint8_t[]){ tag, (uint8_t)(size | 0x80), (uint8_t)(size >> 7) }, 3);
}

/* Each record has one string, "v", that starts with the record's number. `mode` is gzopen()'s. */
static void write_file(const char *mode, int64_t rows)
{
    uint8_t record[VALUE_BYTES + 18] = { 0 }, *end = record + sizeof record;
    uint8_t *next = mempcpy(open_field(open_field(record, 0x0a, end), 0x0a, end), "\x0a\x01v", 3);
    uint8_t *value = open_field(open_field(open_field(next, 0x12, end), 0x0a, end), 0x0a, end);
    gzFile file = gzopen("data", mode);
    for (int64_t row = 0; row < rows; row++) {
        memcpy(value, &row, sizeof row);
        write_checked(file, &(uint64_t){ sizeof record }, sizeof(uint64_t));
        write_checked(file, record, sizeof record);
    }
    cr_assert_eq(gzclose(file), Z_OK);
}

static void open_source(void)
{
    close_source();
    environment.workers = 4;
    cr_assert_eq(fl_snapshot_create(&environment.snapshot, NULL), FL_OK);
    void *params = fl_arena_new(&environment.arena, 1, fl_params_size(fl_source_tfrecord.params));
    fl_value files = { .kind = FL_VALUE_PLAIN, .text = "data" };
    fl_error *err = &context.error;
    cr_assert_eq(fl_param_read(fl_source_tfrecord.params, &files, &environment.arena, params, err), FL_OK);
    for (const fl_param *param = fl_source_tfrecord.params; param->name; param++)
        if (strcmp(param->name, "raw") == 0)
            *((bool *)params + param->offset) = is_raw;
    cr_assert_eq(fl_source_tfrecord.open(params, NULL, &environment, &source, err), FL_OK, "%s",
                 err->message);
}

static int64_t reach(int64_t wanted)
{
    int64_t count;
    cr_assert_eq(fl_source_reach(source, wanted, &count, &context.error), FL_OK);
    return count;
}

static bool reads_right(fl_context *worker, int64_t index, fl_row *row)
{
    fl_arena_reset(&worker->scratch);
    size_t before = is_raw ? 18 : 0;
    return fl_source_get(source, &(fl_request){ .place.index = index }, worker, row) == FL_OK &&
           row->columns[0].size == before + VALUE_BYTES &&
           memcmp((char *)row->columns[0].data + before, &index, sizeof index) == 0;
}

static size_t count_stored(const char *pattern)
{
    glob_t found = { 0 };
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

Test(tfrecord_source, the_first_rows_are_read_before_the_file_is_indexed)
{
    write_file("wT", 3000);
    open_source();
    fl_row row;
    cr_expect_eq(reach(1200), 1200);
    cr_expect(reads_right(&context, 1199, &row));
    cr_expect_eq(count_stored("feedline/*/*.index"), 0);
    cr_expect_eq(reach(5000), 3000);
    cr_expect_eq(count_stored("feedline/*/*.index"), 1);
}

/* Counted from a stored index, which is then deleted before any row has been read. */
static void open_and_lose_the_index(void)
{
    is_raw = true;
    write_file("wT", 700);
    for (int i = 0; i < 2; i++) {
        open_source();
        cr_assert_eq(reach(FL_ENDLESS), 700);
    }
    nftw("feedline", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

Test(tfrecord_source, offsets_are_loaded_late_and_scanned_again_if_the_index_has_gone)
{
    open_and_lose_the_index();
    fl_row row;
    cr_expect(reads_right(&context, 699, &row) && reads_right(&context, 0, &row));
    cr_expect_eq(count_stored("feedline/*/*.index"), 1);
}

Test(tfrecord_source, a_file_that_changes_once_its_index_has_gone_has_bad_rows)
{
    open_and_lose_the_index();
    write_file("wT", 300);
    fl_row row;
    cr_expect_not(reads_right(&context, 699, &row));
    cr_expect(strstr(context.error.message, "has changed since"), "%s", context.error.message);
}

Test(tfrecord_source, a_scan_stops_when_it_is_cancelled)
{
    write_file("wT", 3000);
    open_source();
    environment.cancelled = true;
    int64_t count;
    cr_expect_eq(fl_source_reach(source, FL_ENDLESS, &count, &context.error), FL_ERR_CANCELLED);
}

Test(tfrecord_source, rows_read_after_their_file_changed_are_not_for_the_cache)
{
    write_file("wT", 3000);
    open_source();
    fl_hash before = { 0 }, after = { 0 };
    fl_source_identity(source, FL_IDENTITY_CONTENT, &before);
    reach(FL_ENDLESS);
    fl_row row;
    cr_expect(reads_right(&context, 2000, &row) && !row.changed);
    write_file("wT", 3000);
    cr_expect(reads_right(&context, 7, &row) && row.changed);
    open_source();
    fl_source_identity(source, FL_IDENTITY_CONTENT, &after);
    cr_expect_not(fl_hash_equal(before, after));
}

Test(tfrecord_source, a_file_that_shrinks_gives_bad_rows_that_say_so)
{
    for (const char *const *mode = (const char *[]){ "wT", "w1", NULL }; *mode; mode++) {
        write_file(*mode, 3000);
        open_source();
        reach(FL_ENDLESS);
        open_source();
        cr_assert_eq(truncate("data", 100), 0);
        fl_row row;
        cr_expect_eq(fl_source_get(source, &(fl_request){ .place.index = 2999 }, &context, &row),
                     FL_ERR_DATA);
        const char *message = context.error.message;
        cr_expect(strstr(message, "data, record 2999: ") && strstr(message, "has changed"), "%s", message);
    }
}

enum {
    MORE_THAN_THE_CACHE = 130 * MEGABYTE_OF_ROWS
};

static void read_here_and_there(void *wrong_rows, int64_t thread)
{
    fl_context worker = { 0 };
    unsigned short state[3] = { (unsigned short)thread };
    fl_row row;
    for (int jump = 0; jump < 60; jump++)
        for (int64_t index = nrand48(state) % (MORE_THAN_THE_CACHE - 20), left = 20; left > 0; left--)
            *(atomic_int *)wrong_rows += !reads_right(&worker, index++, &row);
    fl_context_free(&worker);
}

static void expect_random_access(void)
{
    open_source();
    cr_assert_eq(reach(FL_ENDLESS), MORE_THAN_THE_CACHE);
    atomic_int wrong_rows = 0;
    fl_parallel_for(4, 4, read_here_and_there, &wrong_rows);
    cr_expect_eq(wrong_rows, 0);
    struct mallinfo2 heap = mallinfo2();
    cr_expect_lt(heap.uordblks + heap.hblkhd, 100 << 20);
    int64_t window_megabytes = fl_source_released_block_rows(source) * 8 / MEGABYTE_OF_ROWS;
    cr_expect(source->in_blocks && window_megabytes >= 30 && window_megabytes <= 34);
    fl_row_block block = fl_source_block_at(source, 0);
    cr_expect(block.bytes >> 20 == 1 && fl_source_block_at(source, block.end - 1).end == block.end);
}

Test(tfrecord_source, a_large_compressed_file_is_read_at_random_in_bounded_memory_whatever_is_stored)
{
    write_file("w1", MORE_THAN_THE_CACHE);
    expect_random_access();
    expect_random_access();

    glob_t points;
    cr_assert_eq(glob("feedline/*/*.points", 0, NULL, &points), 0);
    cr_assert_eq(truncate(points.gl_pathv[0], 1000000), 0);
    cr_assert_eq(truncate(points.gl_pathv[0], 5000000), 0);
    globfree(&points);
    expect_random_access();

    setenv("XDG_CACHE_HOME", "/dev/null/unwritable", 1);
    expect_random_access();
}
