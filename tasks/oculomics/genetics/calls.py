"""Hard calls, packed 32 to a word. Codes 0 to 2 count the ALT allele, and 3 is no call."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oculomics.genetics.blocks import Sums
from oculomics.genetics.lookup import BYTE_CODES, PER_WORD, multiply
from oculomics.kernels import kernel

LOW = np.uint64(0x5555555555555555)
"""The lower bit of every call."""
ONE = np.uint64(1)
COUNTS = np.array([[0, 1, 2, 0]], np.float32)
IS_CALLED = np.array([1, 1, 1, 0], np.float32)


@dataclass(frozen=True)
class Calls:
    """A `blocks.Block`. It has a row of words for each variant, padded to a multiple of 32."""

    words: np.ndarray
    variants: int
    people: int

    @classmethod
    def blank(cls, variants: int, people: int) -> Self:
        """No ALT allele anywhere."""
        shape = -(-variants // PER_WORD) * PER_WORD, -(-people // PER_WORD)
        return cls(np.zeros(shape, np.uint64), variants, people)

    def copy_bed(self, bed: np.ndarray, rows: np.ndarray) -> None:
        """Take these rows of a `.bed` file's `variants x bytes`."""
        _recode_bed(bed, rows, self.words, self._last_word_mask)

    def copy_counts(self, counts: np.ndarray, first: int) -> None:
        """Take some variants' int8 counts, in which -9 is no call."""
        padded = np.pad(counts, ((0, 0), (0, -self.people % 4))) if self.people % 4 else counts
        _pack(padded.view(np.uint32), self.words[first:].view(np.uint8))

    def of_people(self, people: np.ndarray) -> Self:
        """The people at these indices."""
        if np.array_equal(people, np.arange(self.people)):
            return self
        chosen = self.blank(self.variants, len(people))
        slots = np.pad(people, (0, -len(people) % PER_WORD)).reshape(-1, PER_WORD).T.ravel()
        places = slots % PER_WORD * self.words.shape[1] + slots // PER_WORD
        _gather(self.words, places.astype(np.uint32), chosen.words)
        chosen.words[:, -1] &= chosen._last_word_mask
        return chosen

    def means(self) -> np.ndarray:
        """Each variant's mean over the people with a call."""
        return _count(self.words[: self.variants], self.people)[0]

    def centred(self, variants: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Float32 counts less their mean, and 0 where there is no call."""
        words = self.words[: self.variants][variants]
        mean, _ = _count(words, self.people)
        return self._decode(words, (COUNTS - mean[:, None]) * IS_CALLED)

    def dosages(self) -> np.ndarray:
        """Float32 counts, and -9 where there is no call."""
        return self._decode(self.words[: self.variants], np.tile([0, 1, 2, -9], (self.variants, 1)))

    def sums(self, columns: np.ndarray, weights: np.ndarray) -> Sums:
        """The minor allele is counted, so that little cancels when the sums are centred."""
        words = self.words[: self.variants]
        mean, lost = _count(words, self.people)
        by_word = np.empty(words.shape[::-1], np.uint64)
        _transpose_words(words, np.where(mean > 1, LOW, 0), by_word)
        return Sums(
            products=multiply(by_word, columns, COUNTS[:, :3]),
            squares=multiply(by_word, weights, COUNTS[:, :3] ** 2),
            mean=mean,
            sign=np.where(mean > 1, -1.0, 1.0),
            shift=np.minimum(mean, 2 - mean),
            uncalled=_uncalled(words, lost),
            uncalled_counts=lost,
        )

    def scores(self, weights: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """`people x scores`: weighted sums of counts less `mean`, over the called variants."""
        by_person = self.words.copy()
        _transpose_calls(by_person)
        levels = (COUNTS - mean[:, None]) * IS_CALLED
        sums = multiply(by_person.reshape(len(by_person) // PER_WORD, -1), weights, levels)
        in_order = sums.reshape(PER_WORD, -1, sums.shape[1]).swapaxes(0, 1)
        return in_order.reshape(sums.shape)[: self.people]

    @property
    def _last_word_mask(self) -> np.uint64:
        return np.uint64(4 ** (self.people % PER_WORD or PER_WORD) - 1)

    def _decode(self, words: np.ndarray, levels: np.ndarray) -> np.ndarray:
        out = np.empty((len(words), words.shape[1] * PER_WORD), np.float32)
        # A complex128 is moved whole, and is as wide as the four floats that a byte stands for.
        tables = levels.astype(np.float32).take(BYTE_CODES.ravel(), axis=1).view(np.complex128)
        _expand(words.view(np.uint8), tables, out.view(np.complex128))
        return out[:, : self.people]


@kernel()
def _recode_bed(bed: np.ndarray, rows: np.ndarray, words: np.ndarray, last: np.uint64) -> None:
    for v, row in enumerate(rows):
        source, target = bed[row], words[v].view(np.uint8)
        for k in range(len(source)):
            target[k] = source[k] ^ (source[k] >> 1 & 0x55) ^ 0xAA
        words[v, -1] &= last


@kernel()
def _pack(fours: np.ndarray, out: np.ndarray) -> None:
    for v in range(len(fours)):
        source, target = fours[v], out[v]
        for k in range(len(source)):
            target[k] = np.uint32((source[k] & 0x03030303) * 0x01041040) >> 24


@kernel()
def _expand(packed: np.ndarray, tables: np.ndarray, out: np.ndarray) -> None:
    for v in range(len(packed)):
        for k in range(packed.shape[1]):
            out[v, k] = tables[v, packed[v, k]]


@kernel()
def _ones(x: np.uint64) -> np.int64:
    """The compiler knows this idiom, and makes one instruction of it."""
    x -= x >> ONE & LOW
    x = (x & np.uint64(0x3333333333333333)) + (x >> np.uint64(2) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(x * np.uint64(0x0101010101010101) >> np.uint64(56))


@kernel()
def _count(words: np.ndarray, people: int) -> tuple[np.ndarray, np.ndarray]:
    mean, lost = np.empty(len(words)), np.empty(len(words), np.int64)
    for v in range(len(words)):
        row, total, absent = words[v], np.int64(0), np.int64(0)
        for k in range(len(row)):
            total += _ones(row[k]) + _ones(row[k] & ~LOW)
            absent += _ones(row[k] & row[k] >> ONE & LOW)
        mean[v], lost[v] = (total - 3 * absent) / np.maximum(people - absent, 1), absent
    return mean, lost


@kernel()
def _uncalled(words: np.ndarray, lost: np.ndarray) -> np.ndarray:
    people, found = np.empty(lost.sum(), np.int32), 0
    for v in range(len(words)):
        for k in range(words.shape[1] if lost[v] else 0):
            both = words[v, k] & words[v, k] >> ONE & LOW
            while both:
                people[found] = k * PER_WORD + _ones(~both & both - ONE) // 2
                both &= both - ONE
                found += 1
    return people


@kernel()
def _transpose_words(words: np.ndarray, flips: np.ndarray, out: np.ndarray) -> None:
    """Codes 0 and 2 change places in the variants whose flip is `LOW`. Code 3 becomes 0."""
    for top in range(0, len(words), 64):
        rows, flip = words[top : top + 64], flips[top : top + 64]
        for k in range(words.shape[1]):
            target = out[k, top : top + 64]
            for v in range(len(target)):
                word = rows[v, k] ^ (~rows[v, k] & flip[v]) << ONE
                target[v] = word ^ (word & word >> ONE & LOW) * np.uint64(3)


@kernel()
def _transpose_calls(words: np.ndarray) -> None:
    """In each 32 rows, make row i of column k hold person 32k + i's variants, or undo that."""
    for top in range(0, len(words), PER_WORD):
        for half in (16, 8, 4, 2, 1):
            shift = np.uint64(2 * half)
            mask = ~np.uint64(0) // ((ONE << shift) + ONE)
            for i in range(top, top + PER_WORD):
                if i & half == 0:
                    a, b = words[i], words[i + half]
                    for k in range(len(a)):
                        swapped = (a[k] >> shift ^ b[k]) & mask
                        a[k] ^= swapped << shift
                        b[k] ^= swapped


@kernel()
def _gather(words: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    for top in range(0, len(words), PER_WORD):
        tile = words[top : top + PER_WORD].copy()
        _transpose_calls(tile)
        source, target = tile.ravel(), out[top : top + PER_WORD].ravel()
        for k in range(len(places)):
            target[k] = source[places[k]]
        _transpose_calls(out[top : top + PER_WORD])
