cimport cython

from stream_scale.records.c_types cimport Bytes, Output
from stream_scale.records.json.dictionary cimport Dictionary

# Links are indices in `KeyTable.table`, where 0 is the record itself and so means no link.
ctypedef struct Key:
    Bytes spelling  # With its quotes.
    int size
    int next  # What came after it last time.
    int first  # What came first in its object last time.
    int first_position  # Of its list.
    int field  # The key that was met first of those that spell this one's text.
    bint is_feature
    bint is_noted
    bint is_entered
    bint is_spread
    bint is_parent
    # The scanner keeps the rest, in the key that is the `field`.
    int at  # Where its value last began.
    int column
    int met_before
    long long record  # In which it was last met.


ctypedef Key* KeyAt


@cython.final
cdef class KeyTable:
    cdef Key* table
    cdef list fields
    cdef Py_ssize_t weight
    cdef object _selection
    cdef bytearray _storage
    cdef list _spellings
    cdef Dictionary _by_spelling
    cdef dict _by_text

    cdef Py_ssize_t find(self, Py_ssize_t parent, Bytes text, Py_ssize_t size) noexcept nogil
    cdef Py_ssize_t add(self, Py_ssize_t parent, bytes spelling) except -1
    cdef Py_ssize_t add_position(self, Py_ssize_t parent, Py_ssize_t place) except -1
    cdef Py_ssize_t _append(self, object field) except -1
