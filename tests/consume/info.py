#!/usr/bin/env python3
"""gpuc-info, with and without a device."""

import json
import os
import re
import subprocess
import sys


def run(*args, status=0, **env):
    done = subprocess.run([sys.argv[1], *args], env=os.environ | env, capture_output=True, text=True, check=False)
    assert done.returncode == status, done
    return done


report = json.loads(run("--json").stdout)
text = run().stdout
assert report["devices"] and f"CUDA {report['cuda']}" in text
for number, device in enumerate(report["devices"]):
    assert device["device"] == number and device["total_memory"] > 0 and "vmm" in device["features"]
    assert re.fullmatch(r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", device["uuid"])
    assert device["name"] in text and device["uuid"] in text

assert "usage" in run("--help").stdout
assert "--jsno" in run("--jsno", status=2).stderr
assert "Check CUDA_VISIBLE_DEVICES" in run(status=1, CUDA_VISIBLE_DEVICES="").stderr
failure = json.loads(run("--json", status=1, CUDA_VISIBLE_DEVICES="").stdout)
assert failure["devices"] == [] and failure["error"]["status"] == "GPUC_ERROR_NO_DEVICE"
