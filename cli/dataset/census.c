#include "cli/dataset/census.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"

static const span empty_span = { INT64_MAX, INT64_MIN };

static void widen(span *range, int64_t value)
{
    range->least = value < range->least ? value : range->least;
    range->most = value > range->most ? value : range->most;
}

static int compare_features(const void *left, const void *right)
{
    const feature *a = left, *b = right;
    return a->has_steps != b->has_steps ? a->has_steps - b->has_steps : strcmp(a->name, b->name);
}

static int by_name(const void *a, const void *b)
{
    return compare_features(*(feature *const *)a, *(feature *const *)b);
}

const feature *census_feature(const census *all, const char *name)
{
    feature **found = name ? tfind(&(feature){ (char *)name }, &all->by_name, compare_features) : NULL;
    return found ? *found : NULL;
}

static feature *feature_for(census *all, const facts *one)
{
    feature **found =
        tfind(&(feature){ (char *)one->name, one->steps >= 0 }, &all->by_name, compare_features);
    all->has_more_features |= !found && all->feature_count == MOST_FEATURES;
    if (found || all->has_more_features)
        return found ? *found : NULL;
    feature *added = allocate(1, sizeof *added);
    *added = (feature){ copy_text(one->name), one->steps >= 0,    .last_row = -1,    .length = empty_span,
                        .steps = empty_span,  .size = empty_span, .least = INFINITY, .most = -INFINITY };
    checked(tsearch(added, &all->by_name, compare_features));
    all->features = grow(all->features, all->feature_count, sizeof *all->features);
    return all->features[all->feature_count++] = added;
}

static void add_side(side *sizes, int64_t size)
{
    widen(&sizes->range, size);
    sizes->counts[size < LONGEST_SIDE_COUNTED ? size : LONGEST_SIDE_COUNTED]++;
}

int64_t side_median(const side *sizes, int64_t count)
{
    int64_t size = 0;
    for (int64_t seen = sizes->counts[0]; 2 * seen < count; seen += sizes->counts[size])
        size++;
    return size;
}

/* Chan's pairwise update, which does not lose the variance to a large mean. */
static void add_moments(image_census *images, const facts *one)
{
    int channels = strcmp(one->format, "pixels") == 0 ? (int)one->shape[2] : 3;
    images->channels = channels > images->channels ? channels : images->channels;
    double pixels = (double)(one->shape[0] * one->shape[1]), share = pixels / (images->pixels + pixels);
    for (int i = 0; i < channels; i++) {
        double step = one->mean[i] - images->mean[i];
        images->mean[i] += step * share;
        images->squares[i] += one->variance[i] * pixels + step * step * images->pixels * share;
    }
    images->pixels += pixels;
}

double channel_deviation(const image_census *images, int channel)
{
    return sqrt(images->squares[channel] / images->pixels);
}

bool holds_pixels(const feature *one)
{
    return one->images && strcmp(one->images->formats[0].name, "pixels") == 0;
}

static void add_image(feature *owner, const facts *one)
{
    if (!owner->images) {
        owner->images = allocate(1, sizeof *owner->images);
        owner->images->height.range = owner->images->width.range = empty_span;
    }
    image_census *images = owner->images;
    int i = 0;
    while (i < MOST_FORMATS - 1 && images->formats[i].count &&
           strcmp(images->formats[i].name, one->format) != 0)
        i++;
    if (images->formats[i].count++ == 0)
        snprintf(images->formats[i].name, sizeof images->formats[i].name, "%s", one->format);
    images->count++;
    if (!is_picture(one))
        return;
    images->good++;
    add_side(&images->height, one->shape[0]);
    add_side(&images->width, one->shape[1]);
    images->by_channels[one->shape[2]]++;
    add_moments(images, one);
}

static void add_values(feature *owner, const facts *one)
{
    owner->present++;
    if (owner->with_values == 0 && (one->length > 0 || !*owner->type))
        snprintf(owner->type, sizeof owner->type, "%s", one->type);
    owner->with_values += one->length > 0;
    owner->other_type += one->length > 0 && strcmp(owner->type, one->type) != 0;
    owner->bytes += one->bytes;
    widen(&owner->length, one->length);
    widen(&owner->steps, one->steps);
    widen(&owner->size, one->bytes);
    owner->least = fmin(owner->least, one->range[0]);
    owner->most = fmax(owner->most, one->range[1]);
}

static void note_fault(census *all, const char *origin, const char *cause)
{
    if (!all->first_fault)
        all->first_fault = format_text("%s%s%s", origin, *origin ? ": " : "", cause);
}

static bool count_label(census *all, const facts *one)
{
    if (one->length != 1 || !(one->range[0] >= 0 && one->range[0] < MOST_LABELS))
        return false;
    int64_t label = (int64_t)one->range[0];
    all->label_counts[label]++;
    all->label_count = label < all->label_count ? all->label_count : label + 1;
    return true;
}

static void count_row(const scanned_row *row, void *user)
{
    census *all = user;
    const char *label_column = all->data->label_column;
    bool is_labelled = false;
    for (const facts *one = row->entries; one < row->entries + row->count; one++) {
        if (*one->problem) {
            note_fault(all, row->origin, one->problem);
            ++*(*one->format ? &all->bad_images : &all->malformed);
        }
        feature *owner = *one->problem && !*one->format ? NULL : feature_for(all, one);
        if (owner && *one->format)
            add_image(owner, one);
        if (!owner || owner->last_row == all->rows)
            continue;
        owner->last_row = all->rows;
        add_values(owner, one);
        if (label_column && !owner->has_steps && strcmp(one->name, label_column) == 0)
            is_labelled = count_label(all, one);
    }
    all->unlabelled += !is_labelled;
    all->rows++;
}

static void count_unreadable(const char *message, void *user)
{
    census *all = user;
    note_fault(all, "", message);
    all->unreadable++;
}

fl_status census_take(const dataset *data, scan how, census *out, fl_error *err)
{
    *out = (census){ data, .label_counts = allocate(data->label_column ? MOST_LABELS : 0, sizeof(int64_t)) };
    how.on_row = count_row;
    how.on_unreadable = count_unreadable;
    how.user = out;
    fl_status status = scan_dataset(data, &how, err);
    if (out->feature_count > 0 && data->has_examples)
        qsort(out->features, out->feature_count, sizeof *out->features, by_name);
    return status;
}

static void free_feature(void *object)
{
    feature *one = object;
    free(one->name);
    free(one->images);
    free(one);
}

void census_free(census *all)
{
    tdestroy(all->by_name, free_feature);
    free(all->features);
    free(all->label_counts);
    free(all->first_fault);
    *all = (census){ 0 };
}

fl_status require_rows(const census *all, fl_error *err)
{
    if (all->rows > 0 || all->unreadable == 0)
        return FL_OK;
    return fail(err, FL_ERR_DATA, "no row can be read: %s", all->first_fault);
}
