from stream_scale.records.c_types cimport IndexView
