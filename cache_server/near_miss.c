#include "cache_server/near_miss.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cache_server/caches.h"

static int count_of(const fl_steps *steps)
{
    return (int)FL_MIN(steps->count, FL_MAX_STEPS);
}

static fl_phrase step_text(const fl_steps *steps, int number)
{
    return fl_phrase_of("%.*s", (int)sizeof steps->each->text, steps->each[number].text);
}

fl_phrase steps_text(const fl_steps *steps)
{
    fl_phrase text = { "" };
    for (int i = 0; i < count_of(steps); i++)
        text = fl_phrase_of("%s%s%s", text.text, i ? ", " : "", step_text(steps, i).text);
    return text;
}

/* Empty unless exactly one step is changed, added or left out. */
static fl_error compare_steps(const fl_steps *own, const fl_steps *other)
{
    int same = 0, own_end = count_of(own), other_end = count_of(other);
    while (same < FL_MIN(own_end, other_end) && own->each[same].hash == other->each[same].hash)
        same++;
    for (;
         same < FL_MIN(own_end, other_end) && own->each[own_end - 1].hash == other->each[other_end - 1].hash;
         own_end--)
        other_end--;
    fl_error why = { "" };
    if (same == 0 && own->reader_is_data)
        return why;
    int added = own_end - same, lacking = other_end - same;
    if (added == 1 && lacking == 1 && strcmp(step_text(own, same).text, step_text(other, same).text) == 0)
        fl_error_set(&why, "its %s differs in code, version or settings", step_text(own, same).text);
    else if (added == 1 && lacking == 1)
        fl_error_set(&why, "it has %s where this job has %s", step_text(other, same).text,
                     step_text(own, same).text);
    else if (added + lacking == 1)
        fl_error_set(&why, added ? "it lacks the step %s" : "it has the further step %s",
                     step_text(added ? own : other, same).text);
    return why;
}

static bool have_same_steps(const fl_steps *own, const fl_steps *other)
{
    bool same = count_of(own) == count_of(other);
    for (int i = 0; same && i < count_of(own); i++)
        same = own->each[i].hash == other->each[i].hash;
    return same;
}

static fl_error difference(const cache_identity *own, const cache_identity *other)
{
    fl_error why = { "" };
    bool is_kin = fl_hash_equal(own->kin, other->kin);
    if (own->session != other->session) {
        if (is_kin)
            fl_error_set(&why, "it is in session %" PRIu64 ", and this job in session %" PRIu64,
                         other->session, own->session);
    } else if (other->is_former) {
        if (fl_hash_equal(own->family, other->family))
            fl_error_set(&why, "an earlier feedline made it, and the files have changed since");
    } else if (!have_same_steps(&own->steps, &other->steps)) {
        why = compare_steps(&own->steps, &other->steps);
    } else if (!is_kin) {
        fl_error_set(&why, "its columns have other names or types, or were checked less strictly");
    }
    return why;
}

void explain_near_miss(const server *self, const cache *item, char *text, size_t capacity)
{
    uint64_t latest = 0;
    for (size_t i = 0; i < self->cache_count; i++) {
        const cache *other = self->caches[i];
        if (other == item || other->identity.opened < latest ||
            strcmp(other->identity.label, item->identity.label) != 0 ||
            cache_stored_rows(other, FL_TIER_MEMORY) + cache_stored_rows(other, FL_TIER_DISK) == 0)
            continue;
        fl_error why = difference(&item->identity, &other->identity);
        if (!why.message[0])
            continue;
        latest = other->identity.opened;
        snprintf(text, capacity, "the cache %" PRIu32 " of %s nearly matches, but %.400s; filling a new one",
                 cache_id(other), other->identity.label, why.message);
    }
}
