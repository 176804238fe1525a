"""Telling a detector's family from the shapes of its inputs and outputs."""

import functools
from contextlib import suppress

import numpy as np

from quant.arrays import Shape
from quant.config.load import bundled, load_config
from quant.detection.decoders import family_of
from quant.errors import ModelError
from quant.evaluation.feeder import Feeder
from quant.runtime import Session

GENERAL = "boxes"
"""The config for any model that ends in boxes, scores and labels."""


def fitting_families(session: Session) -> list[str]:
    """Name the bundled configs whose decoder could read this model, the likeliest first."""

    @functools.cache
    def shapes_for(shape: Shape) -> list[Shape]:
        port = session.inputs[0]
        return [np.shape(output) for output in session.run({port.name: np.zeros(shape, port.dtype)})]

    ranks = {}
    for name, path in bundled().items():
        config = load_config(path)
        with suppress(ModelError):  # The model does not take this family's input.
            feeder = Feeder.of(session.inputs, config.preprocess)
            if family_of(config.postprocess).fits(
                feeder.shape, shapes_for(feeder.shape), feeder.size, config.postprocess
            ):
                ranks[name] = name == GENERAL, config.preprocess.size[0] != feeder.size[0]
    return sorted(ranks, key=ranks.__getitem__)
