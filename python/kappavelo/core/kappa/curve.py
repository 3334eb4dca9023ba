"""The phase-portrait curve of Eq 8 and its EM fit, one gene at a time.

Everything here is in units of each layer's standard deviation. A curve has four parameters, kept
as logarithms: the unspliced level at the switch, the steady-state slope γ/m, γ (with β = 1), and
how long induction lasts. Unlike (α, γ, u_switch, m), they stay well scaled for one-way genes.
"""

import numpy as np

from ...runtime.compiling import kernel
from ...types import Array

SEGMENTS = 20
INDUCTION, REPRESSION = 0, 1
_GRID = 24
_LOWER = np.log(np.array([1e-2, 1e-3, 0.02, 0.02]))
_UPPER = np.log(np.array([1e3, 1e3, 50.0, 12.0]))
_MAX_STEPS = 30
_TOLERANCE = 1e-3


@kernel
def trace(parameters: Array, vertices: Array) -> None:
    """Fill `vertices` (phase × point × (u, s)) with the curve, in order of time."""
    u_switch, slope = np.exp(parameters[0]), np.exp(parameters[1])
    gamma, duration = np.exp(parameters[2]), np.exp(parameters[3])
    m, last = gamma / slope, vertices.shape[1] - 1
    pace = gamma / (1 + gamma)  # of the slower of the two decays, so that vertices spread evenly
    for phase in range(2):
        target = u_switch / -np.expm1(-duration) if phase == INDUCTION else 0.0
        u0, s0 = (0.0, 0.0) if phase == INDUCTION else (vertices[0, last, 0], vertices[0, last, 1])
        reach = -np.expm1(-pace * duration) if phase == INDUCTION else 1 - 1e-9
        for point in range(last + 1):
            time = -np.log1p(-reach * (point / last) * np.sqrt(point / last)) / pace
            spliced_away, degraded = np.exp(-time), np.exp(-gamma * time)
            transfer = (spliced_away - degraded) / (gamma - 1) if abs(gamma - 1) > 1e-6 else time * degraded
            vertices[phase, point, 0] = target + (u0 - target) * spliced_away
            vertices[phase, point, 1] = s0 * degraded + m * (target / gamma * (1 - degraded) + (u0 - target) * transfer)


@kernel
def project(u: Array, s: Array, parameters: Array, vertices: Array, position: Array, offsets: Array) -> None:
    """Find each point's nearest place on its phase of the curve.

    `position` counts segments from the origin, through induction and then repression; `offsets`
    (2 × points) run from the curve to the point. A point above the steady-state line is in induction.
    """
    slope, n_segments = np.exp(parameters[1]), vertices.shape[1] - 1
    members = np.empty(len(u), np.int32)
    # One phase's points side by side in single precision, so that the loop over them vectorises.
    own_u, own_s, best, place = (
        np.empty(len(u), np.float32),
        np.empty(len(u), np.float32),
        np.empty(len(u), np.float32),
        np.empty(len(u), np.float32),
    )
    zero, almost_one = np.float32(0), np.float32(1 - 1e-5)
    for side in range(2):
        n = 0
        for i in range(len(u)):
            members[n], own_u[n], own_s[n], best[n], place[n] = i, u[i], s[i], np.inf, 0
            n += (u[i] <= slope * s[i]) == side
        for segment in range(n_segments):
            u0, s0 = np.float32(vertices[side, segment, 0]), np.float32(vertices[side, segment, 1])
            du, ds = np.float32(vertices[side, segment + 1, 0] - u0), np.float32(vertices[side, segment + 1, 1] - s0)
            inverse, start = np.float32(1 / (du * du + ds * ds + 1e-30)), np.float32(segment)
            for j in range(n):
                along = min(max(((own_u[j] - u0) * du + (own_s[j] - s0) * ds) * inverse, zero), almost_one)
                off_u, off_s = own_u[j] - u0 - along * du, own_s[j] - s0 - along * ds
                squared, so_far = off_u * off_u + off_s * off_s, best[j]
                place[j] = start + along if squared < so_far else place[j]
                best[j] = min(squared, so_far)
        for j in range(n):
            i, nearest = members[j], int(place[j])
            first, second, share = vertices[side, nearest], vertices[side, nearest + 1], place[j] - nearest
            position[i] = side * n_segments + place[j]
            offsets[0, i] = u[i] - first[0] - share * (second[0] - first[0])
            offsets[1, i] = s[i] - first[1] - share * (second[1] - first[1])


