from stream_scale.panes.cells cimport CELL, add_pairs, add_values, fold_row
from stream_scale.sketches.memory cimport doubles
