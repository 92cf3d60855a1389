#include <stdlib.h>
#include <string.h>

#include <criterion/criterion.h>

#include "base/random.h"
#include "cache/checksum.h"
#include "cache/index.h"
#include "cache/row_format.h"

Test(cache_entries, keep_any_extent_and_bound_its_size_closely)
{
    fl_random random = { 1 };
    for (int i = 0; i < 100000; i++) {
        fl_volume_range range = {
            .volume = (unsigned)fl_random_below(&random, FL_VOLUMES),
            .offset = 8 * (uint64_t)fl_random_below(&random, FL_MAX_VOLUME_BYTES / 8),
            .size =
                8 + 8 * (uint64_t)fl_random_below(&random, (int64_t)FL_MAX_CACHED_ROW_BYTES / 8 >> i % 27),
        };
        fl_volume_range back = fl_entry_range(fl_entry_of_range(range));
        cr_assert(back.volume == range.volume && back.offset == range.offset && back.size >= range.size &&
                  back.size <= range.size + range.size / 2048);
    }
}

Test(cache_entries, an_old_claim_is_taken_over_only_from_another_owner_and_the_first_copy_stays)
{
    fl_index *index = memset(aligned_alloc(FL_ALIGNMENT, 1024), 0, 1024);
    fl_entry old_claim = fl_claim_new(1) ^ UINT64_C(1) << 30, takeover = fl_claim_new(2);
    cr_assert(fl_index_replace(index, 0, FL_ENTRY_EMPTY, old_claim));
    cr_expect(fl_index_await(index, 0, old_claim, 1));
    cr_expect_not(fl_index_await(index, 0, fl_index_get(index, 0), 2));
    cr_assert(fl_index_replace(index, 0, fl_index_get(index, 0), takeover));
    fl_index_release(index, 0, old_claim);
    cr_expect_eq(fl_index_get(index, 0), takeover);

    fl_entry first = fl_entry_of_range((fl_volume_range){ 3, 64, 8 });
    fl_index_publish(index, 0, first);
    fl_index_publish(index, 0, fl_entry_of_range((fl_volume_range){ FL_DISK, 64, 8 }));
    cr_expect_eq(fl_index_get(index, 0), first);
    cr_expect(index->stored_rows[FL_TIER_MEMORY] == 1 && index->stored_rows[FL_TIER_DISK] == 0);
    free(index);
}

Test(cache_checksums, fail_for_another_row_or_cache)
{
    fl_spill_record record = { 0 };
    uint64_t own = fl_spill_checksum((fl_hash){ 1, 2 }, 3, &record);
    cr_expect_neq(own, fl_spill_checksum((fl_hash){ 1, 2 }, 4, &record));
    cr_expect_neq(own, fl_spill_checksum((fl_hash){ 0, 2 }, 3, &record));
    cr_expect_neq(own, fl_spill_checksum((fl_hash){ 1, 0 }, 3, &record));
}

Test(cache_checksums, are_the_same_in_parts)
{
    _Alignas(fl_spill_record) static char bytes[20016];
    fl_spill_record *record = memset(bytes, 7, sizeof bytes);
    record->size = sizeof bytes - sizeof *record;
    record->checksum = fl_spill_checksum((fl_hash){ 1, 2 }, 3, record);
    struct iovec parts[] = { { bytes, 20 }, { bytes + 20, 19991 }, { bytes + 20011, 5 } };
    fl_checksummer checksummer = { 0 };
    uint64_t checksum;
    cr_assert(fl_spill_checksum_parts(&checksummer, (fl_hash){ 1, 2 }, 3, parts, 3, &checksum));
    cr_expect_eq(checksum, record->checksum);
    bytes[20015]++;
    cr_assert(fl_spill_checksum_parts(&checksummer, (fl_hash){ 1, 2 }, 3, parts, 3, &checksum));
    cr_expect_neq(checksum, record->checksum);
    fl_checksummer_free(&checksummer);
}

enum {
    MOST_COLUMNS = 6
};

/* A tensor of any type, and a declaration that leaves any part of that type unknown. */
static void make_column(fl_random *random, fl_arena *arena, fl_tensor *tensor, fl_type *declared)
{
    fl_type type = { (fl_dtype)fl_random_below(random, FL_DTYPE_COUNT), (int)fl_random_below(random, 4) };
    for (int i = 0; i < type.rank; i++)
        type.shape[i] = fl_random_below(random, i == 0 ? 200 : 4);
    if (fl_dtype_is_padded(type.dtype))
        type.item_size = (size_t)fl_random_below(random, 5);
    size_t size = fl_type_bytes(&type);
    *tensor = (fl_tensor){ type, fl_arena_alloc(arena, size), size };
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)tensor->data)[i] = (unsigned char)fl_random_bits(random);

    uint64_t hidden = fl_random_bits(random);
    *declared = type;
    declared->dtype = hidden & 1 ? FL_ANY_DTYPE : type.dtype;
    declared->rank = hidden & 2 ? FL_ANY_RANK : type.rank;
    declared->item_size = hidden & 4 ? 0 : type.item_size;
    for (int i = 0; i < type.rank; i++)
        declared->shape[i] = hidden & 8U << i ? FL_ANY_SIZE : type.shape[i];
}

