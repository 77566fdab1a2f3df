from stream_scale.records.c_types cimport Byte, ByteView, IndexView, ReadOnlyView
from stream_scale.records.json.found cimport Found
