/* The trainer's side of worker processes. */
#include "python/extension/workers.h"

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "python/extension/channel.h"

enum {
    MOST_WORKERS = 1024,
    TRIES = 2,
    NO_EXIT_CODE = INT32_MIN
};

/* Not one of the library's: the worker has died. */
#define WORKER_DIED ((fl_status)100)

typedef struct worker {
    channel channel; /* Its socket is -1 until it has started, and changes only under the lock. */
    bool is_busy;
} worker;

struct workers {
    PyObject *host;
    pid_t trainer;
    pthread_mutex_t lock;
    pthread_cond_t freed;
    bool is_closed;
    int limit;
    int *calls;
    worker all[];
};

workers *workers_create(PyObject *host, int *calls, int limit)
{
    limit = limit > 0 && limit < MOST_WORKERS ? limit : MOST_WORKERS;
    workers *self = malloc(sizeof *self + (size_t)limit * sizeof(worker));
    if (!self)
        return NULL;
    *self = (workers){ host, getpid(), PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .limit = limit };
    self->calls = calls;
    for (int i = 0; i < limit; i++)
        self->all[i] = (worker){ { -1, -1 } };
    return self;
}

/* The first that is free, so that one starts only when all the others are busy. NULL once it is closed. */
static worker *acquire(workers *self)
{
    worker *found = NULL;
    pthread_mutex_lock(&self->lock);
    while (!self->is_closed) {
        for (int i = 0; i < self->limit && !found; i++)
            found = self->all[i].is_busy ? NULL : &self->all[i];
        if (found) {
            found->is_busy = true;
            break;
        }
        pthread_cond_wait(&self->freed, &self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return found;
}

static void release(workers *self, worker *used)
{
    pthread_mutex_lock(&self->lock);
    used->is_busy = false;
    if (self->is_closed)
        channel_close(&used->channel);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->freed);
}

/* False once it is closed. */
static bool replace_channel(workers *self, worker *used, channel fresh)
{
    pthread_mutex_lock(&self->lock);
    channel_close(&used->channel);
    used->channel = fresh;
    bool is_open = !self->is_closed;
    pthread_mutex_unlock(&self->lock);
    return is_open;
}

/* Call a method of the host that gives a failure, or for `start_worker` a new channel. */
static fl_status ask_host(workers *self, fl_call *call, const char *method, int number,
                          const packed_column *bytes, channel *started)
{
    if (is_finalizing())
        return FL_ERR_CANCELLED;
    PyGILState_STATE before = PyGILState_Ensure();
    ++*self->calls; /* The collector may close this very job here, and must not wait for this thread. */
    PyObject *argument = bytes                    ? PyBytes_FromStringAndSize(bytes->data, bytes->size)
                         : number == NO_EXIT_CODE ? Py_NewRef(Py_None)
                                                  : PyLong_FromLong(number);
    PyObject *result = argument ? PyObject_CallMethod(self->host, method, "N", argument) : NULL;
    fl_status status = FL_ERR_CANCELLED; /* The host reports what it can, so it has been collected. */
    if (result && started && PyTuple_Size(result) == 2)
        status = PyArg_ParseTuple(result, "ii", &started->socket, &started->memory) ? FL_OK : FL_ERR_USAGE;
    else if (result)
        status = call_fail_with(call, result);
    PyErr_Clear();
    Py_XDECREF(result);
    --*self->calls;
    PyGILState_Release(before);
    return status;
}

static bool put_columns(channel *to, const fl_batch *batch)
{
    bool fits = true;
    for (int i = 0; fits && i < fl_batch_column_count(batch); i++) {
        const char *name = fl_batch_column_name(batch, i);
        const DLTensor *tensor = fl_batch_column(batch, name);
        fits = channel_put(to, code_of(batch, name), tensor->dtype.bits, tensor->ndim, tensor->shape,
                           tensor->data);
    }
    return fits;
}

static bool put_inputs(channel *to, const fl_call *call)
{
    call_header header = { fl_call_epoch(call), fl_call_index(call), .seed = fl_call_seed(call) };
    to->used = 0;
    bool fits = channel_append(to, sizeof header) && put_columns(to, fl_call_inputs(call));
    for (; fits && fl_call_row(call, header.rows); header.rows++)
        fits = put_columns(to, fl_call_row(call, header.rows));
    return fits && memcpy(to->bytes, &header, sizeof header);
}

static fl_status take_outputs(channel *from, fl_call *call)
{
    fl_status status = FL_OK;
    for (const packed_column *column; status == FL_OK && (column = channel_get(from));) {
        void *data = NULL;
        status = column->ndim > MOST_DIMENSIONS
                     ? fl_call_fail(call, FL_ERR_DATA, "an output has too many dimensions")
                     : call_output(call, column->code, column->bits, column->ndim, column->shape, &data);
        if (status == FL_OK && data && column->size > 0)
            memcpy(data, column->data, (size_t)column->size);
    }
    return status;
}

static fl_status exchange(workers *self, channel *with, fl_call *call, int *exit_code)
{
    if (!put_inputs(with, call))
        return fl_call_fail(call, FL_ERR_NO_MEMORY, "out of memory for a worker process's inputs");
    message reply;
    *exit_code = NO_EXIT_CODE;
    channel_send(with, MESSAGE_DONE, 0); /* If that fails, the reply tells why. */
    while (channel_receive(with, &reply)) {
        switch (reply.kind) {
        case MESSAGE_DONE:
            return take_outputs(with, call);
        case MESSAGE_ENDED:
            return FL_END;
        case MESSAGE_FAILED:
            return ask_host(self, call, "worker_failed", 0, channel_get(with), NULL);
        case MESSAGE_OPENS:
            channel_send(with, MESSAGE_OPENS, fl_check_input(with->bytes, NULL));
            break;
        default:
            *exit_code = reply.number;
            return WORKER_DIED;
        }
    }
    return WORKER_DIED;
}

fl_status workers_call(workers *self, fl_call *call)
{
    worker *used = acquire(self);
    if (!used)
        return FL_ERR_CANCELLED;
    fl_status status = WORKER_DIED;
    int exit_code = NO_EXIT_CODE;
    for (int tries = 0; status == WORKER_DIED && tries < TRIES; tries++) {
        status = FL_OK;
        if (used->channel.socket < 0) {
            channel fresh = { -1, -1 };
            status = ask_host(self, call, "start_worker", (int)(used - self->all), NULL, &fresh);
            status = replace_channel(self, used, fresh) ? status : FL_ERR_CANCELLED;
        }
        if (status == FL_OK)
            status = exchange(self, &used->channel, call, &exit_code);
        if (status == WORKER_DIED && !replace_channel(self, used, (channel){ -1, -1 }))
            status = FL_ERR_CANCELLED;
    }
    release(self, used);
    return status == WORKER_DIED ? ask_host(self, call, "worker_died", exit_code, NULL, NULL) : status;
}

void workers_close(workers *self)
{
    if (self->trainer != getpid())
        return;
    pthread_mutex_lock(&self->lock);
    self->is_closed = true;
    for (worker *each = self->all; each < self->all + self->limit; each++) {
        if (each->channel.socket >= 0)
            shutdown(each->channel.socket, SHUT_RDWR);
        if (!each->is_busy)
            channel_close(&each->channel);
    }
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->freed);
}

void workers_free(workers *self)
{
    if (self)
        workers_close(self);
    free(self);
}
