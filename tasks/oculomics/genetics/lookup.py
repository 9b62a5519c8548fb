"""Matrix products of genotypes that stay packed, by tables of sums.

A byte holds four calls, so there are only 256 sums that it can stand for. One look-up then does
four multiplications and additions, for sixteen columns at once.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

LANES = 16
PER_WORD = 32
"""Calls in a 64-bit word, the first in the lowest two bits."""
TABLE = 256 + 5
"""Rows from one byte's table to the next. The spare ones spread the tables over the cache."""
ITEMS = 8192
"""Running sums that fit in the second-level cache beside the tables."""
WORDS = 128
"""Words summed in float32 before the sum moves to float64."""


def multiply(words: np.ndarray, columns: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """`items x columns`: the sum over rows r of `levels[r, code(item, r)] * columns[r]`.

    `words` is `ceil(rows / 32) x items`. `levels` is `rows x 4`, or one row that serves for all.
    """
    items, width = words.shape[1], columns.shape[1]
    out = np.zeros((-(-width // LANES), items, LANES))
    tile = -(-items // -(-items // ITEMS))
    tables, sums = _aligned(8 * TABLE), _aligned(tile)
    columns, levels = (np.ascontiguousarray(each, np.float32) for each in (columns, levels))
    _multiply(words, columns, levels, tables, sums, out)
    return out.transpose(1, 0, 2).reshape(items, -1)[:, :width]


def _aligned(rows: int) -> np.ndarray:
    """`rows x LANES`, each row on a cache line of its own."""
    spare = np.empty((rows + 1) * LANES, np.float32)
    return spare[-spare.ctypes.data // 4 % LANES :][: rows * LANES].reshape(rows, LANES)


def _define_add_rows(_: Any, out: Any, row: Any, source: Any, rows: Any) -> Any:
    """`out[row] = source[0][rows[0]] + source[1][rows[1]] + ...`, a whole row per instruction.

    Numba cannot prove that rows do not overlap, so a plain loop is compiled one lane at a time.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(kind: Any, array: Any, index: Any) -> Any:
            data = context.make_array(kind)(context, builder, array).data
            vectors = builder.bitcast(data, ir.VectorType(ir.FloatType(), LANES).as_pointer())
            return builder.gep(vectors, [index])

        arrays, indices = (
            [builder.extract_value(each, n) for n in range(len(source))] for each in arguments[2:]
        )
        terms = [builder.load(address(*t)) for t in zip(source, arrays, indices, strict=True)]
        while len(terms) > 1:
            terms = [*terms[2:], builder.fadd(terms[0], terms[1])]
        builder.store(terms[0], address(out, *arguments[:2]))

    return numba.void(out, numba.int64, source, rows), emit


_add_rows: Any = intrinsic(_define_add_rows)


@numba.njit(cache=True, nogil=True)
def _multiply(
    words: np.ndarray,
    columns: np.ndarray,
    levels: np.ndarray,
    t: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    for low in range(0, words.shape[1], len(sums)):
        count = min(len(sums), words.shape[1] - low)
        for first in range(0, len(words), WORDS):
            for group in range(len(out)):
                sums[:] = 0
                for w in range(first, min(first + WORDS, len(words))):
                    _tabulate(t, columns, levels, w * PER_WORD, group * LANES)
                    for item, word in enumerate(words[w, low : low + count].view(np.int64)):
                        rows = (
                            word & 255, TABLE + (word >> 8 & 255),
                            2 * TABLE + (word >> 16 & 255), 3 * TABLE + (word >> 24 & 255),
                            4 * TABLE + (word >> 32 & 255), 5 * TABLE + (word >> 40 & 255),
                            6 * TABLE + (word >> 48 & 255), 7 * TABLE + (word >> 56 & 255), item,
                        )  # fmt: skip
                        _add_rows(sums, item, (t, t, t, t, t, t, t, t, sums), rows)
                total, part = out[group, low : low + count].ravel(), sums.ravel()
                for k in range(len(total)):
                    total[k] += part[k]


@numba.njit(cache=True, nogil=True, inline="always")
def _tabulate(t: np.ndarray, columns: np.ndarray, levels: np.ndarray, row: int, left: int) -> None:
    """Each byte's table grows fourfold with each of its calls. The spare rows hold the terms."""
    lanes = min(LANES, columns.shape[1] - left)
    for byte in range(8):
        base = byte * TABLE
        t[base] = 0
        for call in range(4):
            r, size = row + 4 * byte + call, 1 << 2 * call
            for code in range(3, -1, -1):
                term = base + 256 + code
                t[term] = 0
                if r < len(columns):
                    level = levels[min(r, len(levels) - 1), code]
                    for lane in range(lanes):
                        t[term, lane] = level * columns[r, left + lane]
                for k in range(size):
                    _add_rows(t, base + code * size + k, (t, t), (base + k, term))
