"""The scalers that change the shape of a feature."""

import math
from typing import Literal

from stream_scale.errors import ConfigError
from stream_scale.scalers.core.digest_rules import PowerRule, QuantileRule
from stream_scale.scalers.core.rules import Rule
from stream_scale.scalers.parameters import choice, flag, is_number, positive_or_none
from stream_scale.scalers.single import FeatureScaler, WindowSize


class QuantileTransformer(FeatureScaler):
    """Maps a value to its mid-rank, `(r - 0.5) / n`, or to the normal score of that.

    Ties get their average rank. A value outside the learned range gets the nearest extreme's.

    >>> scaler = QuantileTransformer()
    >>> for value in (1, 1, 5, 100):
    ...     scaler.learn_one({"x": value})
    >>> scaler.transform_one({"x": 1}), scaler.transform_one({"x": 1e9})
    ({'x': 0.25}, {'x': 0.875})

    Reference: Dunning and Ertl (2019), "Computing extremely accurate quantiles using t-digests".
    """

    def __init__(
        self,
        *,
        output_distribution: Literal["uniform", "normal"] = "uniform",
        window_size: WindowSize = None,
    ) -> None:
        self.output_distribution = choice(
            "output_distribution", output_distribution, "uniform", "normal"
        )
        super().__init__(window_size)

    def _rule(self) -> Rule:
        return QuantileRule(self.output_distribution == "normal")


class PowerTransformer(FeatureScaler):
    """Bends a feature towards a normal shape, with lambda in [-5, 5] by maximum likelihood.

    `lmbda` fixes lambda instead: 0 is `log1p`, or `log` under Box-Cox. `clip` bounds the size of
    the output.

    Box-Cox takes only values above 0. The inverse of a value that the curve never reaches is the
    learned extreme on that side.

    >>> scaler = PowerTransformer(method="box-cox")
    >>> for value in (1, 10, 100):
    ...     scaler.learn_one({"x": value})
    >>> round(scaler.transform_one({"x": 100})["x"], 4)
    1.2247

    References: Box and Cox (1964), "An analysis of transformations"; Yeo and Johnson (2000), "A new
    family of power transformations to improve normality or symmetry".
    """

    def __init__(
        self,
        *,
        method: Literal["yeo-johnson", "box-cox"] = "yeo-johnson",
        standardize: bool = True,
        lmbda: float | None = None,
        clip: float | None = None,
        window_size: WindowSize = None,
    ) -> None:
        self.method = choice("method", method, "yeo-johnson", "box-cox")
        self.standardize = flag("standardize", standardize)
        if lmbda is not None and not (is_number(lmbda) and -5 <= lmbda <= 5):
            raise ConfigError(f"lmbda must be a number from -5 to 5 or None, not {lmbda!r}")
        self.lmbda = None if lmbda is None else float(lmbda) + 0.0
        self.clip = positive_or_none("clip", clip)
        super().__init__(window_size)

    def _rule(self) -> Rule:
        lmbda = math.nan if self.lmbda is None else self.lmbda
        return PowerRule(self.method == "box-cox", self.standardize, lmbda, self.clip or math.inf)
