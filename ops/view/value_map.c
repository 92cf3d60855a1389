/* A value map on 8-bit pixels is run on the 256 possible values only. On anything else it is run at once. */
#include "base/numbers.h"
#include "ops/kernels/kernels.h"
#include "ops/view/amend.h"
#include "ops/view/pending.h"

enum {
    MOST_TABLE_CHANNELS = 4, /* With more, a new view is likelier to be of planes than of pixels. */
    CHUNK_ITEMS = 2048       /* Taken apart at a time, so that they stay in the CPU's cache. */
};

static bool fits_a_table(const fl_tensor *in, const fl_value_map *map)
{
    const fl_view *view = in->view;
    if (!view && !(fl_view_can_hold(&in->type) && fl_channels_of(&in->type) <= MOST_TABLE_CHANNELS))
        return false;
    int channel_axis = view && view->held & FL_AMENDS_LAYOUT ? 0 : 2;
    return (view ? view->dtype : in->type.dtype) == FL_U8 &&
           (map->channels == 1 || (in->type.rank == 3 && map->channel_axis == channel_axis));
}

static fl_status amend_table(fl_tensor *image, const fl_value_map *map, fl_context *context)
{
    fl_status status = fl_view_amend(image, FL_AMENDS_TABLE, context);
    if (status != FL_OK)
        return status;
    fl_view *view = image->view;
    uint8_t identity[FL_TABLE_LENGTH];
    for (int i = 0; i < FL_TABLE_LENGTH; i++)
        identity[i] = (uint8_t)i;
    const uint8_t *before = view->table ? view->table : identity;
    size_t before_stride = view->table_channels > 1 ? FL_TABLE_LENGTH * fl_dtype_size(image->type.dtype) : 0;

    int channels = FL_MAX(view->table_channels, map->channels);
    size_t stride = FL_TABLE_LENGTH * fl_dtype_size(map->dtype);
    char *table = fl_arena_alloc(&context->scratch, (size_t)channels * stride);
    if (!table)
        return fl_fail_memory(&context->error);
    for (int channel = 0; channel < channels; channel++)
        map->convert(map, map->channels > 1 ? channel : 0, table + (size_t)channel * stride,
                     before + (size_t)channel * before_stride, image->type.dtype, FL_TABLE_LENGTH);
    view->table = table;
    view->table_channels = channels;
    image->type.dtype = map->dtype;
    return FL_OK;
}

static fl_status map_interleaved(const fl_tensor *in, const fl_value_map *map, char *out, fl_context *context)
{
    size_t channels = (size_t)map->channels, count = fl_type_elements(&in->type) / channels;
    size_t chunk = FL_MAX(CHUNK_ITEMS / channels, 1);
    size_t in_size = fl_dtype_size(in->type.dtype), out_size = fl_dtype_size(map->dtype);
    fl_pixels from = { 0, channels, in_size, chunk * in_size },
              to = { 0, channels, out_size, chunk * out_size };
    char *before = fl_arena_alloc(&context->scratch, channels * from.plane_stride);
    char *after = fl_arena_alloc(&context->scratch, channels * to.plane_stride);
    if (!before || !after)
        return fl_fail_memory(&context->error);
    const fl_kernel_set *kernels = fl_kernels();
    for (size_t done = 0; done < count; done += chunk) {
        from.count = to.count = FL_MIN(chunk, count - done);
        kernels->split(before, (const char *)in->data + done * channels * in_size, &from);
        for (size_t channel = 0; channel < channels; channel++)
            map->convert(map, (int)channel, after + channel * to.plane_stride,
                         before + channel * from.plane_stride, in->type.dtype, from.count);
        kernels->interleave(out + done * channels * out_size, after, &to);
    }
    return FL_OK;
}

static fl_status map_now(fl_tensor in, const fl_value_map *map, fl_tensor *out, fl_context *context)
{
    fl_type type = in.type;
    type.dtype = map->dtype;
    fl_status status = fl_view_begin_unfused(&in, &type, out, context);
    if (status != FL_OK)
        return status;
    if (map->channels > 1 && map->channel_axis == type.rank - 1)
        return map_interleaved(&in, map, out->data, context);

    size_t count = fl_type_elements(&type), plane = 1;
    for (int axis = map->channels > 1 ? map->channel_axis + 1 : 0; axis < type.rank; axis++)
        plane *= (size_t)type.shape[axis];
    for (size_t done = 0; done < count; done += plane)
        map->convert(map, (int)(done / plane % (size_t)map->channels),
                     (char *)out->data + done * fl_dtype_size(map->dtype),
                     (const char *)in.data + done * fl_dtype_size(in.type.dtype), in.type.dtype, plane);
    return FL_OK;
}

fl_status fl_view_map(const fl_tensor *in, const fl_value_map *map, fl_tensor *out, fl_context *context)
{
    if (!fits_a_table(in, map))
        return map_now(*in, map, out, context);
    *out = *in;
    return amend_table(out, map, context);
}
