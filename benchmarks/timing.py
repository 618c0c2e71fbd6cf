"""Timing two calls side by side, finding peers, and printing results."""

import importlib
import subprocess
import tempfile
import time
import tracemalloc
from functools import cache
from pathlib import Path
from shutil import which

import numpy as np

absent_peers = set()


def race(*calls, seconds=1.0):
    """Median times and last results of calls that take turns, for about `seconds` in all."""
    times, results = [[] for _ in calls], [None] * len(calls)
    deadline = time.perf_counter() + seconds
    while not times[0] or time.perf_counter() < deadline:
        for index, call in enumerate(calls):
            # A quick call is repeated, so that it is not timed only with caches left cold.
            turn_ends = time.perf_counter() + seconds / 20
            while True:
                start = time.perf_counter()
                results[index] = call()
                times[index].append(time.perf_counter() - start)
                if time.perf_counter() > turn_ends:
                    break
    return [float(np.median(each)) for each in times], results


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def duration(seconds):
    for unit, size in [("s", 1), ("ms", 1e-3)]:
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e6:.0f} µs"


def heading(title):
    print(f"\n{title:<58}{'ours':>10}{'peer':>10}{'ratio':>9}  quality: ours | peer", flush=True)


def report(label, ours, peer, quality=""):
    print(
        f"  {label:<56}{duration(ours):>10}{duration(peer):>10}{peer / ours:>8.1f}x  {quality}",
        flush=True,
    )
    return peer / ours


def python_peer(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        absent_peers.add(name)
        return None


@cache
def has_r(package):
    command = ["Rscript", "-e", f"library({package})"]
    found = bool(which("Rscript")) and not subprocess.run(command, capture_output=True).returncode
    if not found:
        absent_peers.add(f"R ({package})")
    return found


def time_in_r(package, X, call, quality, repeats=3):
    """The median time of `fit <- call` on a data frame x, and then the value of `quality`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "x.bin"
        X.astype(np.float64).tofile(path)
        script = f"""
            suppressMessages(library({package}))
            x <- matrix(readBin("{path}", "double", {X.size}), {len(X)}, byrow = TRUE)
            x[is.nan(x)] <- NA
            x <- as.data.frame(x)
            times <- c()
            for (i in 1:{repeats}) {{
                start <- Sys.time()
                fit <- {call}
                times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
            }}
            cat(sprintf("%.12g", c(median(times), {quality})))
        """
        output = subprocess.run(
            ["Rscript", "-e", script], capture_output=True, text=True, check=True
        )
    seconds, *values = map(float, output.stdout.replace("NA", "nan").split())
    return seconds, np.array(values)
