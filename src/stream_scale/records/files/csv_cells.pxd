from stream_scale.records.c_types cimport Byte, Bytes, ByteView, IndexView, Output, ReadOnlyView

ctypedef int[::1] IntView
