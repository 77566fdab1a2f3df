"""Fitting and scaling Spark frames."""

from stream_scale.spark.partitions import fit
from stream_scale.spark.projection import transform

__all__ = ["fit", "transform"]
