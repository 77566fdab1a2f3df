from stream_scale.records.c_types cimport Bits, Byte, Bytes, ByteView, Output, ReadOnlyView

ctypedef int[::1] IntView
ctypedef int[:, ::1] IntRows
