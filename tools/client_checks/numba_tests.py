"""Runs numba-cuda's own tests, and passes if 95% of those that are not skipped do, and at least 1,000.

    numba_tests.py RESULTS [PART_OF_A_FILE_NAME]...

RESULTS gets a line of JSON for each test. A second run keeps what passed, and repeats the rest; so delete the file to
repeat all. A fault in a kernel lasts for the life of its process, so the tests after one go on in a new process.
"""

import importlib.metadata
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

TESTS = Path(str(importlib.metadata.distribution("numba-cuda").locate_file("numba_cuda/numba/cuda/tests")))
FILES_AT_ONCE = 8
SECONDS_EACH = 240


def read_results(path: Path) -> dict[str, dict[str, str]]:
    """By test; its last line counts."""
    lines = map(json.loads, path.read_text().splitlines()) if path.exists() else []
    return {line["test"]: line for line in lines}


def has_faulted() -> bool:
    from cuda.bindings import driver

    status, context = driver.cuCtxGetCurrent()
    return bool(
        not status and int(context) and driver.cuCtxSynchronize()[0] >= driver.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS
    )


class Recorder:
    """The plugin for pytest."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.outcome = self.why = ""

    def write(self, test: str, outcome: str, why: str) -> None:
        with self.path.open("a") as file:
            print(json.dumps({"test": test, "outcome": outcome, "why": why}), file=file)

    @pytest.fixture(scope="class")  # type: ignore[untyped-decorator, unused-ignore]
    def initialize_from_pytest_config(self, request: Any) -> None:
        """The tests ask for it, and the package does not have it."""
        request.cls._dump_failed_filechecks = False

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.write(report.nodeid, "failed", report.longreprtext)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        done = read_results(self.path)
        items[:] = [item for item in items if item.nodeid not in done]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.outcome, self.why = "passed", ""
        self.write(nodeid, "failed", f"the process ended, or took over {SECONDS_EACH} s")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.outcome, self.why = "failed", f"{self.why}{report.longreprtext}\n{report.capstderr}"
        elif report.when == "teardown" and self.outcome == "passed":
            self.why = report.capstderr  # which has the simulator's warnings
        elif report.skipped and self.outcome == "passed" and not hasattr(report, "context"):  # of a subtest
            self.outcome, self.why = "skipped", report.longreprtext

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.write(nodeid, self.outcome, self.why)
        if has_faulted():
            os._exit(1)  # Numba's clean-up would only repeat the error


def run_in_this_process(results: Path, files: list[str]) -> int:
    options = ["-qq", "--no-summary", "--tb=short", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    options += ["--rootdir", str(TESTS), "-o", "consider_namespace_packages=true"]
    options += [f"--timeout={SECONDS_EACH}", "--timeout-method=thread", "--pyargs"]
    modules = ["numba.cuda.tests." + name.removesuffix(".py").replace("/", ".") for name in files]
    return int(pytest.main(options + modules, plugins=[Recorder(results)]))


def run_all(results: Path, files: list[str]) -> None:
    for first in range(0, len(files), FILES_AT_ONCE):
        command = [sys.executable, __file__, "--part", str(results), *files[first : first + FILES_AT_ONCE]]
        while True:
            count = len(read_results(results))
            status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
            if status in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) or count == len(
                read_results(results)
            ):
                break


def main() -> int:
    if sys.argv[1] == "--part":
        return run_in_this_process(Path(sys.argv[2]), sys.argv[3:])
    results, parts = Path(sys.argv[1]), sys.argv[2:] or [""]
    files = sorted(str(path.relative_to(TESTS)) for path in TESTS.rglob("test_*.py"))
    files = [name for name in files if not name.startswith("benchmarks/") and any(part in name for part in parts)]
    kept = [
        line
        for test, line in read_results(results).items()
        if line["outcome"] != "failed" or test.split("::")[0] not in files
    ]
    results.write_text("".join(json.dumps(line) + "\n" for line in kept))
    run_all(results, files)
    lines = read_results(results).values()
    for line in lines:
        if line["outcome"] == "failed":
            print("failed:", line["test"])
    counts = Counter(line["outcome"] for line in lines)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped; {results} says why")
    return int(counts["passed"] < max(1000, 19 * counts["failed"]))


if __name__ == "__main__":
    sys.exit(main())
