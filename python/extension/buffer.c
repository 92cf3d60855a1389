/* Bytes that the library has made, which are too many to copy. */
#include "python/extension/native.h"

typedef struct buffer {
    PyObject_HEAD void *bytes;
    size_t size;
} buffer;

PyObject *buffer_or_failure(fl_status status, void *bytes, size_t size, const fl_error *err)
{
    buffer *self =
        (buffer *)(status == FL_OK ? PyType_GenericAlloc(buffer_type, 0) : raise_failure(status, err));
    if (!self) {
        free(bytes);
        return NULL;
    }
    self->bytes = bytes;
    self->size = size;
    return (PyObject *)self;
}

void *buffer_reclaim(PyObject *object, size_t *size)
{
    buffer *self = (buffer *)object;
    *size = 0;
    if (!self || Py_REFCNT(object) > 1)
        return NULL;
    void *bytes = self->bytes;
    *size = self->size;
    self->bytes = NULL;
    self->size = 0;
    return bytes;
}

static int buffer_get(PyObject *object, Py_buffer *view, int flags)
{
    const buffer *self = (const buffer *)object;
    return PyBuffer_FillInfo(view, object, self->bytes, (Py_ssize_t)self->size, 1, flags);
}

static void buffer_dealloc(PyObject *self)
{
    free(((buffer *)self)->bytes);
    free_object(self);
}

PyType_Spec buffer_spec = {
    .name = "feedline._native.Buffer",
    .basicsize = sizeof(buffer),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){ { Py_tp_dealloc, buffer_dealloc }, { Py_bf_getbuffer, buffer_get }, { 0 } },
};
