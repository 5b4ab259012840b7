"""Which device to use, and at what precision. Importing this module does not import torch."""

import ctypes
import os
import sys

from zvos.errors import ZvosError


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # ROCm
    return True


def pick_device(device: str = "auto") -> str:
    """`auto` is the GPU when there is one. Without a driver, the answer comes before torch's slow import."""
    if device == "cpu" or (device == "auto" and not _has_gpu_driver()):
        return "cpu"
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ZvosError(f"Cannot use the device {device!r}: {str(error).splitlines()[0]}") from error
    return device


def has_bf16(device: str) -> bool:
    """Whether the device has bf16 instructions. Emulated bf16 is slower than fp32."""
    import torch

    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """Have glibc reuse large freed blocks. By default it unmaps them, and every new tensor pays page faults."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 1 << 30)
