"""Time Cox scans beside lifelines, and CCA's permutations beside scikit-learn.

Both sides get one thread and frames in memory. `--json` prints each row's ratio alone.
"""

import os
import sys

# The folder has a file with the name of a standard module, which it must not hide.
if __name__ == "__main__":
    sys.path[:1] = [f"{sys.path[0]}/..", f"{sys.path[0]}/../tasks"]
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("NUMBA", "OMP", "OPENBLAS")})

import argparse
import json
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from sklearn.cross_decomposition import CCA

from oculomics.association.cca import canonical_modes
from oculomics.association.cox import cox_scan
from oculomics.association.options import Canonical

EMBEDDINGS, METABOLITES, OUTCOMES = 256, 251, 8


def timed(name: str, fits: int, work: Callable[[], Any]) -> tuple[float, Any]:
    """Wall seconds for each of the work's fits, and its result."""
    started, started_cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = (time.perf_counter() - started) / fits, (time.process_time() - started_cpu) / fits
    print(f"  {name}: {1e3 * wall:,.2f} ms each, or {1e3 * cpu:,.2f} ms of CPU, over {fits:,}")
    return wall, result


def race_cox(rng: np.random.Generator, n: int = 60_000, cases: int = 2_300) -> float:
    """Follow-up is in days. Every embedding is associated with every outcome, which is slower."""
    frailty = rng.normal(size=n)
    shared = np.outer(frailty, rng.uniform(0.2, 1, EMBEDDINGS))
    features = pd.DataFrame(shared + rng.normal(size=shared.shape)).add_prefix("z")
    covariates = pd.DataFrame({"age": rng.uniform(40, 70, n), "sex": rng.integers(0, 2, n)})
    hazard = np.exp(0.6 * frailty + covariates.to_numpy() @ [0.07, 0.3])
    onset = rng.exponential(size=(n, OUTCOMES)) / hazard[:, None]
    end = rng.integers(3_300, 4_500, (n, 1))
    onset /= np.quantile(onset / end, cases / n, axis=0)
    times, events = pd.DataFrame(np.ceil(np.minimum(onset, end))), pd.DataFrame(onset <= end)

    def by_lifelines(feature: str, **options: float) -> list[float]:
        table = covariates.assign(x=features[feature], time=times[0], event=events[0])
        fit = CoxPHFitter().fit(table, "time", "event", fit_options=options)
        return [fit.params_["x"], fit.standard_errors_["x"]]

    cox_scan(features[["z0"]], times[[0]], events, covariates)
    scan = partial(cox_scan, features, times, events, covariates)
    ours, results = timed("ours", EMBEDDINGS * OUTCOMES, scan)
    some = features.columns[:8]
    theirs, _ = timed("lifelines", len(some), lambda: [by_lifelines(name) for name in some])
    expected = [by_lifelines(name, precision=1e-12, r_precision=1e-16) for name in some[:3]]
    found = results[results["outcome"] == 0][["estimate", "standard_error"]].to_numpy()
    gap = np.abs(found[:3] - expected).max()
    print(f"  estimates and standard errors differ by {gap:.1e} at most")
    if not (gap < 1e-5 and (results["status"] == "ok").all()):
        sys.exit("cox disagrees with lifelines.")
    return theirs / ours


def race_cca(rng: np.random.Generator, n: int = 20_000) -> float:
    """Our whole analysis of ten modes, over its permutations, against a fit to shuffled rows.

    scikit-learn's time grows with the modes, and it is asked for only its default of two.
    """
    options = Canonical(winsor=0)
    shared = rng.normal(size=(n, options.modes)) * np.geomspace(0.2, 0.05, options.modes)
    x, y = (
        pd.DataFrame(shared @ rng.normal(size=(options.modes, p)) + rng.normal(size=(n, p)))
        for p in (EMBEDDINGS, METABOLITES)
    )
    analyse = partial(canonical_modes, x, y, None, options, rng)
    ours, found = timed("ours", options.permutations, analyse)
    shuffles = (y.to_numpy()[rng.permutation(n)] for _ in range(3))
    theirs, _ = timed("scikit-learn", 3, lambda: [CCA().fit(x, each) for each in shuffles])
    u, v = CCA(3, tol=1e-10).fit_transform(x, y)
    expected = [np.corrcoef(pair)[0, 1] for pair in zip(u.T, v.T, strict=True)]
    gap = np.abs(found.modes["correlation"][:3] - expected).max()
    print(f"  the first three correlations differ by {gap:.1e} at most")
    if not gap < 1e-6:
        sys.exit("cca disagrees with scikit-learn.")
    return theirs / ours


ROWS = {"cox": race_cox, "cca": race_cca}


def main() -> None:
    """Run the chosen rows, and stop if any disagrees with its peer."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ROWS, action="append")
    parser.add_argument("--json", action="store_true")
    options, ratios = parser.parse_args(), {}
    with redirect_stdout(sys.stderr if options.json else sys.stdout):
        for name in options.only or ROWS:
            ratios[name] = round(ROWS[name](np.random.default_rng(0)), 2)
            print(f"{name}: {ratios[name]} times")
    if options.json:
        print(json.dumps(ratios))


if __name__ == "__main__":
    main()
