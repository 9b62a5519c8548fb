"""LDpred2's infinitesimal, grid and auto models (Prive et al. 2020), for many traits at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from oculomics import threads
from oculomics.genetics.banded import BandedLd
from oculomics.genetics.gibbs import Chains
from oculomics.genetics.options import Ldpred
from oculomics.genetics.stored import Sumstats

TILE = 16
"""Chains that share each read of the LD."""
H2_RANGE = 0.001, 1.0
AUTO_STARTS, AUTO_P_RANGE, AUTO_DAMPING = (1e-4, 0.2), (1e-5, 1.0), 0.95


@dataclass(frozen=True)
class Candidates:
    """One chromosome's posterior mean effects. Only the grid has more than one candidate."""

    weights: np.ndarray
    """`tests x candidates x variants`, per ALT allele. They are 0 where the fit diverged."""
    diverged: np.ndarray
    """`tests x candidates`."""
    p: np.ndarray
    """`tests x candidates`: the share of causal variants, as given or as estimated."""


def fit_ldpred(
    chromosomes: Sequence[tuple[Sumstats, BandedLd]],
    h2: np.ndarray,
    genome_variants: np.ndarray,
    options: Ldpred,
    seed: int,
) -> list[Candidates]:
    """Shrink marginal effects, given each test's heritability and the variants that share it.

    The auto model learns from all the chromosomes given. The others can take them one at a time.
    No test's result depends on which other tests are in the batch, or on the number of threads.
    """
    parts = [_Marginals(*chromosome) for chromosome in chromosomes]
    variance = np.clip(np.nan_to_num(h2), *H2_RANGE) / np.maximum(genome_variants, 1)
    shape = len(h2), len(options.p) if options.model == "grid" else 1
    weights = [np.zeros((*shape, len(part.ld)), np.float32) for part in parts]
    diverged, shares = np.ones(shape, bool), np.full(shape, np.nan)
    model: Model = {"infinitesimal": _infinitesimal, "grid": _grid, "auto": _auto}[options.model]
    for place, fit in model(parts, variance, options, seed):
        diverged[place], shares[place] = fit.diverged, fit.p
        for part, out, effects in zip(parts, weights, fit.effects, strict=True):
            out[place] = 0 if fit.diverged else effects * part.scale[place[0]]
    return [Candidates(each, diverged, shares) for each in weights]


class _Marginals:
    """Effects as `tests x variants` correlations, and the scale that makes them per allele."""

    def __init__(self, sumstats: Sumstats, ld: BandedLd) -> None:
        self.ld, self.n = ld, np.fmax(sumstats.n.T, 1).astype(np.float32)
        scale = np.sqrt(self.n * np.square(sumstats.se.T) + np.square(sumstats.beta.T))
        self.effects, self.scale = sumstats.beta.T / scale, np.nan_to_num(scale)


@dataclass(frozen=True)
class _Fit:
    effects: list[np.ndarray]
    diverged: bool
    p: float
    span: float = 0
    """The range of the marginal effects that it implies, which shrinks in a chain that is stuck."""


Fits = Iterator[tuple[tuple[int, int], _Fit]]
Model = Callable[[list[_Marginals], np.ndarray, Ldpred, int], Fits]


def _grid(parts: list[_Marginals], variance: np.ndarray, options: Ldpred, seed: int) -> Fits:
    """A p of 1 has an exact solution, and would be the slowest to sample."""
    exact = [candidate for candidate, p in enumerate(options.p) if p == 1]
    for (test, _), fit in _infinitesimal(parts, variance, options, seed) if exact else ():
        yield from (((test, candidate), fit) for candidate in exact)
    # Dense chains take longest, so they are dealt evenly. All use the same random numbers.
    sampled = np.argsort(options.p)[::-1][len(exact) :]
    places = [(test, candidate) for candidate in sampled for test in range(len(variance))]
    count = len(_tiles(len(places))) if places else 0
    tiles = [places[first::count] for first in range(count)]

    def run(tile: list[tuple[int, int]]) -> Fits:
        tests, candidates = np.transpose(tile)
        sweeps, rngs = (options.burn_in, options.sweeps), [np.random.default_rng(seed)]
        p = np.take(options.p, candidates)
        return zip(
            tile, _sample(parts, tests, p, variance[tests], sweeps, rngs, False), strict=True
        )

    for fits in threads.in_order(run, tiles):
        yield from fits


