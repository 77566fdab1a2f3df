from stream_scale.records.c_types cimport Bits, Byte, Bytes, IndexView, ReadOnlyView
from stream_scale.records.files.csv_marks cimport TILE, Marks

ctypedef int[::1] IntView
ctypedef int[:, ::1] IntRows
