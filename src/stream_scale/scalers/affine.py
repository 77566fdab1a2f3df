"""The scalers that shift and divide, and so keep the shape of a feature."""

import math

from stream_scale.errors import ConfigError
from stream_scale.scalers.core.digest_rules import RobustRule, WinsorRule
from stream_scale.scalers.core.flat_rules import MaxAbsRule, MinMaxRule, StandardRule
from stream_scale.scalers.core.rules import Rule
from stream_scale.scalers.parameters import flag, interval, percentiles, positive_or_none
from stream_scale.scalers.single import FeatureScaler, WindowSize


def winsorize_option(value: tuple[float, float] | None) -> tuple[float, float] | None:
    if value is None:
        return None
    lower, upper = percentiles("winsorize", value)
    if upper <= 1:  # SciPy and others take shares, and these would clamp nearly every value.
        raise ConfigError(f"winsorize takes percentiles, such as (1, 99), not {value!r}")
    return lower, upper


def winsorized(rule: Rule, ends: tuple[float, float] | None) -> Rule:
    return rule if ends is None else WinsorRule(rule, ends[0] / 100, ends[1] / 100)


class StandardScaler(FeatureScaler):
    """Subtracts the mean and divides by the population standard deviation.

    `clip` bounds the size of the output. `winsorize` clamps the values to two percentiles before
    they are learned or scaled. With `half_life`, a value's weight halves every so many records.

    >>> scaler = StandardScaler()
    >>> for value in (2, 4, 6, 8):
    ...     scaler.learn_one({"x": value})
    >>> round(scaler.transform_one({"x": 8})["x"], 4)
    1.3416

    Reference: Welford (1962), "Note on a method for calculating corrected sums of squares and
    products".
    """

    def __init__(
        self,
        *,
        with_mean: bool = True,
        with_std: bool = True,
        clip: float | None = None,
        winsorize: tuple[float, float] | None = None,
        half_life: float | None = None,
        window_size: WindowSize = None,
    ) -> None:
        self.with_mean = flag("with_mean", with_mean)
        self.with_std = flag("with_std", with_std)
        self.clip = positive_or_none("clip", clip)
        self.winsorize = winsorize_option(winsorize)
        self.half_life = positive_or_none("half_life", half_life)
        if half_life is not None and window_size is not None:
            raise ConfigError("give half_life or window_size, not both")
        if half_life is not None and winsorize is not None:
            raise ConfigError("winsorize cannot have a half_life; use window_size")
        super().__init__(window_size)

    def _rule(self) -> Rule:
        rule = StandardRule(self.with_mean, self.with_std, self.clip or math.inf)
        rule.half_life = self.half_life or 0
        return winsorized(rule, self.winsorize)


class MinMaxScaler(FeatureScaler):
    """Maps the least and greatest values to the ends of `feature_range`.

    `bounds` are limits known from the domain; they take the place of the learned ones. `clip` keeps
    the output within the range. `winsorize` clamps the values to two percentiles, which then map to
    the ends of the range.

    >>> MinMaxScaler(bounds=(0, 10)).transform_one({"rating": 7})
    {'rating': 0.7}
    """

    def __init__(
        self,
        *,
        feature_range: tuple[float, float] = (0, 1),
        clip: bool = False,
        bounds: tuple[float, float] | None = None,
        winsorize: tuple[float, float] | None = None,
        window_size: WindowSize = None,
    ) -> None:
        self.feature_range = interval("feature_range", feature_range)
        if math.isinf(self.feature_range[1] - self.feature_range[0]):
            raise ConfigError("the width of feature_range must be finite")
        self.clip = flag("clip", clip)
        self.bounds = None if bounds is None else interval("bounds", bounds)
        self.winsorize = winsorize_option(winsorize)
        if bounds is not None and winsorize is not None:
            raise ConfigError("give bounds or winsorize, not both")
        super().__init__(window_size)

    def _rule(self) -> Rule:
        return winsorized(MinMaxRule(*self.feature_range, self.clip, self.bounds), self.winsorize)


class MaxAbsScaler(FeatureScaler):
    """Divides by the greatest absolute value, so zeros stay zeros. `clip` keeps it in [-1, 1].

    >>> scaler = MaxAbsScaler()
    >>> scaler.learn_one({"x": -8})
    >>> scaler.transform_one({"x": 2})
    {'x': 0.25}
    """

    def __init__(self, *, clip: bool = False, window_size: WindowSize = None) -> None:
        self.clip = flag("clip", clip)
        super().__init__(window_size)

    def _rule(self) -> Rule:
        return MaxAbsRule(self.clip)


class RobustScaler(FeatureScaler):
    """Subtracts the median and divides by the distance between two percentiles.

    Where those coincide on a feature that does vary, both tails are halved until they do not.
    `clip` bounds the size of the output.

    >>> scaler = RobustScaler()
    >>> for value in (2, 4, 6, 8, 10, 12):
    ...     scaler.learn_one({"x": value})
    >>> scaler.transform_one({"x": 12})
    {'x': 1.0}

    Reference: Dunning and Ertl (2019), "Computing extremely accurate quantiles using t-digests".
    """

    def __init__(
        self,
        *,
        quantile_range: tuple[float, float] = (25, 75),
        with_centering: bool = True,
        with_scaling: bool = True,
        clip: float | None = None,
        window_size: WindowSize = None,
    ) -> None:
        self.quantile_range = percentiles("quantile_range", quantile_range)
        self.with_centering = flag("with_centering", with_centering)
        self.with_scaling = flag("with_scaling", with_scaling)
        self.clip = positive_or_none("clip", clip)
        super().__init__(window_size)

    def _rule(self) -> Rule:
        lower, upper = self.quantile_range
        return RobustRule(
            lower / 100, upper / 100, self.with_centering, self.with_scaling, self.clip or math.inf
        )
