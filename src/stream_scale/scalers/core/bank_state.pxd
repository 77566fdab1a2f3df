from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.bank cimport Bank
from stream_scale.scalers.core.banks cimport Engine
from stream_scale.scalers.core.features cimport Feature, FixedFeature
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.scalers.core.atomic_change cimport AtomicChange
from stream_scale.sketches.sketch cimport Sketch
from stream_scale.sketches.stored cimport finite, whole
