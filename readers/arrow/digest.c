/* Batches are often slices of the same arrays, so only the items that each one reaches are hashed. */
#include "readers/arrow/digest.h"

#include "base/numbers.h"

typedef struct hashing {
    const fl_mappings *mappings;
    fl_hash *hash;
    const struct ArrowArray *array;
    int64_t first, end; /* Its items. */
} hashing;

static void add_bytes(const hashing *self, int64_t buffer, int64_t first, int64_t end)
{
    const char *bytes = self->array->buffers[buffer];
    fl_hash_number(self->hash, first);
    if (bytes && first < end)
        fl_mappings_hash(self->mappings, bytes + first, (size_t)(end - first), self->hash);
}

static void add_items(const hashing *self, int buffer, size_t width, int more)
{
    int64_t offset = self->array->offset;
    add_bytes(self, buffer, (offset + self->first) * (int64_t)width,
              (offset + self->end + more) * (int64_t)width);
}

static void add_bits(const hashing *self, int buffer)
{
    add_bytes(self, buffer, (self->array->offset + self->first) / 8,
              fl_divide_up(self->array->offset + self->end, 8));
}

/* Sound offsets rise. Where they do not, any of the `length` elements may be reached. */
static void narrow_to_elements(hashing *self, const fl_arrow_step *step, int64_t length)
{
    int64_t first = fl_arrow_index(step, self->array, 1, self->first), end = first;
    bool rises = first >= 0;
    for (int64_t item = self->first + 1; item <= self->end && rises; item++) {
        int64_t next = fl_arrow_index(step, self->array, 1, item);
        rises = next >= end;
        end = next;
    }
    self->first = rises ? FL_MIN(first, length) : 0;
    self->end = rises ? FL_MIN(end, length) : length;
}

static void add_values(hashing *self, const fl_arrow_step *step)
{
    const struct ArrowArray *array = self->array;
    if (step->layout == FL_ARROW_FIXED) {
        add_items(self, 1, (size_t)step->number, 0);
    } else if (step->layout == FL_ARROW_BITS) {
        add_bits(self, 1);
    } else if (step->layout == FL_ARROW_STRINGS) {
        add_items(self, 1, fl_dtype_size(step->index), 1);
        narrow_to_elements(self, step, FL_MAX(fl_arrow_index(step, array, 1, array->length), 0));
        add_bytes(self, 2, self->first, self->end);
    } else {
        add_items(self, 1, sizeof(fl_arrow_view), 0);
        for (int64_t i = 0; i < array->n_buffers - FL_ARROW_VIEW_BUFFERS; i++)
            add_bytes(self, 2 + i, 0, fl_arrow_data_size(array, i));
    }
}

static void add_way_down(hashing *self, const fl_arrow_step *step)
{
    const struct ArrowArray *array = self->array, *inner = fl_arrow_descend(step, array);
    if (step->layout == FL_ARROW_STRUCT || step->layout == FL_ARROW_FIXED_LIST) {
        int64_t each = step->layout == FL_ARROW_STRUCT ? 1 : step->number;
        self->first = FL_MIN(fl_count_multiply(array->offset + self->first, each), inner->length);
        self->end = FL_MIN(fl_count_multiply(array->offset + self->end, each), inner->length);
    } else if (step->layout == FL_ARROW_LIST) {
        add_items(self, 1, fl_dtype_size(step->index), 1);
        narrow_to_elements(self, step, inner->length);
    } else {
        for (int buffer = 1; buffer <= 1 + (step->layout == FL_ARROW_LIST_VIEW); buffer++)
            add_items(self, buffer, fl_dtype_size(step->index), 0);
        self->first = 0;
        self->end = inner->length;
    }
    self->array = inner;
}

void fl_arrow_hash_leaf(const fl_arrow_batches *all, int leaf, const fl_mappings *mappings, fl_hash *hash)
{
    const fl_arrow_route route = all->leaves.routes[leaf];
    for (const fl_arrow_batch *batch = all->batches; batch && batch < all->batches + all->count; batch++) {
        hashing self = { mappings, hash, &batch->array, 0, batch->array.length };
        for (const fl_arrow_step *step = route.steps; step < route.steps + route.count; step++) {
            const int64_t facts[] = { step->layout,
                                      step->index,
                                      step->layout == FL_ARROW_STRUCT ? 0 : step->number,
                                      self.array->offset,
                                      self.first,
                                      self.end,
                                      fl_arrow_may_have_nulls(self.array) };
            fl_hash_bytes(hash, facts, sizeof facts);
            if (self.first >= self.end)
                break;
            if (fl_arrow_may_have_nulls(self.array))
                add_bits(&self, 0);
            (step->layout >= FL_ARROW_FIXED ? add_values : add_way_down)(&self, step);
        }
    }
}
