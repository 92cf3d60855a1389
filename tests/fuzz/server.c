#include "tests/fuzz/server.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/files.h"
#include "cache/connection.h"
#include "cache/index.h"
#include "cache/records.h"
#include "cache/row_format.h"
#include "cache_server/budget.h"
#include "cache_server/caches.h"
#include "cache_server/connections.h"
#include "cache_server/listener.h"
#include "cache_server/spill_directory.h"
#include "cache_server/spill_file.h"
#include "cache_server/timers.h"

#define REQUIRE(condition) ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __func__))

enum {
    BUDGET = 256 << 10,
    CLIENTS = 4,
    STEP_HEADER = 3,
    WATCHED_DESCRIPTORS = 64
};

static server self;

static void reset_server(bool persist)
{
    self = (server){
        .options = { .port = FL_DEFAULT_PORT, .spill_directory = ".", .disk = BUDGET, .persist = persist },
        .files.socket = { AF_UNIX, "socket" },
        .sessions = { 1 },
        .session_count = 1,
        .memory_allowed = BUDGET,
    };
    REQUIRE(spill_directory_open(&self, NULL) == FL_OK);
}

static void drop_everything(void)
{
    while (self.cache_count > 0)
        cache_drop(&self, self.caches[0], FL_RETIRED_DESTROYED);
    spill_directory_close(&self);
}

static size_t take_16_bits(const char *bytes)
{
    return (uint8_t)bytes[0] | (size_t)(uint8_t)bytes[1] << 8;
}

/* Until it has nothing left to do. False if it was told to stop. */
static bool serve(void)
{
    REQUIRE(event_base_loop(self.events, EVLOOP_NONBLOCK) >= 0);
    return !event_base_got_break(self.events);
}

static int new_client(void)
{
    int fd;
    REQUIRE(fl_connect(&self.files, (fl_deadline){ 0 }, &fd) == 0);
    return fd;
}

/* Whatever was asked, each answer must be one that the real client can read. False after half of one. */
static bool read_replies(int fd)
{
    bool is_whole = true;
    for (int number = 0; number == 0;) {
        fl_reply reply;
        number = fl_receive(fd, (fl_deadline){ 0 }, &reply);
        REQUIRE(number == 0 || number == ETIMEDOUT || number == ECONNRESET);
        REQUIRE(reply.kind <= FL_REPLY_WANTS_EVIDENCE);
        is_whole = number == 0 || !reply.body;
        fl_reply_free(&reply);
    }
    return is_whole;
}

static void hang_up(int *client)
{
    if (*client >= 0)
        close(*client);
    *client = -1;
}

static bool take_step(int *client, const char *bytes, size_t size)
{
    if (*client < 0)
        *client = new_client();
    if (size == 0 || send(*client, bytes, size, MSG_NOSIGNAL) < 0)
        hang_up(client);
    bool is_running = serve();
    /* After a step longer than any request, the client does not read. */
    if (*client >= 0 && size <= sizeof(fl_message_header) + sizeof(request_body) && !read_replies(*client))
        hang_up(client);
    return is_running;
}

static void check_books(void)
{
    int fd = new_client();
    fl_reply reply;
    REQUIRE(fl_send(fd, FL_REQUEST_REPORT, NULL, 0) == 0 && serve());
    REQUIRE(fl_receive(fd, (fl_deadline){ 0 }, &reply) == 0);
    fl_report *report = fl_reply_take_report(&reply);
    REQUIRE(report && report->stream_count == 0 && self.clients == 0);
    REQUIRE(report->memory_used <= report->memory_reserved && report->memory_reserved <= BUDGET);
    /* Streams may have the budget again, beside caches that are in use. */
    REQUIRE(report->memory_peak <= 2 * BUDGET && report->disk_used <= BUDGET);
    free(report);
    close(fd);
}

void fuzz_protocol(const char *steps, size_t size)
{
    int clients[CLIENTS] = { -1, -1, -1, -1 };
    bool was_open[WATCHED_DESCRIPTORS];
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    reset_server(false);
    self.events = event_base_new();
    REQUIRE(timers_create(&self, NULL) == FL_OK && listener_open(&self, NULL) == FL_OK);
    bool is_running = true;
    for (const char *end = steps + size; is_running && end - steps >= STEP_HEADER;) {
        size_t length = FL_MIN(take_16_bits(steps + 1), (size_t)(end - steps - STEP_HEADER));
        is_running = take_step(&clients[(uint8_t)*steps % CLIENTS], steps + STEP_HEADER, length);
        steps += STEP_HEADER + length;
    }
    for (int i = 0; i < CLIENTS; i++)
        hang_up(&clients[i]);
    is_running = is_running && serve();
    if (is_running)
        check_books();
    listener_close(&self);
    timers_free(&self);
    drop_everything();
    event_base_free(self.events);
    /* A server that is told to stop leaves that connection for its exit to close. */
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        REQUIRE(was_open[fd] || close(fd) != 0 || !is_running);
}

