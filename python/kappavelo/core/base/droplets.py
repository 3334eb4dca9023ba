"""Barcodes that hold ambient RNA and no cell.

Depth alone would condemn shallow cells too. But cells differ from each other, whereas empty droplets are all draws
from one soup. docs/inputs.md has the rule.
"""

import numpy as np

from ...types import Array, Sparse
from .vectors import reciprocal

N_GENES = 300
_RAREST = 0.2  # of their mean; rarer genes make the statistic jump
# Relative to a cell's depth: barcodes too faint to judge, those that give the soup, and those that may be empty.
_FAINT_DEPTH, _SOUP_DEPTH, MOST_DEPTH = 0.02, 0.1, 0.25
FEWEST, _STRAYS = 50, 5
# Of the difference between cells: how far one droplet, their average, and all cells together may be from the soup.
_ALIKE, _UNIFORM, _MIXED = 0.25, 0.05, 0.5
_CHANCE = 8  # standard deviations, of a statistic with a long tail
# Unfiltered output has so many empty barcodes, and so many to a cell, and most have fewer counts than this.
_RAW_BARCODES, _RAW_RATIO, _RAW_DEPTH = 500, 3, 200
_UMI_ERRORS = 0.03  # a molecule counted twice adds to Poisson's variance


def cell_depth(depth: Array) -> float:
    """Barcodes this deep or deeper hold a quarter of all counts, so empty ones hardly move it."""
    return float(np.quantile(depth, 0.75, weights=depth, method="inverted_cdf")) if depth.any() else 0.0


def may_have_droplets(depth: Array) -> bool:
    return len(depth) > FEWEST and bool(np.sum((depth > 0) & (depth < _SOUP_DEPTH * cell_depth(depth))) >= FEWEST)


def _profile(counts: Sparse, weight: Array) -> Array:
    sums = counts.T @ weight
    return np.asarray(sums * reciprocal(sums.sum()))


def _excess(counts: Sparse, total: Array, profile: Array) -> Array:
    """Each barcode's Pearson statistic, less what sampling from the profile gives. It grows with depth in a cell."""
    pearson = counts.power(2) @ reciprocal(profile) * reciprocal(total) - total
    return np.asarray(np.where(total > 0, pearson - (np.count_nonzero(profile) - 1), 0))


def empty_droplets(counts: Sparse, depth: Array) -> Array:
    """A mask of one sample's barcodes. `counts` are of the most abundant genes, and `depth` is of all."""
    none, full = np.zeros(len(depth), bool), cell_depth(depth)
    per_gene = np.ravel(counts.sum(axis=0, dtype=np.float64))
    counts = counts[:, per_gene >= _RAREST * per_gene.mean()].astype(np.float64)
    total = np.ravel(counts.sum(axis=1))
    low, cells = (total > 0) & (depth < _SOUP_DEPTH * full), (total > 0) & (depth >= MOST_DEPTH * full)
    if low.sum() < FEWEST or not cells.any():
        return none
    # Shallow cells among them must not outweigh the droplets.
    weight = low / np.maximum(total, np.median(total[low]))
    weight /= weight @ total
    bulk, soup = _profile(counts, cells * 1.0), _profile(counts, weight)
    difference = max(np.median(_excess(counts[cells], total[cells], bulk) / total[cells]), 0)
    n_genes = np.count_nonzero(soup)
    # The soup's profile is noisy, and holds each of its barcodes' own counts.
    noise = n_genes * (weight**2 @ total)
    excess = _excess(counts, total, soup) + (2 * n_genes * weight - noise) * total
    is_raw = int(low.sum()) >= max(_RAW_RATIO * int(cells.sum()), _RAW_BARCODES) and np.median(depth[low]) < _RAW_DEPTH
    excess -= is_raw * _UMI_ERRORS * n_genes
    spread = np.sqrt(2 * n_genes + np.abs(reciprocal(soup).sum() - n_genes**2) * reciprocal(total))
    beyond = (excess - _ALIKE * difference * total) / spread

    # The depth that best parts barcodes that are like the soup from those that are not.
    level = np.unique(depth, return_inverse=True)[1]
    votes = np.cumsum(np.bincount(level, np.where(beyond < 0.5, 1, -1) * (total > 0) * ~cells))
    # A few droplets above that depth can have lost their vote by chance.
    strays = (votes[level] >= votes.max() - _STRAYS) & ~cells & (beyond < 2)
    empty = ((level <= votes.argmax()) & (beyond <= _CHANCE)) | strays

    # Together, they must be far more alike than cells are.
    found = empty & low
    seen, of_cells, chance = excess[found].sum(), difference * total[found].sum(), 2 * np.linalg.norm(spread[found])
    if found.sum() < FEWEST or seen > (_ALIKE if is_raw else _UNIFORM) * of_cells + chance:
        return none
    # One shallow cell type is uniform too, but it is no mixture of the other cells.
    is_mixture = (soup - bulk) ** 2 @ reciprocal(bulk) - noise < _MIXED * difference
    is_plain = seen + chance < of_cells or np.median(depth[found]) < _FAINT_DEPTH * full
    return empty if is_raw or (is_mixture and is_plain) else none
