"""Export models with sample inputs: python -m tests.models FOLDER [--full] [--exporter NAME] [CASE ...]"""

import argparse
from pathlib import Path

import numpy as np

from . import CASES, EXPORTERS, FULL_CASES, export

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("cases", nargs="*", help="default: all")
parser.add_argument("--full", action="store_true", help="the published sizes")
parser.add_argument("--exporter", choices=EXPORTERS, help="default: all that can export the case")
args = parser.parse_intermixed_args()

args.folder.mkdir(parents=True, exist_ok=True)
catalog = FULL_CASES if args.full else CASES
for case in (catalog[name] for name in args.cases or catalog):
    for exporter in case.exporters:
        if args.exporter in (None, exporter):
            path = export(case, exporter, args.folder)
            for number, size in enumerate(case.sizes):
                np.savez(path.with_suffix(f".{number}.npz"), **case.inputs(*size, seed=number + 1))
            print(path)