@kernel
def bin_cells(u: Array, s: Array) -> tuple[Array, Array, Array]:
    """Centroids of the cells on a grid, so that an EM step does not grow with cells."""
    u_low, u_high, s_low, s_high = np.inf, -np.inf, np.inf, -np.inf
    for i in range(len(u)):
        u_low, u_high, s_low, s_high = min(u_low, u[i]), max(u_high, u[i]), min(s_low, s[i]), max(s_high, s[i])
    u_step, s_step = _GRID / (u_high - u_low + 1e-9), _GRID / (s_high - s_low + 1e-9)
    sums = np.zeros((_GRID * _GRID, 3))
    for i in range(len(u)):
        row, column = min(int((u[i] - u_low) * u_step), _GRID - 1), min(int((s[i] - s_low) * s_step), _GRID - 1)
        slot = row * _GRID + column
        sums[slot, 0] += 1
        sums[slot, 1] += u[i]
        sums[slot, 2] += s[i]
    bin_u, bin_s, weight = np.empty(len(sums)), np.empty(len(sums)), np.empty(len(sums))
    n = 0
    for slot in range(len(sums)):
        if sums[slot, 0] > 0:
            weight[n] = sums[slot, 0] / len(u)
            bin_u[n], bin_s[n] = sums[slot, 1] / sums[slot, 0], sums[slot, 2] / sums[slot, 0]
            n += 1
    return bin_u[:n], bin_s[:n], weight[:n]


@kernel
def _normal_equations(
    parameters: Array, vertices: Array, weight: Array, position: Array, offsets: Array, system: Array
) -> None:
    """Gauss-Newton terms for the points' distances, with their places on the curve held."""
    nudged, trial, row = np.empty((4, 2, SEGMENTS + 1, 2)), np.empty(4), np.empty(5)
    for which in range(4):
        for other in range(4):
            trial[other] = parameters[other] + (1e-4 if other == which else 0.0)
        trace(trial, nudged[which])
    system[:] = 0.0
    for i in range(len(weight)):
        side, segment = divmod(int(position[i]), SEGMENTS)
        along = position[i] - int(position[i])
        row[4] = np.sqrt(offsets[0, i] ** 2 + offsets[1, i] ** 2) + 1e-12
        for which in range(4):
            motion = 0.0
            for axis in range(2):
                first = nudged[which, side, segment, axis] - vertices[side, segment, axis]
                second = nudged[which, side, segment + 1, axis] - vertices[side, segment + 1, axis]
                motion += (first + along * (second - first)) * offsets[axis, i]
            row[which] = motion / (1e-4 * row[4])
        for a in range(4):
            for b in range(5):
                system[a, b] += weight[i] * row[a] * row[b]


@kernel
def _damped_step(system: Array, damping: float, parameters: Array, trial: Array) -> None:
    work = system.copy()
    for a in range(4):
        work[a, a] += damping
    for a in range(4):
        for other in range(4):
            factor = work[other, a] / work[a, a] if other != a else 0.0
            for b in range(5):
                work[other, b] -= factor * work[a, b]
    for a in range(4):
        change = min(max(work[a, 4] / work[a, a], -1.0), 1.0)
        trial[a] = min(max(parameters[a] + change, _LOWER[a]), _UPPER[a])


@kernel
def refine(u: Array, s: Array, weight: Array, parameters: Array) -> float:
    """EM on `parameters`, in place: project the points, then take a Levenberg-Marquardt step."""
    vertices, system, trial = np.empty((2, SEGMENTS + 1, 2)), np.empty((4, 5)), parameters.copy()
    position, offsets = np.zeros(len(u)), np.zeros((2, len(u)))
    loss, damping, highest = np.inf, 0.03, 0.1
    for level in u:
        highest = max(highest, level)
    for _ in range(_MAX_STEPS):
        trace(trial, vertices)
        project(u, s, trial, vertices, position, offsets)
        trial_loss = 0.0
        for i in range(len(u)):
            trial_loss += weight[i] * (offsets[0, i] ** 2 + offsets[1, i] ** 2)
        if trial_loss < loss:
            settled = trial_loss > loss * (1 - _TOLERANCE)
            loss, damping = trial_loss, damping / 4
            for a in range(4):
                parameters[a] = trial[a]
            if settled:
                break
            _normal_equations(parameters, vertices, weight, position, offsets, system)
        else:
            damping *= 6
            if damping > 10:
                break
        _damped_step(system, damping, parameters, trial)
        # Nothing pins down a switch beyond the last cell.
        trial[0] = min(trial[0], np.log(highest))
    return loss
