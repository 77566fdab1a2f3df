from stream_scale.panes.cells cimport CELL, add_pairs, add_values, fold_row
from stream_scale.panes.cursor cimport NO_TIME, Cursor
from stream_scale.panes.sampling cimport floor
from stream_scale.sketches.memory cimport doubles
