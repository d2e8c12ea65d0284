"""The zoo's table. A new model is one entry in MODELS."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bench import zoo_inputs as inputs
from bench.catalog import MINILM, Model
from bench.sources import (
    HubFile,
    OptimizedBert,
    Seeded,
    Source,
    TorchExport,
    TorchNetwork,
    Transformer,
    WheelFile,
)


@dataclass(frozen=True)
class Cut:
    """Where a model magnifies rounding errors so much that no two engines agree on what follows.

    A copy is compared instead. It also gives `probes`, and takes the oracle's values for `tensor`.
    """

    tensor: str
    shape: tuple[int, ...]  # The largest; the last axis varies.
    probes: tuple[str, ...]


@dataclass(frozen=True)
class ZooModel:
    name: str
    source: Source
    flags: str
    # The first run's inputs are timed, and all are compared.
    make_inputs: inputs.MakeInputs
    # The values of the inputs that the flags make constants, and for state each input's output and shape.
    constants: Mapping[str, int] = field(default_factory=dict)
    state: Mapping[str, tuple[str, tuple[int, ...]]] = field(default_factory=dict)
    # Whether the last bits of a sum can grow into a visible difference. ONNX Runtime's own optimiser then
    # shows how large one may be.
    is_sensitive: bool = False
    cut: Cut | None = None
    has_unordered_rows: bool = False  # Boxes whose scores all but tie may swap places.

    @property
    def file(self) -> Model:
        return Model(self.name, "zoo", self.source)


def _exported(network: TorchNetwork) -> Source:
    """By the exporter that made most of the files on model hubs."""
    return TorchExport(network, dynamo=False)


BERT_TEXT = inputs.text(
    "sentence-transformers/all-MiniLM-L6-v2", "input_ids", "attention_mask", "token_type_ids"
)
SENTENCES = "--dim batch_size=1 --dim sequence_length=1..512@128"
RAPID_OCR = "rapidocr==3.10.0"
VOCODER = "/decoder/decoder/generator/"
CENTRED = (0.5, 0.5)

MODELS = [
    ZooModel("minilm", MINILM, SENTENCES, BERT_TEXT),
    ZooModel(
        "minilm-quantized",
        HubFile(MINILM.repository, "onnx/model_quantized.onnx"),
        SENTENCES,
        BERT_TEXT,
        is_sensitive=True,
    ),
    ZooModel("minilm-optimized", OptimizedBert(MINILM, heads=12, width=384), SENTENCES, BERT_TEXT),
    ZooModel(
        "t5-encoder",
        _exported(Transformer("google-t5/t5-small", "input_ids", (1, 16), "encoder", ((1, "tokens"),))),
        "--dim tokens=1..512@128",
        inputs.text("google-t5/t5-small", "input_ids"),
    ),
    ZooModel(
        "silero-vad",
        WheelFile("silero-vad==6.3", "silero_vad/data/silero_vad.onnx"),
        "--shape input=1x576 --shape state=2x1x128 --constant sr=16000 --state state=stateN",
        inputs.speech_chunks,
        constants={"sr": 16000},
        state={"state": ("stateN", (2, 1, 128))},
    ),
    ZooModel(
        "piper",
        HubFile("rhasspy/piper-voices", inputs.PIPER_VOICE),
        "--dim batch_size=1 --dim phonemes=1..512@128 --max-extent 2048",
        inputs.piper_phonemes,
        is_sensitive=True,
    ),
    ZooModel(
        "kokoro",
        HubFile(inputs.KOKORO, "onnx/model.onnx"),
        "--dim sequence_length=2..512@64 --max-extent 2048",
        inputs.kokoro_phonemes,
        is_sensitive=True,
        # It takes the phase of every bin of a spectrum, even of those that are zero but for rounding.
        cut=Cut(
            VOCODER + "Concat_3_output_0",
            (1, 22, 120 * 2048 + 1),
            (VOCODER + "Transpose_output_0", VOCODER + "STFT_output_0"),
        ),
    ),
    ZooModel(
        "whisper-encoder",
        _exported(Transformer("openai/whisper-tiny", "input_features", (1, 80, 3000), "encoder")),
        "",
        inputs.speech_spectrum,
    ),
    ZooModel(
        "wav2vec2",
        _exported(
            Transformer(
                "facebook/wav2vec2-base-960h",
                "input_values",
                (1, 16000),
                "",
                ((1, "samples"),),
                "AutoModelForCTC",
                ("logits",),
            )
        ),
        "--dim samples=400..480000@80000",
        inputs.speech,
    ),
    ZooModel(
        "yolov8n-nms",
        _exported(Seeded("yolov8n_nms", (1, 3, 640, 640), ("boxes",))),
        "",
        inputs.image("input", "messi5.jpg", [(640, 640)], (0, 1)),
        has_unordered_rows=True,
    ),
    ZooModel(
        "ocr-detector",
        WheelFile(RAPID_OCR, "rapidocr/models/PP-OCRv6_det_small.onnx"),
        "--shape x=1,3,height,width --dim height=32..2048@736 --dim width=32..2048@736",
        inputs.image("x", "imageTextN.png", [(736, 736), (256, 544)], CENTRED),
    ),
    ZooModel(
        "ocr-recognizer",
        WheelFile(RAPID_OCR, "rapidocr/models/PP-OCRv6_rec_small.onnx"),
        "--shape x=1,3,48,width --dim width=16..2048@640",
        inputs.image("x", "imageTextN.png", [(48, 640), (48, 493)], CENTRED, (0, 0, 300, 24)),
    ),
    ZooModel(
        "detr",
        _exported(
            Transformer(
                "facebook/detr-resnet-50",
                "pixel_values",
                (1, 3, 480, 640),
                "",
                ((2, "height"), (3, "width")),
                "AutoModelForObjectDetection",
                ("logits", "pred_boxes"),
            )
        ),
        "--dim height=480 --dim width=640",
        inputs.image("pixel_values", "messi5.jpg", [(480, 640)]),
    ),
    ZooModel(
        "dinov2-small",
        _exported(Transformer("facebook/dinov2-small", "pixel_values", (1, 3, 224, 224))),
        "",
        inputs.image("pixel_values", "fruits.jpg", [(224, 224)]),
    ),
    ZooModel(
        "magika",
        WheelFile("magika==1.0.3", "magika/models/standard_v3_3/model.onnx"),
        "--shape bytes=1x2048",
        inputs.file_ends,
    ),
]