/* The last is large enough to be read straight into a batch. */
static const int64_t row_sizes[] = { 0, 5, 64, 300, 9000 };
static uint8_t noise[9000 + FL_COUNT_OF(row_sizes)];
static fl_column column = { "bytes", { FL_U8, 1, { FL_ANY_SIZE } } };
static const fl_schema schema = { 1, &column };

static fl_tensor true_row(int64_t number)
{
    return (fl_tensor){ { FL_U8, 1, { row_sizes[number] } }, noise + number, (size_t)row_sizes[number] };
}

static bool is_served(fl_cache_user *user, int64_t number, fl_arena *scratch)
{
    fl_card card = fl_cards_get(&user->client->cards, number);
    if (card.entry == FL_ENTRY_EMPTY)
        return false;
    fl_tensor expected = true_row(number), found = expected;
    found.data = fl_arena_alloc(scratch, found.size + 1);
    fl_row row = { 1, &found, .index = number };
    if (!fl_cache_read_disk_in_place(user, card, &schema, &row, scratch)) {
        const fl_spill_record *record = fl_cache_read_disk(user->client, card, scratch);
        if (!record)
            return false;
        REQUIRE(fl_row_decode(&schema, record->bytes, record->size, NULL, &found));
    }
    REQUIRE(found.size == expected.size && memcmp(found.data, expected.data, found.size) == 0);
    return true;
}

/* As a job does, store each row that is missing or damaged. Gives the number of those. */
static int mend_rows(cache *item)
{
    fl_environment environment = { 0 };
    /* It has no socket, so the room for each row is reserved from here. */
    fl_cache_client client = {
        .loss = FL_LOSS_GONE,
        .cards = cache_cards(item),
        .shelf = item->shelf->books,
        .environment = &environment,
        .grant = { .persistent = true, .spilling = true, .shelf = item->identity.shelf },
        .largest_file = UINT64_MAX,
    };
    memcpy(client.volumes, item->shelf->volumes, sizeof client.volumes);
    fl_cache_user user = { &client, &(fl_desk){ 0 } };
    fl_arena *scratch = &environment.arena;
    int mended = 0;
    for (int64_t number = 0; number < item->identity.rows; number++) {
        if (is_served(&user, number, scratch))
            continue;
        fl_tensor tensor = true_row(number);
        fl_index_replace(item->index, number, fl_index_get(item->index, number), FL_ENTRY_EMPTY);
        REQUIRE(budget_reserve(&self, item, NULL, FL_DISK, tensor.size + FL_ALIGNMENT, &(fl_error){ 0 }));
        fl_card card = { .content = 1 + (uint64_t)number, .stamp = 100 + (uint64_t)number };
        REQUIRE(fl_cache_store(&user, number, card, &schema, &(fl_row){ 1, &tensor }, scratch));
        mended++;
    }
    fl_checksummer_free(&user.checksummer);
    fl_environment_free(&environment);
    return mended;
}

/* As after a restart. */
static void reload(cache *item)
{
    cache_unload(&self, item, FL_RETIRED_STOPPED);
    close(item->shelf->volumes[FL_DISK]);
    item->shelf->volumes[FL_DISK] = -1;
    item->shelf->reserved[FL_DISK] = 0;
    REQUIRE(spill_file_restore(&self, item) == 0 && cache_load(&self, item) == 0);
}

void fuzz_spill(const char *damage, size_t size)
{
    static char original[UINT16_MAX], damaged[UINT16_MAX];
    static size_t length;
    static cache *item;
    if (!item) {
        for (size_t i = 0; i < sizeof noise; i++)
            noise[i] = (uint8_t)(i * i >> 3);
        reset_server(true);
        item = cache_add(&self, &(cache_identity){ { 1, 2 }, .rows = FL_COUNT_OF(row_sizes) });
        REQUIRE(spill_file_open(&self, item->shelf) == 0 && cache_load(&self, item) == 0);
        budget_add_table(&self, item);
        REQUIRE(mend_rows(item) == item->identity.rows);
        REQUIRE(fl_read_at(item->shelf->volumes[FL_DISK], original, sizeof original, 0, &length) == 0);
    }
    if (size < 2)
        return;
    size_t kept = FL_MIN(take_16_bits(damage), length);
    memcpy(damaged, original, kept);
    for (size_t i = 0; i < FL_MIN(kept, size - 2); i++)
        damaged[i] = (char)(damaged[i] ^ damage[2 + i]);
    REQUIRE(ftruncate(item->shelf->volumes[FL_DISK], (off_t)kept) == 0);
    REQUIRE(fl_write_at(item->shelf->volumes[FL_DISK], damaged, kept, 0) == 0);
    reload(item);
    mend_rows(item);
    reload(item);
    REQUIRE(mend_rows(item) == 0);
}
