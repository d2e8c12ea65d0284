"""Measures hone's code for Snapdragons with no phone.

`pads` counts six pads in Hexagon's packets, and times them on this machine beside memcpy.
`loops` gives the share of a Cortex-X1's peak that llvm-mca expects of the Arm64 inner loops.
`models` tunes int8 models on a farm of this machine and two emulators, and compares their integers.
"""

import argparse

from bench.errors import exit_with
from bench.flags import add_common_flags
from bench.inner_loops import model_loops
from bench.mixed_farm import tune_everywhere
from bench.pads import count_pads
from bench.workbench import Bench


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/snapdragon-benchmark", description=__doc__)
    actions = {"pads": count_pads, "loops": model_loops, "models": tune_everywhere}
    parser.add_argument("what", choices=list(actions))
    parser.add_argument("files", nargs="*", metavar="MODEL", help="for `models` (default: int8 ResNet-50)")
    parser.add_argument("--time", default="20s", help="tune each for so long (default: 20s)")
    add_common_flags(parser)
    args = parser.parse_intermixed_args()
    actions[args.what](Bench(args, "snapdragon"))
    return 0


if __name__ == "__main__":
    exit_with(main)
