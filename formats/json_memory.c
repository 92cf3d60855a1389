#include "formats/json_memory.h"

#include <string.h>

#include "base/numbers.h"

static void *allocate(void *context, size_t size)
{
    fl_json_memory *memory = context;
    size_t *block = fl_json_checked(memory, fl_arena_alloc(memory->arena, 2 * sizeof size + size));
    block[1] = size;
    return block + 2;
}

static void *reallocate(void *context, void *old, size_t size)
{
    void *block = allocate(context, size);
    return old ? memcpy(block, old, FL_MIN(((size_t *)old)[-1], size)) : block;
}

static void release(void *context, void *block)
{
}

yajl_handle fl_json_parser(fl_json_memory *memory, const yajl_callbacks *callbacks, void *context)
{
    return yajl_alloc(callbacks, &(yajl_alloc_funcs){ allocate, reallocate, release, memory }, context);
}

fl_status fl_json_fail(yajl_handle yajl, size_t offset, fl_error *err)
{
    const char *cause = (const char *)yajl_get_error(yajl, false, NULL, 0);
    return fl_fail(err, FL_ERR_DATA, "it is not JSON in UTF-8, near byte %zu (%.*s)", offset,
                   (int)strcspn(cause, "\n"), cause);
}
