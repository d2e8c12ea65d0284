"""Times hone's library beside GenAI and llama.cpp, and weighs each.

Every engine is fed the same seeded tokens, and gives one position's logits for each run. None samples.
"""

import argparse
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bench.decoder_bandwidth import BYTES, MemoryReader
from bench.decoder_engines import Decoder, GenAi, HoneDecoder
from bench.decoder_llama import LIBRARIES, LlamaCpp
from bench.decoder_models import CONTESTS, Contest
from bench.errors import BenchError, UsageError, progress
from bench.footprint import megabytes
from bench.packages import install
from bench.processes import in_new_process
from bench.tensors import Tensor
from bench.timing import speedup, time_in_turns
from bench.tuning import LIBRARY_NAME, call_hone, tune_once

PROMPT = 128
GENERATED = 64
# Room for --depth 2000, so that one tuning serves with and without it. llama.cpp rounds up to 256.
DEFAULT_CONTEXT = 2304
# Of an engine's logits with GenAI's. Two quantisers differ by less, and a broken engine by far more.
LEAST_CORRELATION = 0.7

HONE, GENAI, MEMORY = "hone", "GenAI", "memory"
Loaders = Mapping[str, Callable[[], Decoder]]
Seconds = dict[str, list[float]]  # By engine, and then by round.


@dataclass(frozen=True)
class Workload:
    depth: int  # The positions that generation starts from.

    def tokens(self) -> list[int]:
        return [int(it) for it in np.random.default_rng(0).integers(1000, 30000, self.depth + GENERATED)]

    def prompt(self, engine: Decoder, tokens: Sequence[int]) -> None:
        """In pieces, so that no engine's peak is that of one long prompt's attention scores."""
        engine.rewind(0)
        for start in range(0, self.depth, PROMPT):
            engine.feed(tokens[start : min(start + PROMPT, self.depth)])

    def generate(self, engine: Decoder, tokens: Sequence[int]) -> None:
        engine.rewind(self.depth)
        for token in tokens[self.depth :]:
            engine.feed((token,))


@dataclass(frozen=True)
class Race:
    prompt: Seconds  # Empty at another depth than the prompt's.
    generation: Seconds  # With MEMORY, for one reading of BYTES.


def _peak_megabytes(load: Callable[[], Decoder], workload: Workload) -> float:
    """Above the interpreter with NumPy. An engine's code counts, and so do the weights that it maps."""
    tokens = workload.tokens()
    before = megabytes("VmRSS")
    engine = load()
    workload.prompt(engine, tokens)
    workload.generate(engine, tokens)
    return megabytes("VmHWM") - before


def check_agreement(logits: Mapping[str, Tensor]) -> None:
    """Keeps an engine that computes something else out of the table. `accuracy` is the close check."""
    for name, own in logits.items():
        correlation = np.corrcoef(own[-1], logits[GENAI][-1])[0, 1]
        if not correlation >= LEAST_CORRELATION:
            raise BenchError(f"the logits of {name} have a correlation of {correlation:.2f} with GenAI's")


def _race(loaders: Loaders, workload: Workload, threads: int, rounds: int) -> Race:
    tokens = workload.tokens()
    engines = {name: load() for name, load in loaders.items()}
    prompts = {name: partial(workload.prompt, engine, tokens) for name, engine in engines.items()}
    for run in prompts.values():
        run()
    prompt = time_in_turns(prompts, rounds) if workload.depth == PROMPT else {}
    steps = {name: partial(workload.generate, engine, tokens) for name, engine in engines.items()}
    generation = time_in_turns({**steps, MEMORY: MemoryReader(threads).run}, rounds)
    check_agreement({name: engine.logits() for name, engine in engines.items()})
    return Race(prompt, generation)


def _library(contest: Contest, threads: int, args: argparse.Namespace) -> tuple[Path, float]:
    """With all the seconds of tuning that its log has had."""
    model = contest.onnx.ensure(args.models) / "model.onnx"
    folder = (args.work / "decoders" / f"{contest.onnx.name}-{args.context}-threads-{threads}").absolute()
    library = folder / "library"
    flags: list[str | Path] = [model, "--context", str(args.context), "--last-position"]
    flags += ["--threads", str(threads), "--name", LIBRARY_NAME, "-o", library]
    flags += ["--cache-precision", args.cache_precision] if args.cache_precision else []
    budget = None if args.time == "0" else args.time
    if budget or (folder / "hone.db").exists():
        return library, tune_once(args.hone, model, flags, folder, threads, budget).seconds
    folder.mkdir(parents=True, exist_ok=True)
    call_hone([args.hone, "build", *flags], folder)
    return library, 0


