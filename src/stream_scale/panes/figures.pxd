from stream_scale.panes.cells cimport CELL, HIDDEN
from stream_scale.sketches.memory cimport doubles
