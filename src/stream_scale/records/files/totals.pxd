from stream_scale.records.c_types cimport FloatView

ctypedef const double[:, ::1] Values
