"""Choosing a device, and getting a network and its batches onto it."""

import shutil
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import timm.layers
import torch
from torch import nn

from oculomics.ahead import map_ahead
from oculomics.errors import RunError

READ_AHEAD = 8
COMPILE_FROM = 200_000
"""Items, since compiling takes about as long as that many do."""

Batch = tuple[torch.Tensor, ...]
Reading = Callable[[], Batch]
"""Makes one batch on the CPU. It may be called on any thread."""


def pick_device() -> torch.device:
    """CUDA or MPS if the machine has either, or else its CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def place(model: nn.Module, device: torch.device) -> None:
    """Move a model, and store its convolutions channels-last."""
    model.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    torch.backends.cudnn.benchmark = True


def with_shared_statistics(model: nn.Module) -> nn.Module:
    """Batch normalisation over every card. PyTorch's own converter drops timm's activations."""
    converted: nn.Module = timm.layers.convert_sync_batchnorm(model)
    return converted


def precision(device: torch.device) -> torch.dtype:
    """What matrix products use. Cards from before Ampere have no bfloat16."""
    if device.type != "cuda":
        return torch.float32
    is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if is_native else torch.float16


def mixed_precision(device: torch.device) -> torch.autocast:
    """The context for a forward pass."""
    dtype = precision(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def compiled(model: nn.Module, device: torch.device, items: int) -> Callable[..., torch.Tensor]:
    """For batches of one shape, where it pays. Triton needs an Ampere card, and builds some C."""
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    has_compiler = has_headers and (shutil.which("gcc") or shutil.which("clang"))
    if precision(device) == torch.bfloat16 and items >= COMPILE_FROM and has_compiler:
        return torch.compile(model, dynamic=False)
    return model


def loaded(readings: Iterable[Reading], device: torch.device) -> Iterator[Batch]:
    """Each batch in turn, on the device. A few are read ahead, so memory stays bounded."""
    if device.type == "cpu":  # Reading in the background would only take a core from the network.
        yield from (read() for read in readings)
        return
    for batch in read_ahead(readings, pin=device.type == "cuda"):
        yield tuple(tensor.to(device, non_blocking=tensor.is_pinned()) for tensor in batch)


def read_ahead(readings: Iterable[Reading], *, pin: bool) -> Iterator[Batch]:
    """In order, on threads."""
    index = torch.cuda.current_device() if pin else -1

    def read(reading: Reading) -> Batch:
        with torch.cuda.device(index):  # Or every process would open a context on the first card.
            return tuple(tensor.pin_memory() if pin else tensor for tensor in reading())

    return map_ahead(read, readings, READ_AHEAD)


@contextmanager
def advising_on_memory() -> Iterator[None]:
    """Say what to change when a device runs out. Only CUDA has an exception class for that."""
    try:
        yield
    except RuntimeError as error:
        if "out of memory" not in str(error) and "allocate memory" not in str(error):
            raise
        raise RunError(
            "The network ran out of memory. Lower `training.batch_size` or `recipe.size_px`, "
            "choose a smaller architecture, or free the device of other work."
        ) from None
