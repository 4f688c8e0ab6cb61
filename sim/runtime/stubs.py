#!/usr/bin/env python3
"""Writes what one of NVIDIA's libraries needs from its headers.

    stubs.py INCLUDE_FOLDER LIBRARY MAJOR stubs.c symbols.map

The source has a weak definition of every function, which fails and names itself, and the names of the statuses. The
version script gives each function the version that NVIDIA's library does.
"""

import re
import sys
from pathlib import Path

HEADERS = {
    "cudart": [
        "cuda_runtime_api.h",
        "driver_types.h",
        "cuda_gl_interop.h",
        "cuda_egl_interop.h",
        "cuda_vdpau_interop.h",
    ],
    "cublas": ["cublas_api.h", "cublas.h", "cublasXt.h"],
    "cublasLt": ["cublasLt.h"],
}

# What the headers of the other major release lack, and what only nvcc's output declares.
MORE = {
    ("cudart", "12"): """__cudaRegisterHostVar __cudaRegisterUnifiedTable cudaLaunchCooperativeKernelMultiDevice
        cudaSetDoubleForDevice cudaSetDoubleForHost cudaSignalExternalSemaphoresAsync_v2
        cudaSignalExternalSemaphoresAsync_v2_ptsz cudaWaitExternalSemaphoresAsync_v2
        cudaWaitExternalSemaphoresAsync_v2_ptsz""",
    ("cudart", "13"): """__cudaGetProcAddress __cudaRegisterHostVar __cudaRegisterUnifiedTable
        cudaDeviceGetHostAtomicCapabilities cudaDeviceGetP2PAtomicCapabilities cudaLogsCurrent cudaLogsDumpToFile
        cudaLogsDumpToMemory cudaLogsRegisterCallback cudaLogsUnregisterCallback cudaMemDiscardAndPrefetchBatchAsync
        cudaMemDiscardAndPrefetchBatchAsync_ptsz cudaMemDiscardBatchAsync cudaMemDiscardBatchAsync_ptsz
        cudaMemGetDefaultMemPool cudaMemGetMemPool cudaMemPrefetchBatchAsync cudaMemPrefetchBatchAsync_ptsz
        cudaMemSetMemPool""",
    ("cublas", "13"): " ".join(
        f"cublas{verb}{what}"
        for verb in ("Get", "Set")
        for what in (
            "EmulationSpecialValuesSupport",
            "EmulationStrategy",
            "FixedPointEmulationMantissaBitCountPointer",
            "FixedPointEmulationMantissaBitOffset",
            "FixedPointEmulationMantissaControl",
            "FixedPointEmulationMaxMantissaBitCount",
        )
    ),
}


def read(folder: Path, headers: list[str]) -> str:
    text = "".join((folder / name).read_text(errors="replace") for name in headers if (folder / name).exists())
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def functions_in(text: str) -> set[str]:
    names = set(re.findall(r"(?:CUDARTAPI|CUBLASWINAPI)\s+(cu\w+)\s*\(", text))
    return names | {f"{name}_{form.lower()}" for form, name in re.findall(r"__CUDART_API_(PT..)\((cu\w+)\)", text)}


def main() -> None:
    folder, library, major, source, script = sys.argv[1:]
    text = read(Path(folder), HEADERS[library])
    names = functions_in(text) | set(MORE.get((library, major), "").split())
    statuses = re.findall(
        r"^\s*(cudaSuccess|cudaError\w+|CUBLAS_STATUS_\w+)\s*=\s*(\d+)",
        text if library == "cudart" else read(Path(folder), ["cublas_api.h"]),
        re.MULTILINE,
    )
    Path(source).write_text(
        '#include "runtime/missing.h"\n'
        + "".join(f"MISSING({name})\n" for name in sorted(names))
        + "const struct status_name status_names[] = {\n"
        + "".join(f'{{{number}, "{name}"}},\n' for name, number in statuses)
        + "{0}};\n"
    )
    exported = "cuda*; __cuda*" if library == "cudart" else f"{library}*"
    Path(script).write_text(f"lib{library}.so.{major} {{ global: {exported}; local: *; }};\n")


if __name__ == "__main__":
    main()
