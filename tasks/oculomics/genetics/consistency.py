"""Checking outside statistics against an LD reference (Prive et al. 2022)."""

import numpy as np

from oculomics.genetics.stored import Sumstats

MIN_SHARE_OF_PEOPLE = 0.7
MAX_FREQUENCY_GAP = 0.15
MIN_SOUND_SHARE = 0.5
"""If no more than this share of variants pass, the reference is the wrong one."""
MIN_SD, SD_RATIO, SD_EXCESS = 0.1, 0.7, 0.1


def find_faults(
    sumstats: Sumstats, frequency: np.ndarray, reference_frequency: np.ndarray
) -> dict[str, np.ndarray]:
    """Masks of `variants x tests` results that would mislead LDpred, by cause, without overlap.

    An error and a sample size imply a genotype's standard deviation, up to the trait's own. The
    median over variants fixes that factor, so the same check serves binary traits.
    """
    expected = np.sqrt(2 * reference_frequency * (1 - reference_frequency))[:, None]
    n = np.where(np.isnan(sumstats.beta), np.nan, sumstats.n)
    implied = 1 / np.sqrt(n * np.square(sumstats.se) + np.square(sumstats.beta))
    implied *= np.nanmedian(expected / implied, axis=0)
    checks = {
        "too rare": (expected < MIN_SD) | (implied < MIN_SD),
        "tested in too few people": n < MIN_SHARE_OF_PEOPLE * np.nanquantile(n, 0.9, axis=0),
        "of another frequency in the reference": (
            np.abs(frequency - reference_frequency[:, None]) > MAX_FREQUENCY_GAP
        ),
        "of an error that does not fit the reference": (
            (implied < SD_RATIO * expected) | (implied > expected + SD_EXCESS)
        ),
    }
    sound = ~np.isnan(n)
    for cause, is_faulty in checks.items():
        checks[cause], sound = sound & is_faulty, sound & ~is_faulty
    return checks
