from stream_scale.records.c_types cimport ByteView, IndexView, SpanView, Text
from stream_scale.records.json.text cimport is_shallow
