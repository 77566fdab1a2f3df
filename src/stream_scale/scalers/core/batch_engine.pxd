from stream_scale.mappings.affine cimport Affine, AffineCycle
from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.bank cimport Bank
from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.columns cimport Columns
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.filled cimport FilledFeature
from stream_scale.scalers.core.group_runs cimport GroupRuns
from stream_scale.scalers.core.pane_window cimport PaneWindow
from stream_scale.scalers.core.row_loops cimport learn_by_row
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.scalers.core.atomic_change cimport AtomicChange
from stream_scale.sketches.extremes cimport Extremes
from stream_scale.sketches.moments cimport Moments
from stream_scale.sketches.sketch cimport Sketch
from stream_scale.sketches.summary cimport Summary
from stream_scale.sketches.tdigest cimport TDigest
