"""Running the same work in one process for each device, joined by torch.distributed."""

import logging
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import distributed
from torch.multiprocessing.spawn import ProcessExitedException, ProcessRaisedException, spawn

from oculomics.errors import BadInputError, RunError, SetupError

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


@dataclass(frozen=True)
class Share:
    """One process's part of every batch."""

    rank: int = 0
    processes: int = 1

    def of(self, items: np.ndarray) -> np.ndarray:
        """Its rows."""
        return items[self.rank :: self.processes]

    def total(self, value: torch.Tensor) -> torch.Tensor:
        """The sum over the processes, all of which must ask."""
        if self.processes > 1:
            distributed.all_reduce(value)
        return value


Work = Callable[[torch.device, Share], object]


def run_in_processes(work: Work, device: torch.device, processes: int) -> None:
    """Each gets its own copy of the work, and its own card or share of the cores."""
    # Pickled here, since torch's pickler would put every process's weights in the same memory.
    copy, threads = pickle.dumps(work), max(torch.get_num_threads() // processes, 1)
    with TemporaryDirectory() as folder:
        arguments = processes, copy, device.type, threads, Path(folder)
        try:
            spawn(_run, arguments, processes)  # type: ignore[no-untyped-call]
        except ProcessExitedException:
            raise RunError("A training process was killed, perhaps for lack of memory.") from None
        except ProcessRaisedException:
            for path in Path(folder).glob("*.failure"):
                raise pickle.loads(path.read_bytes()) from None
            raise


def _run(rank: int, processes: int, work: bytes, kind: str, threads: int, folder: Path) -> None:
    for library in "GLOO", "NCCL":
        os.environ[f"{library}_SOCKET_IFNAME"] = LOOPBACK
    if rank == 0:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("oculomics").setLevel(logging.INFO)
    torch.set_num_threads(threads)
    device = torch.device(f"cuda:{rank}" if kind == "cuda" else kind)
    if kind == "cuda":
        torch.cuda.set_device(device)
    backend = distributed.get_default_backend_for_device(device)
    distributed.init_process_group(
        backend, (folder / "meeting").as_uri(), world_size=processes, rank=rank
    )
    try:
        pickle.loads(work)(device, Share(rank, processes))
    except (BadInputError, RunError, SetupError) as error:
        (aside := folder / str(rank)).write_bytes(pickle.dumps(error))
        aside.rename(aside.with_suffix(".failure"))
        raise
    distributed.destroy_process_group()
