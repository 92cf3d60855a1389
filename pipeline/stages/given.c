#include "pipeline/stages/given.h"

#include <string.h>

#include "model/cursor.h"

fl_status fl_given_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const fl_item *item = request->given;
    if (item->status != FL_OK)
        return fl_item_status(item, &context->error);
    /* Ops replace a row's tensors in place, and the item's own must stay as they are. */
    size_t size = (size_t)item->row.count * sizeof(fl_tensor);
    *row = item->row;
    row->columns = fl_arena_alloc(&context->scratch, size);
    if (!row->columns)
        return fl_fail_memory(&context->error);
    memcpy(row->columns, item->row.columns, size);
    return FL_OK;
}

fl_status fl_given_open(const fl_schema *schema, fl_arena *arena, fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .get = fl_given_get };
    *out = fl_arena_new(arena, 1, sizeof **out);
    if (!*out)
        return fl_fail_memory(err);
    **out = (fl_source){ .methods = &methods, .schema = *schema };
    return FL_OK;
}
