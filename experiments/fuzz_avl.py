"""Mangled AVL files, in search of a traceback, a hang or an aircraft that is not finite.

    python experiments/fuzz_avl.py FILE.avl ... [--cases 1000] [--seed 0]

Each case changes one file in a copy of the sample's folder. The exit status is 1 if anything is
found.
"""

import argparse
import collections
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import jax
import numpy as np

import jaxsim as js
from jaxsim.files.avl.aircraft import import_avl
from jaxsim.files.imported import write_imported

NUMBERS = ["0", "-1", "1", "1e-9", "1e-300", "1e9", "-1e8", "1e999", "nan", "0,5", "", "90", "0.5"]
WORDS = ["SECTION", "SURFACE", "BODY", "AIRFOIL", "NACA", "CONTROL", "YDUPLICATE\n1", "é\x1b", "*"]


def mutated(text, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        lines = text.split("\n")
        at = rng.randrange(len(lines))
        numbers = list(re.finditer(r"-?\d[\d.]*", text))
        kind = rng.random()
        if kind < 0.6 and numbers:
            start, end = rng.choice(numbers).span()
            new = rng.choice([*NUMBERS, *(f"{rng.gauss(0, 20):.2f}" for _ in range(6))])
            text = text[:start] + new + text[end:]
            continue
        if kind < 0.7:
            del lines[at : at + rng.choice([1, 2, 6])]
        elif kind < 0.85:
            start = rng.randrange(len(lines))
            lines[at:at] = lines[start : start + rng.choice([1, 2, 12, 30])]
        elif kind < 0.95:
            lines.insert(at, rng.choice(WORDS))
        else:
            lines = [text[: rng.randrange(len(text) + 1)]]
        text = "\n".join(lines)
    return text


def outcome(path):
    try:
        write_imported(path.with_suffix(".yaml"), import_avl(path, None))
    except js.InputError:
        return "refused"
    aircraft = js.load_aircraft(path.with_suffix(".yaml"))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(aircraft))
    return "imported"


def fuzz(sample, cases, rng):
    counts = collections.Counter()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / sample.parent.name
        shutil.copytree(sample.parent, folder, copy_function=shutil.copyfile)
        inputs = import_avl(folder / sample.name, None).inputs
        for _ in range(cases):
            victim = inputs[0] if rng.random() < 0.7 else rng.choice(inputs)
            original = victim.read_text("utf-8")
            victim.write_text(mutated(original, rng), "utf-8")
            start = time.process_time()
            try:
                counts[outcome(inputs[0])] += 1
            except Exception:
                counts["FAULT"] += 1
                traceback.print_exc(limit=-2)
            slowest = max(slowest, time.process_time() - start)
            victim.write_text(original, "utf-8")
    print(f"{sample.name}: {dict(counts)}, the slowest in {slowest:.2f} s", flush=True)
    return counts["FAULT"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", nargs="+", type=Path)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    generator = random.Random(options.seed)
    sys.exit(sum(fuzz(path.resolve(), options.cases, generator) for path in options.samples) > 0)
