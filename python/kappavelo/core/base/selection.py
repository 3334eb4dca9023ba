"""The few smallest of many scores, for each of some rows.

A row gathers whatever is below its bound, and now and then keeps the best, which lowers the bound. Unlike a heap, this
hardly branches. A score and its column are one whole number, a key, so ties go to the first column.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...runtime.compiling import kernel
from ...runtime.threads import spans
from ...types import Array

_COLUMN_BLOCK, _STRETCH = 512, 256
_HOME_LISTS = 2


@kernel
def _in_order(bits: Any) -> Any:
    """Turns a float's bits into a whole number of the same rank, and back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@kernel
def _thin_out(keys: Array, k: int) -> tuple[int, np.float32]:
    """Moves the `k` smallest keys, or a few more, to the front. Returns their number and a bound on their scores."""
    low, high, n_kept = keys[0], keys[0], len(keys)
    for at in range(len(keys)):
        low, high = min(low, keys[at]), max(high, keys[at])
    while n_kept > k + k // 8:
        middle, n_below = (low & high) + ((low ^ high) >> 1), 0
        for at in range(len(keys)):
            n_below += keys[at] <= middle
        if n_below < k:
            low = middle + 1
        else:
            high, n_kept = middle, n_below
    front = np.uint64(0)
    for at in range(len(keys)):
        keys[front] = key = keys[at]
        front += np.uint64(key <= high)
    return n_kept, np.int32(_in_order(high >> 32)).view(np.float32)


@kernel
def _gather(
    scores: Array, offsets: Array, first: int, rows: Array, k: int, keys: Array, n_held: Array, bounds: Array
) -> None:
    """Each line of `scores` plus `offsets`, into its row of `keys`. `first` numbers their first column."""
    words, marked = np.zeros(_STRETCH // 8, np.uint64), np.empty(_STRETCH // 8, np.uint64)
    is_below, sums = words.view(np.uint8), np.zeros(_STRETCH, np.float32)
    bits = sums.view(np.int32)
    for line in range(len(rows)):
        row = np.uint64(rows[line])
        held, bound = np.uint64(n_held[row]), bounds[row]
        for start in range(0, len(offsets), _STRETCH):
            width, n_marked = min(_STRETCH, len(offsets) - start), np.uint64(0)
            for at in range(width):
                sums[at] = scores[line, np.uint64(start + at)] + offsets[np.uint64(start + at)]
                is_below[at] = sums[at] < bound
            for at in range(width, width + (-width) % 8):
                is_below[at] = False
            for word in range((width + 7) // 8):
                marked[n_marked] = word
                n_marked += np.uint64(words[word] != 0)
            for mark in range(n_marked):
                for within in range(8):
                    column = np.uint64(8) * marked[mark] + np.uint64(within)
                    keys[row, held] = _in_order(np.int64(bits[column])) << 32 | first + start + np.int64(column)
                    held += np.uint64(is_below[column])
            if held > 2 * k:
                n_kept, bound = _thin_out(keys[row, :held], k)
                held = np.uint64(n_kept)
        n_held[row], bounds[row] = held, bound


@kernel
def _gather_lists(
    queries: Array, lists: Array, rows: Array, starts: Array, table: Array, offsets: Array, k: int, *state: Array
) -> None:
    """Each list is compared at once with all the `rows` of `queries` that probe it."""
    begin, chosen = 0, np.empty_like(queries)
    for end in range(1, len(lists) + 1):
        if end == len(lists) or lists[end] != lists[begin]:
            first, last = starts[lists[begin]], starts[lists[begin] + 1]
            for line in range(end - begin):
                for axis in range(queries.shape[1]):
                    chosen[line, axis] = queries[rows[begin + line], axis]
            scores = chosen[: end - begin] @ table[first:last].T
            _gather(scores, offsets[first:last], first, rows[begin:end], k, state[0], state[1], state[2])
            begin = end


class _Selection:
    def __init__(self, n_rows: int, k: int) -> None:
        self.k, self.keys, self.n_held = (
            k,
            np.empty((n_rows, 2 * k + _STRETCH + 1), np.int64),
            np.zeros(n_rows, np.int64),
        )
        self.state = self.keys, self.n_held, np.full(n_rows, np.inf, np.float32)

    def best(self) -> tuple[Array, Array]:
        """A row that has too few is filled with infinite scores."""
        keys, missing = self.keys[:, : 2 * self.k], np.int64(np.float32(np.inf).view(np.int32)) << 32
        keys = np.sort(np.where(np.arange(2 * self.k) < self.n_held[:, None], keys, missing))[:, : self.k]
        return _in_order.py_func((keys >> 32).astype(np.int32)).view(np.float32), keys.astype(np.int32)  # type: ignore[attr-defined]


def smallest(n_rows: int, offsets: Array, k: int, scores_for: Callable[[slice], Array]) -> tuple[Array, Array]:
    """Each row's `k` smallest scores plus `offsets`, in order, and their columns. Scores come in blocks of columns."""
    found, rows = _Selection(n_rows, k), np.arange(n_rows)
    for columns in spans(len(offsets), _COLUMN_BLOCK):
        _gather(scores_for(columns), offsets[columns], columns.start, rows, k, *found.state)
    return found.best()


def smallest_in_lists(
    queries: Array, table: Array, offsets: Array, k: int, starts: Array, probed: Array
) -> tuple[Array, Array]:
    """`smallest` of `queries @ table.T`, within the lists that each query has `probed`. Lists lie between `starts`."""
    found = _Selection(len(queries), k)
    # The nearest lists come first, and set a low bound for the others.
    for lists in (probed[:, :_HOME_LISTS], probed[:, _HOME_LISTS:]):
        order = np.argsort(lists.ravel(), kind="stable")
        _gather_lists(queries, lists.ravel()[order], order // lists.shape[1], starts, table, offsets, k, *found.state)
    return found.best()
