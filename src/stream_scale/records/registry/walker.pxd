from stream_scale.records.c_types cimport (
    Bits, Bytes, ByteView, FloatView, IndexView, ReadOnlyView, Single
)


cdef class Role:
    cdef public str name
    cdef public object label
    cdef public bint is_time, is_exact, is_read, is_scaled, is_list
    cdef Py_ssize_t column
    cdef list positions


cdef class Walker:
    cdef str format_name
    cdef bint keep_raw
    cdef readonly list names
    cdef dict columns, labels
    cdef list times
    cdef object arrays, edit_array, moment_array
    cdef Py_ssize_t* cell_columns
    cdef double* numbers
    cdef char* kinds
    cdef Py_ssize_t* edits
    cdef Py_ssize_t cells, cell_room, edit_count, edit_room, row, rows, at, end
    cdef Bytes message

    cdef Py_ssize_t walk_record(self) except -1
    cdef Py_ssize_t column_of(self, str name) except -1
    cdef Py_ssize_t position_of(self, Role role, Py_ssize_t position) except -1
    cdef Py_ssize_t add_cell(self, Py_ssize_t column, double number, bint is_number) except -1
    cdef Py_ssize_t edit(
        self, Py_ssize_t kind, Py_ssize_t begin, Py_ssize_t end, Py_ssize_t first, Py_ssize_t second
    ) except -1
    cdef Py_ssize_t keep(self, Role role, value) except -1
    cdef Py_ssize_t keep_moment(self, Role role, microseconds) except -1
    cdef Bytes take(self, long long size) except NULL
    cdef bytes take_bytes(self, long long size)
    cdef Bits varint(self) except? 0xFFFFFFFFFFFFFFFE
    cdef double real(self, Py_ssize_t size) except? -1.25
    cdef Py_ssize_t grow_cells(self) except -1
    cdef Py_ssize_t grow_edits(self) except -1
