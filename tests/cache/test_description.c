#include <stdlib.h>
#include <string.h>

#include <criterion/criterion.h>

#include "cache/stream/description.h"

Test(stream_descriptions, come_back_equal_and_are_refused_without_all_their_columns)
{
    fl_column columns[] = { { "image", { FL_U8, 2, { FL_ANY_SIZE, 3 } } },
                            { "label", { FL_BOOL }, .role = FL_COLUMN_VALIDITY, .parent = "image" } };
    const fl_stream_description sent = { { 2, columns, 1 }, (const char *[]){ "cat", NULL, "dog" }, 3, 17 };
    size_t whole = fl_description_encode(&sent, NULL);
    unsigned char *bytes = calloc(1, whole);
    fl_description_encode(&sent, bytes);
    size_t last_name = (size_t)((unsigned char *)memmem(bytes, whole, "label", 5) - bytes);
    fl_arena arena = { 0 };
    fl_stream_description got;
    fl_error err;
    for (size_t size = 0; size < last_name; size++) {
        cr_assert_eq(fl_description_decode(bytes, size, &arena, &got, &err), FL_ERR_CACHE, "%zu bytes", size);
        cr_assert(strstr(err.message, "damaged"), "%s", err.message);
    }
    cr_assert_eq(fl_description_decode(bytes, whole, &arena, &got, &err), FL_OK);
    free(bytes);
    cr_expect(got.schema.count == 2 && got.schema.batch_rank == 1 && got.batches_per_epoch == 17);
    cr_expect(fl_type_equal(&got.schema.columns[0].type, &columns[0].type));
    cr_expect_str_eq(got.schema.columns[1].name, "label");
    cr_expect(got.schema.columns[0].role == FL_COLUMN_VALUES &&
              got.schema.columns[1].role == FL_COLUMN_VALIDITY);
    cr_expect_str_eq(got.schema.columns[1].parent, "image");
    cr_expect(got.class_count == 3 && !got.classes[1] && strcmp(got.classes[2], "dog") == 0);
    fl_arena_free(&arena);
}