Test(cache_rows, of_any_types_come_back_equal_and_aligned_and_never_from_too_few_bytes)
{
    fl_random random = { 2 };
    fl_arena arena = { 0 };
    for (int trial = 0; trial < 2000; trial++, fl_arena_reset(&arena)) {
        fl_column declared[MOST_COLUMNS];
        fl_tensor columns[MOST_COLUMNS], back[MOST_COLUMNS];
        fl_schema schema = { 1 + trial % MOST_COLUMNS, declared };
        for (int i = 0; i < schema.count; i++)
            make_column(&random, &arena, &columns[i], &declared[i].type);
        fl_row row = { .count = schema.count, .columns = columns };
        size_t size = fl_row_encoded_size(&schema, &row);
        unsigned char *bytes = fl_arena_alloc(&arena, size);
        fl_row_encode(&schema, &row, -1, bytes, size);

        fl_split_record split;
        cr_assert(fl_record_split(&schema, &row, size, &arena, &split));
        fl_row_encode(&schema, &row, split.largest, split.record->bytes, size);
        unsigned char *joined = fl_arena_alloc(&arena, sizeof *split.record + size), *end = joined;
        for (int i = 0; i < FL_RECORD_PARTS; i++)
            end = mempcpy(end, split.parts[i].iov_base, split.parts[i].iov_len);
        cr_assert(end == joined + sizeof *split.record + size && memcmp(end - size, bytes, size) == 0);

        cr_assert(size == 8 || !fl_row_decode(&schema, bytes, size - 8, NULL, back));
        cr_assert(fl_row_decode(&schema, bytes, size, NULL, back));
        for (int i = 0; i < schema.count; i++) {
            cr_assert(fl_type_equal(&back[i].type, &columns[i].type) && back[i].size == columns[i].size);
            cr_assert(memcmp(back[i].data, columns[i].data, back[i].size) == 0);
            cr_assert(back[i].size == 0 || back[i].data == bytes + fl_row_column_offset(&schema, &row, i));
            cr_assert((uintptr_t)back[i].data % FL_MAX(fl_dtype_size(back[i].type.dtype), 1) == 0);
        }
    }
    fl_arena_free(&arena);
}

Test(cache_rows, hold_text_without_its_padding_where_a_reader_of_version_1_sees_no_row)
{
    fl_random random = { 3 };
    fl_arena arena = { 0 };
    int unpadded = 0;
    for (int trial = 0; trial < 2000; trial++, fl_arena_reset(&arena)) {
        fl_column declared[MOST_COLUMNS] = { { .type = { FL_STRING, 1, { FL_ANY_SIZE } } } };
        fl_tensor columns[MOST_COLUMNS], back[MOST_COLUMNS];
        fl_schema schema = { 1 + trial % MOST_COLUMNS, declared };
        for (int i = 1; i < schema.count; i++)
            make_column(&random, &arena, &columns[i], &declared[i].type);
        size_t width = 1 + fl_random_bits(&random) % 3000, count = 1 + (size_t)trial % 7;
        declared->type.item_size = trial % 2 ? width : 0;
        char *text = fl_arena_new(&arena, count, width);
        for (size_t i = 0; i < count; i++) /* Zeros inside a string are its own. */
            text[i * width + fl_random_bits(&random) % (1 + (width - 1) / (1 + i))] = 'x';
        columns[0] = (fl_tensor){ { FL_STRING, 1, { (int64_t)count }, width }, text, count * width };
        const fl_row row = { schema.count, columns }, *stored = fl_row_without_padding(&row, &arena);
        size_t size = fl_row_encoded_size(&schema, stored);
        fl_volume_range range = fl_entry_range(fl_entry_of_range((fl_volume_range){ .size = size }));
        unsigned char *bytes = fl_arena_alloc(&arena, range.size);
        fl_row_encode(&schema, stored, -1, bytes, size);
        unpadded += stored != &row;
        cr_assert(size <= fl_row_encoded_size(&schema, &row));
        cr_assert_eq(fl_row_decode(&schema, bytes, range.size, NULL, back), stored == &row);
        cr_assert(fl_row_decode(&schema, bytes, range.size, &arena, back));
        for (int i = 0; i < schema.count; i++)
            cr_assert(fl_type_equal(&back[i].type, &columns[i].type) && back[i].size == columns[i].size &&
                      memcmp(back[i].data, columns[i].data, back[i].size) == 0);
    }
    cr_expect(unpadded > 500 && unpadded < 1900, "%d", unpadded);
    fl_arena_free(&arena);
}

/* As the first release wrote it: the count and width of the strings, the label, and the padded strings. */
Test(cache_rows, of_version_1_with_padded_text_still_open)
{
    _Alignas(8) static const unsigned char bytes[408] = { 2, 200, 1, [4] = 7, [8] = 'a', [208] = 'b', 'c' };
    fl_schema schema = { 2, (fl_column[]){ { "words", { FL_STRING, 1, { FL_ANY_SIZE } } },
                                           { "label", { FL_I32 } } } };
    fl_tensor row[2];
    cr_assert(fl_row_decode(&schema, bytes, sizeof bytes, &(fl_arena){ 0 }, row));
    cr_expect(row[0].type.item_size == 200 && row[0].data == bytes + 8 && row[0].size == 400);
    cr_expect_eq(*(int32_t *)row[1].data, 7);
}

Test(cache_rows, that_contradict_their_schema_are_not_encoded)
{
    fl_schema schema = { 1, &(fl_column){ "x", { FL_U8, 1, { 3 } } } };
    fl_row row = { .count = 1, .columns = &(fl_tensor){ { FL_U8, 1, { 4 } }, "abcd", 4 } };
    cr_expect_eq(fl_row_encoded_size(&schema, &row), SIZE_MAX);
}
