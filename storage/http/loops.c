#include "storage/http/loops.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/threads.h"

enum {
    MOST_LOOPS = 8,
    /* A core decrypts about what this many busy connections bring. */
    FULL_LOAD = 64,
    BYTES_PER_LOAD = 256 << 10,
    MOST_LOAD_EACH = 4,
    KEPT_CONNECTIONS = 512,
    IDLE_MILLISECONDS = 20000,
    EVENTS = 64
};

struct fl_loop {
    pthread_mutex_t lock; /* For all that follows, and the transfers. Forks are held while it is. */
    CURLM *multi;         /* NULL while there is no thread. */
    int epoll, timer;
    unsigned generation;
    int transfers;
    atomic_int load;
};

static fl_loop loops[MOST_LOOPS] = { [0 ... MOST_LOOPS - 1] = { PTHREAD_MUTEX_INITIALIZER } };

static void lock(fl_loop *loop)
{
    fl_hold_forks();
    pthread_mutex_lock(&loop->lock);
}

static void unlock(fl_loop *loop)
{
    pthread_mutex_unlock(&loop->lock);
    fl_allow_forks();
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *argument, void *unused)
{
    const fl_loop *loop = argument;
    struct epoll_event event = {
        (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U), { .fd = fd }
    };
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(loop->epoll, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event) != 0)
        epoll_ctl(loop->epoll, EPOLL_CTL_MOD, fd, &event);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *argument)
{
    int64_t delay = milliseconds < 0 ? 0 : milliseconds * FL_MILLISECOND + 1;
    timerfd_settime(((fl_loop *)argument)->timer, 0, &(struct itimerspec){ .it_value = fl_timespec(delay) },
                    NULL);
    return 0;
}

static void handle(fl_loop *loop, struct epoll_event event)
{
    int count;
    uint64_t ticks;
    if (event.data.fd != loop->timer)
        fl_lib->curl_multi_socket_action(loop->multi, event.data.fd, 0, &count);
    else if (read(loop->timer, &ticks, sizeof ticks) > 0)
        fl_lib->curl_multi_socket_action(loop->multi, CURL_SOCKET_TIMEOUT, 0, &count);
    for (const CURLMsg *news; (news = fl_lib->curl_multi_info_read(loop->multi, &count));) {
        fl_transfer *transfer;
        fl_lib->curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, (char **)&transfer);
        transfer->result = transfer->has_enough ? CURLE_OK : news->data.result;
        transfer->is_done = true;
        sem_post(transfer->finished);
    }
}

static void close_descriptors(fl_loop *loop)
{
    if (loop->epoll >= 0)
        close(loop->epoll);
    if (loop->timer >= 0)
        close(loop->timer);
    loop->multi = NULL;
}

static void end_loop(fl_loop *loop)
{
    fl_lib->curl_multi_cleanup(loop->multi);
    close_descriptors(loop);
}

static void *run(void *argument)
{
    fl_loop *loop = argument;
    pthread_setname_np(pthread_self(), "feedline-http");
    for (bool is_over = false; !is_over;) {
        struct epoll_event events[EVENTS];
        int count = epoll_wait(loop->epoll, events, EVENTS, IDLE_MILLISECONDS);
        lock(loop);
        for (int i = 0; i < count; i++)
            handle(loop, events[i]);
        if ((is_over = count == 0 && loop->transfers == 0))
            end_loop(loop);
        unlock(loop);
    }
    return NULL;
}

static fl_status begin_loop(fl_loop *loop, fl_error *err)
{
    loop->generation = fl_fork_generation();
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    struct epoll_event tick = { EPOLLIN, { .fd = loop->timer } };
    bool is_ready = loop->epoll >= 0 && loop->timer >= 0 &&
                    epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->timer, &tick) == 0 &&
                    (loop->multi = fl_lib->curl_multi_init());
    fl_status status = is_ready ? FL_OK : fl_fail(err, FL_ERR_IO, "cannot connect: %s", fl_strerror(errno));
    pthread_t thread;
    if (status == FL_OK) {
        fl_lib->curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
        fl_lib->curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
        fl_lib->curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, set_timer);
        fl_lib->curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
        fl_lib->curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
        status = fl_thread_start(&thread, run, loop, err);
    }
    if (status == FL_OK)
        pthread_detach(thread);
    else
        end_loop(loop);
    return status;
}

/*
 * A forked child has its parent's connections, and must not so much as close them, which would end them for
 * both. Nor are the descriptors surely still those, so all is left as it is.
 */
static void disown_if_inherited(fl_loop *loop)
{
    if (loop->multi && loop->generation != fl_fork_generation()) {
        loop->multi = NULL;
        loop->load = loop->transfers = 0;
    }
}

static int load_of(const fl_transfer *transfer)
{
    const fl_http_request *request = transfer->request;
    size_t size = request->read ? request->read->size : request->body_count ? request->body->iov_len : 0;
    return (int)FL_MIN(1 + size / BYTES_PER_LOAD, MOST_LOAD_EACH);
}

/* The first with room, so that few threads run and their connections stay warm. */
static fl_loop *choose(void)
{
    static atomic_int usable;
    if (usable == 0)
        usable = (int)FL_MIN(FL_MAX(sysconf(_SC_NPROCESSORS_ONLN) / 4, 1), MOST_LOOPS);
    fl_loop *best = loops;
    for (fl_loop *loop = loops + 1; loop < loops + usable && best->load >= FULL_LOAD; loop++)
        best = loop->load < best->load ? loop : best;
    return best;
}

fl_status fl_loop_add(fl_transfer *transfer, fl_loop **out, fl_error *err)
{
    fl_loop *loop = choose();
    lock(loop);
    disown_if_inherited(loop);
    fl_status status = loop->multi ? FL_OK : begin_loop(loop, err);
    if (status == FL_OK && fl_lib->curl_multi_add_handle(loop->multi, transfer->easy) != CURLM_OK)
        status = fl_fail_memory(err);
    if (status == FL_OK) {
        loop->transfers++;
        loop->load += load_of(transfer);
        *out = loop;
    }
    unlock(loop);
    return status;
}

void fl_loop_remove(fl_loop *loop, fl_transfer *transfer)
{
    lock(loop);
    fl_lib->curl_multi_remove_handle(loop->multi, transfer->easy);
    loop->transfers--;
    loop->load -= load_of(transfer);
    unlock(loop);
}
