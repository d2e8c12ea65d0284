"""Checks language models against ONNX Runtime, and times them beside ONNX Runtime GenAI and llama.cpp.

Every process that weighs an engine imports this module again, so nothing that it imports may load a peer.
"""

import argparse

from bench.decoder_accuracy import CASES, accuracy
from bench.decoder_models import CONTESTS, FILES
from bench.decoder_speed import DEFAULT_CONTEXT, GENERATED, PROMPT, speed
from bench.errors import UsageError, exit_with
from bench.flags import add_common_flags, add_models_flag, add_place_flags


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError("it must be a number, and at least 1")
    return int(text)


def make_models(args: argparse.Namespace) -> int:
    if unknown := [name for name in args.names if name not in FILES]:
        raise UsageError(f"no model is named {unknown[0]}; there are {' '.join(FILES)}")
    for name in args.names:
        print(FILES[name].ensure(args.models), flush=True)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/decoder-benchmark", description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    summary = f"tokens a second for a prompt of {PROMPT} and for {GENERATED} more, and peak memory"
    command = commands.add_parser("speed", help=summary, description=summary)
    command.set_defaults(run=speed)
    add = command.add_argument
    add("--model", choices=list(CONTESTS), default="smollm2", help="default: smollm2")
    add("--weights", nargs="+", choices=list(CONTESTS["smollm2"]), help="default: all that the model has")
    add("--threads", nargs="+", type=_positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--time", default="5m", help="to tune for, unless that is done; 0 builds from the log (default: 5m)")
    add("--depth", type=_positive, default=PROMPT, metavar="N", help="time only generation, from so far on")
    add("--context", type=_positive, default=DEFAULT_CONTEXT, metavar="N", help="default: %(default)s")
    add("--cache-precision", choices=["fp16"], help="hone's flag (llama.cpp's cache is always float16)")
    add_common_flags(command, rounds=7)

    summary = "compare with ONNX Runtime, and exit with 1 if a case fails"
    command = commands.add_parser("accuracy", help=summary, description=summary)
    command.set_defaults(run=accuracy)
    command.add_argument("names", nargs="*", metavar="CASE", help=f"{', '.join(CASES)} (default: all)")
    add_place_flags(command)

    summary = "only make these models' files; the other commands make what they need"
    command = commands.add_parser("models", help=summary, description=summary)
    command.set_defaults(run=make_models)
    command.add_argument("names", nargs="+", metavar="NAME", help=", ".join(FILES))
    add_models_flag(command)

    args = parser.parse_args()
    return int(args.run(args))


if __name__ == "__main__":
    exit_with(main)
