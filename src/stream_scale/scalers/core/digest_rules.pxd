from stream_scale.mappings.affine cimport Affine
from stream_scale.mappings.likelihood cimport fit_power
from stream_scale.mappings.mapping cimport Mapping, is_constant
from stream_scale.mappings.power cimport Power
from stream_scale.mappings.rank cimport Rank
from stream_scale.scalers.core.rules cimport Rule
from stream_scale.sketches.centroids cimport Centroids, reserve
from stream_scale.sketches.compaction cimport compact
from stream_scale.sketches.distribution cimport Distribution, for_quantiles
from stream_scale.sketches.sketch cimport Sketch
from stream_scale.sketches.tdigest cimport TDigest
