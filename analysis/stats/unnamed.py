"""The most that workers can add to a variance through ratings that have no worker id.

Nobody knows how far such ratings share workers, so this assumes the worst: that all disagreement
within a task is between workers, and that each worker rated as many tasks as they could have.
"""

import math
from typing import NamedTuple

import numpy as np

from .columns import Floats
from .design import Arm, Design


class Bound(NamedTuple):
    variance: float
    uncertainty: float
    """Half the sampling variance of `variance`."""


def can_be_bounded(design: Design) -> bool:
    """Say whether every arm without ids has tasks in which workers could be seen to disagree."""
    return not any(
        batch > 1 and arm.counts.max() == 1 and arm.worker.min() >= design.named_workers
        for arm, batch in zip(design.arms, design.unnamed_batches, strict=True)
    )


def unnamed_part(design: Design, named_part: float) -> Bound:
    """Return what to add to the variance of a difference.

    For an arm with k queries whose workers each rated at most b tasks, it is (b - 1) / k times the
    mean over tasks of s^2 u / n^2, where u of a task's n ratings have no id and s^2 is their
    variance. With no ids at all that is the mean of s^2 / n, and with b = 1 it is nothing.

    `named_part` is what workers with ids add. They may have given the other ratings too, which
    at worst adds the covariance of two quantities that move exactly together.
    """
    variance = uncertainty = 0.0
    for arm, batch in zip(design.arms, design.unnamed_batches, strict=True):
        if batch == 0:
            continue
        unnamed = np.bincount(arm.query, arm.worker >= design.named_workers)
        per_task = float(_task_variances(arm) @ (unnamed / arm.counts**2)) / design.queries**2
        part = (batch - 1) * per_task
        if unnamed.sum() < len(arm.value):
            part += 2 * math.sqrt(named_part * batch * per_task)
        fewest_workers = max(unnamed.sum() / batch, 2)
        variance += part
        uncertainty += part**2 / (fewest_workers - 1)
    return Bound(variance, uncertainty)


def _task_variances(arm: Arm) -> Floats:
    """A task with one rating shows no disagreement, so it is given that of the whole arm."""
    within = np.bincount(arm.query, arm.residuals**2) / np.maximum(arm.counts - 1, 1)
    return np.where(arm.counts > 1, within, arm.value.var())
