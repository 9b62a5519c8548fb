"""Matrix products of genotypes that stay packed, by tables of sums.

A byte holds four calls, so there are only 256 sums that it can stand for. One look-up then does
four multiplications and additions, for sixteen columns at once.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from oculomics.kernels import kernel

LANES = 16
PER_WORD = 32
"""Calls in a 64-bit word, the first in the lowest two bits."""
BYTE_CODES = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
TABLE = 256 + 5
"""Rows from one byte's table to the next. The spare ones spread the tables over the cache."""
ITEMS = 8192
"""Running sums that fit in the second-level cache beside the tables."""
WORDS = 128
"""Words summed in float32 before the sum moves to float64."""


def multiply(words: np.ndarray, columns: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """`items x columns`: the sum over rows r of `levels[r, code(item, r)] * columns[r]`.

    `words` is `ceil(rows / 32) x items`. `levels` has a row for each, or one that serves for all.
    It has a column for each code that occurs, so with three the tables are a third of the size.
    """
    items, width = words.shape[1], columns.shape[1]
    out = np.zeros((-(-width // LANES), items, LANES))
    tile = -(-items // -(-items // ITEMS))
    tables, sums = _aligned(8 * TABLE), _aligned(tile)
    columns, levels = (np.ascontiguousarray(each, np.float32) for each in (columns, levels))
    possible = np.flatnonzero((levels.shape[1] > BYTE_CODES).all(axis=1))
    _multiply(words, columns, levels, possible, tables, sums, out)
    return out.transpose(1, 0, 2).reshape(items, -1)[:, :width]


def _aligned(rows: int) -> np.ndarray:
    """`rows x LANES`, each row on a cache line of its own."""
    spare = np.zeros((rows + 1) * LANES, np.float32)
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


@kernel()
def _multiply(
    words: np.ndarray,
    columns: np.ndarray,
    levels: np.ndarray,
    possible: np.ndarray,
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
                    _tabulate(t, columns, levels, possible, w * PER_WORD, group * LANES)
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


@kernel(inline="always")
def _tabulate(
    t: np.ndarray,
    columns: np.ndarray,
    levels: np.ndarray,
    possible: np.ndarray,
    row: int,
    left: int,
) -> None:
    """Each byte's table grows with each of its calls. The spare rows hold a term, and zeros."""
    lanes, zeros = min(LANES, columns.shape[1] - left), TABLE - 1
    for byte in range(8):
        base, size = byte * TABLE, 1
        _add_rows(t, base, (t,), (zeros,))
        for call in range(4):
            r = row + 4 * byte + call
            for code in range(levels.shape[1] - 1, -1, -1):
                level = levels[min(r, len(levels) - 1), code] if r < len(columns) else np.float32(0)
                term = base + 256 + code if level else zeros
                for lane in range(np.uint64(lanes if level else 0)):
                    t[term, lane] = level * columns[r, np.uint64(left) + lane]
                for k in range(size if level or code else 0):
                    entry = base + possible[k]
                    _add_rows(t, entry + (code << 2 * call), (t, t), (entry, term))
            size *= levels.shape[1]
