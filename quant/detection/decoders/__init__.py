"""One module a family, found by the name in `postprocess.decoder`. Each has two functions:

decode(outputs, size, settings) -> Detections   one image's candidates, in input pixels, before NMS
fits(input_shape, shapes, size, settings) -> bool   whether a model with these shapes looks like the family
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Protocol, cast

from quant.arrays import Array, Shape, Size
from quant.config.processing import Postprocess
from quant.detection.detections import Detections
from quant.errors import ConfigError, nearest

Decoder = Callable[[list[Array], Size, Postprocess], Detections]
_NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


class Family(Protocol):
    def decode(self, outputs: list[Array], size: Size, settings: Postprocess) -> Detections: ...

    def fits(self, input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool: ...


def family_of(settings: Postprocess) -> Family:
    if settings.decoder is None:
        raise ConfigError(f"The config names no family. Set model.name, or postprocess.decoder to one of {_NAMES}.")
    if settings.decoder not in _NAMES:
        guess = nearest(settings.decoder, _NAMES)
        raise ConfigError(f"postprocess.decoder: there is no {settings.decoder!r}. The nearest is {guess}.")
    return cast(Family, importlib.import_module(f"{__name__}.{settings.decoder}"))