def _auto(parts: list[_Marginals], variance: np.ndarray, options: Ldpred, seed: int) -> Fits:
    """The mean of the chains that neither diverged nor stuck."""
    tests, chain = np.divmod(np.arange(len(variance) * options.auto_chains), options.auto_chains)
    starts = np.geomspace(*AUTO_STARTS, options.auto_chains)[chain]

    def run(tile: slice) -> list[_Fit]:
        sweeps = options.auto_burn_in, options.auto_sweeps
        rngs = [np.random.default_rng([seed, number]) for number in chain[tile]]
        return _sample(parts, tests[tile], starts[tile], variance[tests[tile]], sweeps, rngs, True)

    every = (fit for fits in threads.in_order(run, _tiles(len(tests))) for fit in fits)
    for test in range(len(variance)):
        fits = list(islice(every, options.auto_chains))
        if kept := [fit for fit in fits if not fit.diverged]:
            bar = 0.95 * np.quantile([fit.span for fit in kept], 0.95)
            fits = [fit for fit in kept if fit.span >= bar]
        effects = [np.mean(own, axis=0) for own in zip(*(f.effects for f in fits), strict=True)]
        yield (test, 0), _Fit(effects, not kept, float(np.mean([fit.p for fit in fits])))
    every.close()


def _tiles(chains: int) -> list[slice]:
    rounds = -(-chains // (TILE * threads.count()))
    width = -(-chains // (rounds * threads.count()))
    return [slice(first, first + width) for first in range(0, chains, width)]


def _sample(
    parts: list[_Marginals],
    tests: np.ndarray,
    p: np.ndarray,
    variance: np.ndarray,
    sweeps: tuple[int, int],
    rngs: list[np.random.Generator],
    learns: bool,
) -> list[_Fit]:
    """`variance` is the mean over all variants, causal or not."""
    genome = [Chains(part.ld, part.effects[tests], part.n[tests]) for part in parts]
    variants = np.maximum(sum(each.is_tested.sum(axis=1) for each in genome), 1)
    linked = max(np.concatenate([part.ld.scores for part in parts]).mean(), 1)
    # Joint effects cannot outweigh the marginal ones and the prior by this much.
    limit = 2 * sum(np.vecdot(each.marginal, each.marginal) for each in genome)
    limit += 0 if learns else 10 * variance * variants
    implied = [np.zeros_like(each.total) for each in genome]
    is_live, mean_p = np.ones(len(tests), bool), np.zeros(len(tests))
    with np.errstate(over="ignore", invalid="ignore"):
        for sweep in range(-sweeps[0], sweeps[1]):
            for each, total in zip(genome, implied, strict=True):
                if learns or sweep == -sweeps[0]:
                    each.set_prior(p, variance / p)
                each.sweep(rngs, is_live, AUTO_DAMPING if learns else 1)
                if sweep >= 0:
                    each.record()
                if sweep >= 0 and learns:
                    total += each.marginal - each.unexplained
            is_live &= sum(np.vecdot(each.current, each.current) for each in genome) <= limit
            mean_p += (sweep >= 0) * p / sweeps[1]
            if learns:
                p, variance = _learn(genome, variants, linked, rngs)
            if not is_live.any():
                break
        spans = np.ptp(np.concatenate(implied, axis=1), axis=1)
    return [
        _Fit([each.total[c] / sweeps[1] for each in genome], not is_live[c], mean_p[c], spans[c])
        for c in range(len(tests))
    ]


def _learn(
    genome: list[Chains], variants: np.ndarray, linked: float, rngs: list[np.random.Generator]
) -> tuple[np.ndarray, np.ndarray]:
    """Draw p, counting linked variants as one, and take the variance that the effects explain."""
    causal = np.sum([np.count_nonzero(each.current, axis=1) for each in genome], axis=0)
    h2 = sum(np.vecdot(each.current, each.marginal - each.unexplained) for each in genome)
    counts = zip(rngs, causal / linked, (variants - causal) / linked, strict=True)
    p = np.clip([rng.beta(1 + yes, 1 + no) for rng, yes, no in counts], *AUTO_P_RANGE)
    return p, np.clip(np.nan_to_num(h2), *H2_RANGE) / variants


def _infinitesimal(
    parts: list[_Marginals], variance: np.ndarray, options: Ldpred, seed: int
) -> Fits:
    def run(test: int) -> _Fit:
        effects = [_ridge(p.ld, p.effects[test], 1 / (p.n[test] * variance[test])) for p in parts]
        return _Fit(effects, any(np.isnan(each).any() for each in effects), 1)

    fits = threads.in_order(run, range(len(variance)))
    return (((test, 0), fit) for test, fit in enumerate(fits))


def _ridge(ld: BandedLd, marginal: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Conjugate gradients. NaN if the penalty does not make up for the LD's negative directions."""
    is_tested, residual = ~np.isnan(marginal), np.nan_to_num(marginal).astype(float)
    effects, direction = np.zeros(len(residual)), residual
    size = start = residual @ residual
    for _ in range(2_000):
        if size <= 1e-9 * start:
            return effects
        product = (ld @ direction + penalty * direction) * is_tested
        if (curvature := direction @ product) <= 0:
            break
        effects += size / curvature * direction
        residual = residual - size / curvature * product
        size, previous = residual @ residual, size
        direction = residual + size / previous * direction
    return np.full(len(effects), np.nan)
