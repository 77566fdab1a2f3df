from stream_scale.records.c_types cimport Bytes, IndexView, ReadOnlyView
