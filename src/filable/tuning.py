"""Settings for the whole process. The command line and its jobs make them; the library never does."""

import ctypes
import os
import platform

ENVIRONMENT = {
    "THP_MEM_ALLOC_ENABLE": "1",  # huge pages make large tensors cheaper to touch
    "GOMP_SPINCOUNT": "10000",  # idle threads that spin for longer slow a run severalfold on shared cores
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",  # its default of 1,024 compiled kernels takes half a gigabyte
    "LRU_CACHE_CAPACITY": "128",
}


def tune_process() -> None:
    """Call it before torch is imported, which reads the environment once."""
    os.environ.update(ENVIRONMENT | dict(os.environ))
    # glibc would return large blocks to the kernel, and every reuse would fault all their pages in again.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_max, arena_max = -1, -2, -4, -8  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(top_pad, 2**26)  # a thread's own heap is unmapped when empty, unless the pad covers it
        libc.mallopt(arena_max, 1)
