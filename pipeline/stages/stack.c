#include "pipeline/stages/stack.h"

#include <stdlib.h>

#include "pipeline/batching/batcher.h"

/* More than the row allocator puts in a shared block, which could have no annex. */
#define LEAST_PLACED_BYTES (32 << 10)

typedef struct fl_stack_entry {
    const fl_source *origin; /* NULL if the row is not in its slot. */
    int64_t index, samples;
    fl_item *aside; /* Only for a row that failed, did not fit or has effects. */
} fl_stack_entry;

static int column_count(const fl_stack *stack)
{
    return stack->how->in.count;
}

/* NULL when memory runs out. */
static fl_stack_entry *entries_of(fl_stack *stack)
{
    fl_stack_entry *entries = stack->entries;
    if (entries)
        return entries;
    fl_stack_entry *made = calloc((size_t)stack->count, sizeof *made);
    if (atomic_compare_exchange_strong(&stack->entries, &entries, made))
        return made;
    free(made);
    return entries;
}

/* A row that came among many has left its entry empty. Only the first one's number is known. */
static fl_stack_entry entry_at(const fl_stack *stack, int64_t number)
{
    const fl_stack_entry *entries = stack->entries;
    return entries && (entries[number].origin || entries[number].aside)
               ? entries[number]
               : (fl_stack_entry){ stack->reader_of_many, number == 0 ? stack->key.index : -1, 1 };
}

/* Beside uneven columns, only a large one is worth a second block. The schema may tell what no row has yet.
 */
static fl_type type_in_place(const fl_regrouping *how, const fl_tensor *expected, int slot)
{
    fl_type type = expected ? expected[slot].type : how->in.columns[slot].type;
    if (!how->stacks)
        return type;
    bool is_worth_it = how->stacks[slot] && fl_type_is_known(&type) && !fl_dtype_is_padded(type.dtype) &&
                       type.rank < FL_MAX_RANK && fl_type_bytes(&type) >= LEAST_PLACED_BYTES;
    return is_worth_it ? type : fl_no_room;
}

fl_status fl_stack_begin(fl_stack *stack, const fl_regrouping *how, fl_source *rows, int64_t count,
                         const fl_tensor *expected, fl_row_allocator *allocator, fl_error *err)
{
    *stack = (fl_stack){ .how = how, .rows = rows, .count = count };
    stack->reader_of_many = expected && how->only_stacks ? fl_source_reader_of_many(rows) : NULL;
    int columns = column_count(stack);
    stack->slots = calloc((size_t)columns, sizeof *stack->slots);
    if (!stack->slots || (!stack->reader_of_many && !entries_of(stack)))
        return fl_fail_memory(err);
    bool has_block = expected && how->only_stacks;
    for (int i = 0; i < columns && (has_block || how->stacks); i++) {
        fl_type type = type_in_place(how, expected, i);
        has_block |= fl_type_bytes(&type) > 0;
        stack->slots[i].type = fl_stacked_type(&type, count);
    }
    if (!has_block)
        return FL_OK;
    fl_status status = fl_row_allocator_reserve(allocator, stack->slots, columns, &stack->batch, err);
    for (int i = 0; i < columns && status == FL_OK; i++) {
        const fl_tensor *whole = &stack->batch.row.columns[i];
        stack->slots[i] = (fl_tensor){ .type = type_in_place(how, expected, i),
                                       .data = whole->data,
                                       .size = whole->size / (size_t)count };
    }
    return status;
}

/* NULL if there is no block, or no scratch memory. */
static fl_tensor *slots_of(const fl_stack *stack, int64_t number, fl_context *context)
{
    int columns = column_count(stack);
    fl_tensor *slots =
        stack->batch.block ? fl_arena_alloc(&context->scratch, (size_t)columns * sizeof *slots) : NULL;
    for (int i = 0; slots && i < columns; i++) {
        slots[i] = stack->slots[i];
        slots[i].data = (char *)slots[i].data + (size_t)number * slots[i].size;
    }
    return slots;
}

static bool fits_slot(const fl_tensor *slot, const fl_tensor *column)
{
    return slot->size > 0 && fl_type_equal(&slot->type, &column->type);
}

/* The columns that fit their slots go there, and the row that is set aside points to them. */
static fl_status set_aside_in_part(const fl_tensor *slots, fl_row row, fl_row_allocator *allocator,
                                   fl_item *aside, fl_context *context)
{
    const fl_tensor *columns = row.columns;
    if (!(row.columns = fl_arena_alloc(&context->scratch, (size_t)row.count * sizeof *columns)))
        return fl_fail_memory(&context->error);
    for (int i = 0; i < row.count; i++)
        row.columns[i] = fits_slot(&slots[i], &columns[i]) ? (fl_tensor){ fl_no_room } : columns[i];
    fl_status status = fl_row_allocator_copy(allocator, &row, aside, &context->error);
    for (int i = 0; i < row.count && status == FL_OK; i++) {
        if (fits_slot(&slots[i], &columns[i])) {
            fl_fill_slots(&slots[i], &columns[i], 1);
            aside->row.columns[i] = slots[i];
        }
    }
    return status;
}

