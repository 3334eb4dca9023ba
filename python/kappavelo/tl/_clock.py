"""The clock of a result, in the unit of its sampling times."""

import numpy as np
from anndata import AnnData

from ..core.flow.inputs import FlowInputs
from ..core.flow.times import Clock, fit_clock
from ..data import slots
from ..data.prior import Prior
from ..data.sample import Sample
from ..runtime.progress import log
from ._direction import DirectionFit


def clock_of(adata: AnnData, sample: Sample, inputs: FlowInputs, fit: DirectionFit, prior: Prior) -> Clock | None:
    """With a time for every cell of `adata`."""
    if prior.times is None or any(cosine < 0 for cosine in fit.agreement.values()):
        return None
    found = fit_clock(inputs.graph, fit.flow.field, fit.verdict.believed, prior.times.values[sample.sampled])
    if found is None:
        return None
    time = np.full(adata.n_obs, np.nan, np.float32)
    time[sample.cells] = sample.spread(found.time)
    return Clock(found.unit, found.error, time)


def write_clock(adata: AnnData, clock: Clock | None, prior: Prior) -> None:
    """The rates in `var` are put on it."""
    if clock is not None:
        adata.obs[slots.TIME] = clock.time
        slots.record(adata)["clock"] = {"unit": clock.unit, "se": clock.error}
        adata.var[[*slots.ERRORS, slots.KAPPA]] /= clock.unit
        for name in slots.ERRORS.values():
            adata.var[name] = np.hypot(adata.var[name], np.nan_to_num(clock.error))
    elif prior.times is not None and np.isfinite(prior.times.values).any():
        log.warning(
            "The sampling times give no clock: the counts contradict them, or the cells do not advance together. "
            "Velocities and rates keep their own unit."
        )