def _peers(contest: Contest, threads: int, args: argparse.Namespace, mapped: bool) -> Loaders:
    install("genai")
    files = (LIBRARIES.ensure(args.models), contest.gguf.ensure(args.models))
    llama = partial(LlamaCpp, *files, args.context, threads, mapped=mapped)
    return {
        GENAI: partial(GenAi, contest.genai.ensure(args.models), args.context, threads),
        "llama.cpp": partial(llama, flash_attention=False),
        "llama.cpp, flash attention": partial(llama, flash_attention=True),
    }


def _rates(seconds: Seconds, tokens: int, engines: Sequence[str]) -> list[list[str]]:
    """For each engine, its tokens a second and hone's lead. A last row has the lead over the fastest peer."""
    if not seconds:
        return [["", ""]] * (len(engines) + 1)
    medians = {name: statistics.median(seconds[name]) for name in engines}
    fastest = min((name for name in engines if name != HONE), key=medians.__getitem__)

    def cells(name: str) -> list[str]:
        lead = "" if name == HONE else f"{speedup(seconds[HONE], seconds[name]).median:.2f}x"
        return [f"{tokens / medians[name]:.1f}", lead]

    return [cells(name) for name in (*engines, fastest)]


def describe(race: Race, peaks: Mapping[str, float], library_bytes: int) -> list[str]:
    """As Markdown."""
    engines = list(peaks)
    columns = zip(
        [*engines, "**The best peer at each**"],
        _rates(race.prompt, PROMPT, engines),
        _rates(race.generation, GENERATED, engines),
        [*peaks.values(), min(peak for name, peak in peaks.items() if name != HONE)],
        strict=True,
    )
    lines = [
        "| Engine | Prompt, tokens/s | hone's lead | Generation, tokens/s | hone's lead | Peak, MB |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for name, prompt, generation, peak in columns:
        lines.append("| " + " | ".join([name, *prompt, *generation, f"{peak:.0f}"]) + " |")

    ours, memory = race.generation[HONE], race.generation[MEMORY]
    read = library_bytes * GENERATED
    share = speedup(ours, memory).median * read / BYTES
    return [
        *lines,
        "",
        f"Memory reads at {BYTES / statistics.median(memory) / 1e9:.1f} GB/s. hone's library, of"
        f" {library_bytes / 1e6:.0f} MB, once a token is {read / statistics.median(ours) / 1e9:.1f} GB/s:"
        f" {share:.0%} of that.",
    ]


def speed(args: argparse.Namespace) -> int:
    contests = CONTESTS[args.model]
    if unknown := [weights for weights in args.weights or () if weights not in contests]:
        raise UsageError(f"{args.model} has no {unknown[0]} weights, only {' '.join(contests)}")
    # GenAI ends a sequence that fills its context.
    if args.depth + GENERATED >= args.context:
        raise UsageError(f"--depth {args.depth} needs a --context of more than {args.depth + GENERATED}")
    workload = Workload(args.depth)

    for weights in args.weights or contests:
        for threads in args.threads:
            # llama.cpp is timed with its file mapped, as it is by default. It is weighed with the file read,
            # since weights that it maps and then repacks are resident twice.
            timed = _peers(contests[weights], threads, args, mapped=True)
            weighed = _peers(contests[weights], threads, args, mapped=False)
            library, tuned_seconds = _library(contests[weights], threads, args)
            ours = {HONE: partial(HoneDecoder, library, threads)}
            progress("Weighing each engine")
            peaks = {
                name: in_new_process(name, _peak_megabytes, load, workload)
                for name, load in {**ours, **weighed}.items()
            }
            progress(f"Timing {args.rounds} rounds")
            race = in_new_process("the engines", _race, {**ours, **timed}, workload, threads, args.rounds)
            title = (
                f"{args.model}, {weights}, {threads} thread{'s' * (threads > 1)}, tuned for"
                f" {tuned_seconds:.0f} s, generating from {args.depth} of {args.context} positions:"
            )
            size = (library / f"lib{LIBRARY_NAME}.so").stat().st_size
            print(title, "", *describe(race, peaks, size), "", sep="\n", flush=True)
    return 0
