"""The benchmark suite: python benchmarks/run.py [--threads N] [section ...]"""

import argparse
import importlib
import os
import warnings

SECTIONS = [
    "factors",
    "ordinal",
    "imputation",
    "untuned",
    "shapes",
    "mixed",
    "frames",
    "inference",
    "selection",
    "reduction",
    "reducer",
    "tracking",
    "calls",
    "scale",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
    parser.add_argument("--threads", default="1", help="BLAS and OpenMP threads, for both sides")
    arguments = parser.parse_args()
    # BLAS reads these as it loads, so NumPy is imported only afterwards. R inherits them.
    os.environ.update(OPENBLAS_NUM_THREADS=arguments.threads, OMP_NUM_THREADS=arguments.threads)
    for pin in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(pin, None)
    sections = [importlib.import_module(name) for name in arguments.sections]
    warnings.simplefilter("ignore", UserWarning)
    for section in sections:
        section.main()
    print(
        "\nPeers not found:",
        ", ".join(sorted(importlib.import_module("timing").absent_peers)) or "none",
    )


if __name__ == "__main__":
    main()
