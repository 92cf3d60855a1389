#include "storage/progress.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/numbers.h"

#define SHORTEST_INTERVAL (2 * FL_SECOND)
#define LONGEST_INTERVAL (60 * FL_SECOND)
/* Pages that are further apart belong to different listings. */
#define LONGEST_GAP FL_SECOND

static void (*_Atomic listener)(const char *);

void fl_on_progress(void (*callback)(const char *message))
{
    listener = callback;
}

/* The intervals grow, so that a log gets few lines. */
void fl_progress_tell(int64_t since, const char *format, ...)
{
    static _Atomic int64_t last_told;
    void (*tell)(const char *) = listener;
    int64_t now = fl_now(), told = last_told;
    int64_t interval = FL_MIN(FL_MAX((now - since) / 3, SHORTEST_INTERVAL), LONGEST_INTERVAL);
    if (!tell || now - FL_MAX(told, since) < interval ||
        !atomic_compare_exchange_strong(&last_told, &told, now))
        return;
    fl_error text;
    va_list arguments;
    va_start(arguments, format);
    fl_error_vset(&text, format, arguments);
    va_end(arguments);
    tell(text.message);
}

void fl_progress_count(const char *folder, int64_t began, const fl_folder_entry *first,
                       const fl_folder_entry *end)
{
    static _Atomic int64_t since, last_page, names;
    if (began - atomic_exchange(&last_page, fl_now()) > LONGEST_GAP) {
        since = began;
        names = 0;
    }
    int64_t count = 0;
    for (; first != end; first = first->next)
        count++;
    count += atomic_fetch_add(&names, count);
    fl_progress_tell(since, "listing '%s': %" PRId64 " names so far", folder, count);
}
