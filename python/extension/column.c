/* One column of a batch, which NumPy reads through the buffer protocol and the engines through DLPack. */
#include "python/extension/native.h"

#include <stdatomic.h>
#include <stddef.h>
#include <structmember.h>

enum {
    ALIGNMENT = 64,
    DL_BOOL = 6,
    /* A caller who keeps every batch's labels must not be keeping the images too. */
    LARGEST_COPIED = 64 << 10,
    LEAST_SAVING = 16
};

/* Counted without the GIL, since an engine may let go of a tensor on any thread, and after Python has ended.
 */
typedef struct memory {
    atomic_int references;
    fl_batch *batch; /* NULL for a copy, which lies in `bytes`. */
    _Alignas(ALIGNMENT) char bytes[];
} memory;

typedef struct column {
    PyObject_HEAD memory *memory;
    DLTensor tensor;
    int code;
    int64_t shape[MOST_DIMENSIONS];
    Py_ssize_t sizes[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
} column;

static memory *memory_create(fl_batch *batch, size_t size)
{
    memory *self = aligned_alloc(ALIGNMENT, sizeof *self + (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
    if (self)
        *self = (memory){ 1, batch };
    return self;
}

static void memory_release(memory *self)
{
    if (self && --self->references == 0) {
        fl_batch_release(self->batch);
        free(self);
    }
}

static size_t bytes_of(const DLTensor *tensor)
{
    size_t size = tensor->dtype.bits / 8;
    for (int axis = 0; axis < tensor->ndim; axis++)
        size *= (size_t)tensor->shape[axis];
    return size;
}

/* With no `shared` memory, the data is copied. */
static PyObject *column_create(const DLTensor *tensor, int code, memory *shared)
{
    column *self = (column *)PyType_GenericAlloc(column_type, 0);
    if (!self)
        return NULL;
    self->tensor = *tensor;
    self->tensor.shape = self->shape;
    self->code = code;
    Py_ssize_t size = tensor->dtype.bits / 8;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        self->strides[axis] = size;
        size *= self->sizes[axis] = self->shape[axis] = tensor->shape[axis];
    }
    self->memory = shared ? shared : memory_create(NULL, (size_t)size);
    if (!self->memory) {
        Py_DECREF(self);
        return PyErr_NoMemory();
    }
    if (shared)
        shared->references++;
    else
        self->tensor.data =
            size > 0 ? memcpy(self->memory->bytes, tensor->data, (size_t)size) : self->memory->bytes;
    return (PyObject *)self;
}

static PyObject *columns_of(const fl_batch *batch, memory *shared)
{
    int count = fl_batch_column_count(batch);
    size_t total = 0;
    for (int i = 0; shared && i < count; i++)
        total += bytes_of(fl_batch_column(batch, fl_batch_column_name(batch, i)));
    PyObject *columns = PyTuple_New(count);
    for (int i = 0; columns && i < count; i++) {
        const char *name = fl_batch_column_name(batch, i);
        const DLTensor *tensor = fl_batch_column(batch, name);
        size_t size = bytes_of(tensor);
        bool is_minor = size <= LARGEST_COPIED && size * LEAST_SAVING <= total;
        PyObject *item = column_create(tensor, code_of(batch, name), is_minor ? NULL : shared);
        if (!item || PyTuple_SetItem(columns, i, item) < 0)
            Py_CLEAR(columns);
    }
    return columns;
}

PyObject *columns_taking(fl_batch *batch)
{
    memory *shared = memory_create(batch, 0);
    if (!shared) {
        fl_batch_release(batch);
        return PyErr_NoMemory();
    }
    PyObject *columns = columns_of(batch, shared);
    memory_release(shared);
    return columns;
}

PyObject *columns_copying(const fl_batch *batch)
{
    return columns_of(batch, NULL);
}

PyObject *column_copying(const DLTensor *tensor, int code)
{
    return column_create(tensor, code, NULL);
}

static void column_dealloc(PyObject *self)
{
    memory_release(((column *)self)->memory);
    free_object(self);
}

/* The buffer protocol has no bfloat16, so that goes as its bits. */
static char *buffer_format(DLDataType type)
{
    static char *const formats[][4] = {
        [kDLInt] = { "b", "h", "i", sizeof(long) == 8 ? "l" : "q" },
        [kDLUInt] = { "B", "H", "I", sizeof(long) == 8 ? "L" : "Q" },
        [kDLFloat] = { NULL, "e", "f", "d" },
        [kDLOpaqueHandle] = { "B" },
        [kDLBfloat] = { NULL, "H" },
        [DL_BOOL] = { "?" },
    };
    return formats[type.code][__builtin_ctz(type.bits / 8)];
}

static int column_get_buffer(PyObject *object, Py_buffer *view, int flags)
{
    column *self = (column *)object;
    int status =
        PyBuffer_FillInfo(view, object, self->tensor.data, (Py_ssize_t)bytes_of(&self->tensor), 0, flags);
    if (status == 0 && flags & PyBUF_ND && flags & PyBUF_FORMAT) {
        view->format = buffer_format(self->tensor.dtype);
        view->itemsize = self->tensor.dtype.bits / 8;
        view->ndim = self->tensor.ndim;
        view->shape = self->sizes;
        view->strides = self->strides;
    }
    return status;
}

/* DLPack 1.x, which is newer than Debian's header. */
typedef struct versioned_tensor {
    uint32_t major, minor;
    void *manager_ctx;
    void (*deleter)(struct versioned_tensor *self);
    uint64_t flags;
    DLTensor dl_tensor;
} versioned_tensor;

typedef struct exported {
    union {
        DLManagedTensor plain;
        versioned_tensor versioned;
    };
    memory *memory;
    int64_t shape[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
} exported;

static void exported_free(exported *self)
{
    memory_release(self->memory);
    free(self);
}

static void delete_plain(DLManagedTensor *self)
{
    exported_free((exported *)self);
}

static void delete_versioned(versioned_tensor *self)
{
    exported_free((exported *)self);
}

/* A consumer that takes the tensor renames the capsule to "used_...". */
static void free_unused_capsule(PyObject *capsule)
{
    const char *name = PyCapsule_GetName(capsule);
    if (name && strncmp(name, "dltensor", strlen("dltensor")) == 0)
        exported_free(PyCapsule_GetPointer(capsule, name));
}

static PyObject *column_dlpack(PyObject *object, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = { "stream", "max_version", "dl_device", "copy", NULL };
    PyObject *stream, *version = Py_None, *device, *copy;
    int major = 0, minor;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOO", names, &stream, &version, &device,
                                     &copy) ||
        (version != Py_None && !PyArg_ParseTuple(version, "ii", &major, &minor)))
        return NULL;
    const column *self = (const column *)object;
    exported *out = malloc(sizeof *out);
    if (!out)
        return PyErr_NoMemory();
    DLTensor tensor = self->tensor;
    tensor.shape = memcpy(out->shape, self->shape, sizeof self->shape);
    tensor.strides = out->strides;
    for (int axis = 0; axis < tensor.ndim; axis++)
        out->strides[axis] = self->strides[axis] / (tensor.dtype.bits / 8);
    if (major >= 1)
        out->versioned = (versioned_tensor){ 1, 0, out, delete_versioned, 0, tensor };
    else
        out->plain = (DLManagedTensor){ tensor, out, delete_plain };
    out->memory = self->memory;
    out->memory->references++;
    PyObject *capsule =
        PyCapsule_New(out, major >= 1 ? "dltensor_versioned" : "dltensor", free_unused_capsule);
    if (!capsule)
        exported_free(out);
    return capsule;
}

static PyObject *column_device(PyObject *self, PyObject *unused)
{
    return Py_BuildValue("(ii)", kDLCPU, 0);
}

PyType_Spec column_spec = {
    .name = "feedline._native.Column",
    .basicsize = sizeof(column),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots =
        (PyType_Slot[]){
            { Py_tp_dealloc, column_dealloc },
            { Py_bf_getbuffer, column_get_buffer },
            { Py_tp_members, (PyMemberDef[]){ { "code", T_INT, offsetof(column, code), READONLY }, { 0 } } },
            { Py_tp_methods,
              (PyMethodDef[]){
                  { "__dlpack__", (PyCFunction)(void (*)(void))column_dlpack, METH_VARARGS | METH_KEYWORDS },
                  { "__dlpack_device__", column_device, METH_NOARGS },
                  { 0 },
              } },
            { 0 },
        },
};
