"""Time decoding and training beside their baselines. `--json` prints each row's ratio alone.

`train-gpu` is skipped without a GPU, unless it is named. It needs only torch, timm, NumPy and
Pillow, and runs from a checkout that has not been installed.
"""

import sys

# The folder has a file with the name of a standard module, which it must not hide.
if __name__ == "__main__":
    sys.path[:1] = [f"{sys.path[0]}/..", f"{sys.path[0]}/../tasks"]

import argparse
import json
import tempfile
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import torch

ROWS = {"decode": "_decode", "ids-cost": "_ids_cost", "train-gpu": "_train_gpu"}


def main() -> None:
    """Run the chosen rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ROWS, action="append")
    parser.add_argument("--json", action="store_true")
    options, ratios = parser.parse_args(), {}
    with redirect_stdout(sys.stderr if options.json else sys.stdout):
        for name in options.only or ROWS:
            if name == "train-gpu" and not (options.only or torch.cuda.is_available()):
                print(f"{name}: skipped, for lack of a GPU")
                continue
            with tempfile.TemporaryDirectory() as folder:
                ratios[name] = round(
                    import_module(f"benchmarks.{ROWS[name]}").race(Path(folder)), 2
                )
            print(f"{name}: {ratios[name]} times")
    if options.json:
        print(json.dumps(ratios))


if __name__ == "__main__":
    main()
