/* A worker process's side: it answers calls until the trainer hangs up. */
#include "python/extension/channel.h"
#include "python/extension/workers.h"

static channel *in_call; /* To the trainer, while it waits for this process. Guarded by the GIL. */

static PyObject *take_columns(channel *from, Py_ssize_t count)
{
    PyObject *columns = PyTuple_New(count);
    for (Py_ssize_t i = 0; columns && i < count; i++) {
        const packed_column *packed = channel_get(from);
        DLTensor tensor = { .data = (void *)packed->data,
                            .device = { kDLCPU },
                            .ndim = packed->ndim,
                            .dtype = type_of(packed->code, packed->bits),
                            .shape = (int64_t *)packed->shape };
        PyObject *column = column_copying(&tensor, packed->code);
        if (!column || PyTuple_SetItem(columns, i, column) < 0)
            Py_CLEAR(columns);
    }
    return columns;
}

/* As a thread's call gets them: a tuple of columns, or for a batch a list with one for each row. */
static PyObject *take_inputs(channel *from, int64_t rows)
{
    Py_ssize_t count = 0;
    for (from->next = sizeof(call_header); channel_get(from);)
        count++;
    from->next = sizeof(call_header);
    if (rows == 0)
        return take_columns(from, count);
    PyObject *all = PyList_New(rows);
    for (int64_t i = 0; all && i < rows; i++) {
        PyObject *row = take_columns(from, count / rows);
        if (!row || PyList_SetItem(all, i, row) < 0)
            Py_CLEAR(all);
    }
    return all;
}

static bool put_output(channel *to, PyObject *pair)
{
    PyObject *object;
    Py_buffer view;
    int code;
    if (!PyArg_ParseTuple(pair, "Oi", &object, &code) ||
        PyObject_GetBuffer(object, &view, PyBUF_C_CONTIGUOUS) < 0)
        return false;
    int64_t shape[PyBUF_MAX_NDIM];
    for (int axis = 0; axis < view.ndim; axis++)
        shape[axis] = view.shape[axis];
    bool fits = channel_put(to, code, 8 * (int)view.itemsize, view.ndim, shape, view.buf);
    PyBuffer_Release(&view);
    return fits || PyErr_NoMemory();
}

/* `result` is a list of outputs, None at an epoch's end, or the bytes of an exception. */
static bool reply(channel *to, PyObject *result)
{
    to->used = 0;
    message_kind kind = result == Py_None       ? MESSAGE_ENDED
                        : PyBytes_Check(result) ? MESSAGE_FAILED
                                                : MESSAGE_DONE;
    if (kind == MESSAGE_FAILED &&
        !channel_put(to, kDLUInt, 8, 1, &(int64_t){ PyBytes_Size(result) }, PyBytes_AsString(result)))
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; kind == MESSAGE_DONE && i < PyList_Size(result); i++)
        if (!put_output(to, PyList_GetItem(result, i)))
            return false;
    return channel_send(to, kind, 0);
}

static bool answer(channel *trainer, PyObject *callable)
{
    message request;
    PyThreadState *thread = PyEval_SaveThread();
    bool is_asked = channel_receive(trainer, &request);
    PyEval_RestoreThread(thread);
    if (!is_asked)
        return false;
    call_header header = *(const call_header *)trainer->bytes;
    PyObject *inputs = take_inputs(trainer, header.rows);
    in_call = trainer;
    PyObject *result = PyObject_CallFunction(callable, "NLLKi", inputs, (long long)header.epoch,
                                             (long long)header.index, (unsigned long long)header.seed, -1);
    in_call = NULL;
    bool has_replied = result && reply(trainer, result);
    Py_XDECREF(result);
    return has_replied;
}

PyObject *workers_serve(PyObject *module, PyObject *arguments)
{
    channel trainer = { 0 };
    PyObject *callable;
    if (!PyArg_ParseTuple(arguments, "iiO", &trainer.socket, &trainer.memory, &callable))
        return NULL;
    while (answer(&trainer, callable))
        continue;
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* It keeps the GIL, so that two of the function's threads cannot ask at once. */
bool workers_check_input(const char *path)
{
    if (!in_call)
        return true;
    message verdict;
    in_call->used = 0;
    char *copy = channel_append(in_call, strlen(path) + 1);
    if (copy && memcpy(copy, path, strlen(path) + 1) && channel_send(in_call, MESSAGE_OPENS, 0) &&
        channel_receive(in_call, &verdict) && verdict.number == FL_OK)
        return true;
    PyErr_Format(PyExc_RuntimeError, "the job would overwrite '%s'", path);
    return false;
}
