"""Which device to use, and at what precision. Importing this module does not import torch."""

import ctypes
import logging
import os
import sys
import warnings
from functools import cache

from zvos.errors import ZvosError

log = logging.getLogger(__name__)


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def srun_tasks() -> int:
    """How many copies of this program srun started. A batch script or a shell is one, whatever it asked for."""
    if "SLURM_STEP_ID" not in os.environ or "SLURM_PTY_PORT" in os.environ:
        return 1
    return int(os.environ.get("SLURM_STEP_NUM_TASKS") or os.environ.get("SLURM_NTASKS") or 1)


def own_cores(processes: int) -> int:
    """The cores of one of a job's `processes` on this machine. srun has already shared them out."""
    if srun_tasks() > 1:
        return min(cores(), int(os.environ.get("SLURM_CPUS_PER_TASK", cores())))
    return max(1, cores() // processes)


def process_rank() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    from torch import distributed

    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # ROCm
    return True


@cache
def pick_device(device: str = "auto") -> str:
    """`auto` is the GPU when there is one that works. Without a driver, the answer comes before torch's slow import."""
    if device == "cpu" or (device == "auto" and not _has_gpu_driver()):
        return "cpu"
    import torch

    if device == "auto" and not torch.cuda.is_available():
        return "cpu"
    chosen = "cuda" if device == "auto" else device
    if problem := _too_old(chosen):
        if device != "auto":
            raise ZvosError(problem)
        log.warning("Using the CPU. %s", problem)
        return "cpu"
    try:
        torch.empty(0, device=chosen)
    except (RuntimeError, AssertionError) as error:
        raise ZvosError(f"Cannot use the device {chosen!r}: {str(error).splitlines()[0]}") from error
    return chosen


def _too_old(device: str) -> str | None:
    """Why an NVIDIA GPU has no kernels in this build of torch, if so."""
    import torch

    kind, _, number = device.partition(":")
    if kind != "cuda" or not torch.cuda.is_available() or (not number.isdigit() and number):
        return None
    built = [int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
    if not built or int(number or 0) >= torch.cuda.device_count():
        return None
    with warnings.catch_warnings(action="ignore"):  # torch's own, of many lines
        major, minor = torch.cuda.get_device_capability(device)
    if 10 * major + minor >= min(built):
        return None
    return (
        f"{torch.cuda.get_device_name(device)} is too old for this build of torch: "
        "install the wheel for CUDA 12.6 (cu126) from pytorch.org."
    )


def has_bf16(device: str) -> bool:
    """Whether the device has bf16 instructions. Emulated bf16 is slower than fp32."""
    import torch

    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def has_int8() -> bool:
    """Whether the CPU has AVX-512's instructions for int8 products. With AVX2 alone they are slower than fp32."""
    import cv2

    return any(cv2.getHardwareFeatureName(n) == "AVX512VNNI" and cv2.checkHardwareSupport(n) for n in range(256))


def keep_freed_memory() -> None:
    """Have glibc reuse large freed blocks. By default it unmaps them, and every new tensor pays page faults."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 1 << 30)