void fl_stack_fill(fl_stack *stack, int64_t number, fl_request *request, fl_context *context,
                   fl_row_allocator *allocator)
{
    fl_stack_entry *entry = entries_of(stack);
    if (!entry) {
        stack->lacks_memory = true;
        return;
    }
    entry += number;
    fl_row row;
    request->slots = slots_of(stack, number, context);
    fl_status status = fl_source_get(stack->rows, request, context, &row);
    bool is_partial = request->slots && stack->how->stacks;
    if (status == FL_OK && request->slots && !is_partial &&
        fl_types_match(request->slots, row.columns, row.count)) {
        fl_fill_slots(request->slots, row.columns, row.count);
        *entry = (fl_stack_entry){ row.origin, row.index, row.samples };
        if (number == 0)
            stack->key = row.key;
        if (!context->effects.first)
            return;
    }
    entry->aside = calloc(1, sizeof *entry->aside);
    if (!entry->aside) {
        stack->lacks_memory = true;
        fl_effects_discard(&context->effects);
        return;
    }
    fl_effects_move(&entry->aside->effects, &context->effects);
    if (status == FL_OK && !entry->origin)
        status = is_partial ? set_aside_in_part(request->slots, row, allocator, entry->aside, context)
                            : fl_row_allocator_copy(allocator, &row, entry->aside, &context->error);
    if (status != FL_OK)
        fl_item_fail(entry->aside, status, &context->error);
}

int64_t fl_stack_fill_many(fl_stack *stack, int64_t number, int64_t count, fl_place place,
                           fl_context *context)
{
    fl_many rows;
    if (!stack->reader_of_many || !(rows.slots = slots_of(stack, number, context)))
        return 0;
    rows.count = count;
    rows.are_consecutive = true;
    rows.places[0] = place;
    count = fl_source_get_many(stack->rows, &rows, context);
    if (number == 0 && count > 0)
        stack->key = rows.places[0];
    return count;
}

static fl_row placed_row(const fl_stack *stack, int64_t number, fl_tensor *columns)
{
    const fl_stack_entry entry = entry_at(stack, number);
    return (fl_row){ column_count(stack), columns, entry.origin, entry.index, stack->key, entry.samples };
}

/* Empties the block's columns that some row has missed. Returns whether any are left. */
static bool keep_whole_columns(fl_stack *stack, const fl_row *rows)
{
    bool has_any = false;
    for (int i = 0; stack->how->stacks && stack->batch.block && i < column_count(stack); i++) {
        fl_tensor *whole = &stack->batch.row.columns[i];
        for (int64_t row = 0; row < stack->count && whole->size > 0; row++)
            if (!rows[row].columns || !fits_slot(&stack->slots[i], &rows[row].columns[i]))
                whole->size = 0;
        has_any |= whole->size > 0;
    }
    return has_any;
}

static fl_status assemble(fl_stack *stack, fl_place place, fl_context *context, fl_row_allocator *allocator,
                          fl_item *out)
{
    fl_row *rows = fl_arena_new(&context->scratch, (size_t)stack->count, sizeof *rows);
    for (int64_t i = 0; rows && i < stack->count; i++) {
        const fl_stack_entry entry = entry_at(stack, i);
        rows[i] = entry.aside && !entry.origin ? entry.aside->row
                                               : placed_row(stack, i, slots_of(stack, i, context));
    }
    if (!rows || context->scratch.failed)
        return fl_fail_memory(&context->error);
    const fl_regrouping *how = stack->how;
    const fl_row *placed = keep_whole_columns(stack, rows) ? &stack->batch.row : NULL;
    fl_status status =
        fl_bundle_assemble(how, &(fl_bundle){ place, stack->count, rows }, placed, allocator, context, out);
    if (status == FL_OK && placed) {
        stack->batch.block->annex = out->block;
        out->block = fl_block_retain(stack->batch.block);
    }
    for (int i = 0; status == FL_OK && (how->only_stacks || how->stacks) && i < column_count(stack); i++) {
        stack->slots[i].type = rows->columns[i].type;
        stack->slots[i].type.item_size = out->row.columns[i].type.item_size;
    }
    return status;
}

static void release_rows(fl_stack *stack)
{
    fl_stack_entry *entries = stack->entries;
    for (int64_t i = 0; entries && i < stack->count; i++)
        if (entries[i].aside)
            fl_items_free(entries[i].aside, 1);
    free(entries);
    stack->entries = NULL;
    fl_item_release(&stack->batch);
}

void fl_stack_finish(fl_stack *stack, fl_place place, fl_context *context, fl_row_allocator *allocator,
                     fl_item *out)
{
    fl_status status = FL_OK;
    const fl_stack_entry *entries = stack->entries;
    int64_t samples = stack->count;
    bool all_placed = true;
    for (const fl_stack_entry *entry = entries; entries && entry < entries + stack->count; entry++) {
        samples += entry->origin ? entry->samples - 1 : 0;
        if (!entry->aside)
            continue;
        fl_effects_move(&out->effects, &entry->aside->effects);
        if (!entry->origin && status == FL_OK)
            status = fl_item_status(entry->aside, &context->error);
        all_placed &= entry->origin != NULL;
    }
    if (stack->lacks_memory) {
        status = fl_fail_memory(&context->error);
    } else if (all_placed) {
        out->block = fl_block_retain(stack->batch.block);
        out->row = placed_row(stack, 0, stack->batch.row.columns);
        out->row.samples = samples;
    } else if (status == FL_OK) {
        status = assemble(stack, place, context, allocator, out);
    }
    if (status != FL_OK)
        fl_item_fail(out, status, &context->error);
    release_rows(stack);
}

void fl_stack_free(fl_stack *stack)
{
    release_rows(stack);
    free(stack->slots);
}
