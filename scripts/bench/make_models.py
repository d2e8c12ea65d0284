"""Makes the benchmark models as OUT/NAME.onnx. One that is already there is kept."""

import argparse
import tempfile
from pathlib import Path

from bench import catalog
from bench.errors import exit_with, progress
from bench.reference import compute_reference


def ensure_model(model: catalog.Model, folder: Path) -> Path:
    path = model.path(folder)
    if path.exists():
        return path
    progress(f"Making {path}")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".making-", dir=folder) as scratch:
        model.source.write(model.path(Path(scratch)))
        # The graph moves last, so a model that exists has its weights too.
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == path.name):
            file.replace(folder / file.name)
    return path


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/models",
        description=__doc__,
        epilog=catalog.listing(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "names", nargs="*", default=["all"], metavar="NAME", help="model or group (default: all)"
    )
    parser.add_argument("--out", type=Path, default=catalog.DEFAULT_FOLDER, help="folder (default: models/)")
    parser.add_argument(
        "--reference",
        action="store_true",
        help="also write NAME.ref/input_INPUT.npy and output_I.npy, from ONNX Runtime with optimisation off",
    )
    args = parser.parse_intermixed_args()

    for model in catalog.select(args.names):
        path = ensure_model(model, args.out)
        if args.reference:
            compute_reference(path, model.dims).save(path.with_suffix(".ref"))
        print(path, *(f"--dim {name}={value}" for name, value in model.dims.items()), flush=True)
    return 0


if __name__ == "__main__":
    exit_with(main)
