"""Small decoders in the forms that exporters write, and ONNX Runtime stepping through them."""

import numpy as np
import onnxruntime as ort

from driver import random, save_model

VOCABULARY = 96
HEADS, KEY_HEADS, SIZE = 4, 2, 16
WIDTH = HEADS * SIZE
POSITIONS = 80


def codes(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(0, 256, shape, dtype=np.uint8)


def ports(layers, heads=KEY_HEADS, kind="", length="past", size=SIZE):
    """The caches as inputs and as outputs."""
    names = [f"{layer}.{kind}{part}" for layer in range(layers) for part in ("key", "value")]
    return (
        ", ".join(f'float[batch, {heads}, {length}, {size}] "past_key_values.{name}"' for name in names),
        ", ".join(f'float[] "present.{name}"' for name in names),
    )


def angles():
    turns = np.outer(np.arange(POSITIONS), 0.5 ** np.arange(SIZE // 2))
    return {"cosines": np.cos(turns).astype(np.float32), "sines": np.sin(turns).astype(np.float32)}


def save_genai_decoder(bits=None, level=0, window=-1, vocabulary=VOCABULARY):
    """As ONNX Runtime GenAI's builder writes one, with tied embeddings."""
    weights = angles() | {"one": np.array([1]), "second": np.array(1), "gain": random(WIDTH) + 2}

    def linear(result, data, name, depth, columns):
        if bits is None:
            weights[name] = random(depth, columns, seed=len(weights)) / 8
            return f"{result} = MatMul({data}, {name})"
        weights[name] = codes(columns, depth // 32, 4 * bits, seed=len(weights))
        weights[f"{name}_scales"] = random(columns, depth // 32, seed=len(weights)) / 2 ** (bits + 2)
        return f"""{result} = com.microsoft.MatMulNBits<K = {depth}, N = {columns}, bits = {bits},
            block_size = 32, accuracy_level = {level}>({data}, {name}, {name}_scales)"""

    head = linear("logits", "n2", "table", WIDTH, vocabulary)
    weights["flat"] = np.array([vocabulary, -1])
    lines = [
        "rows = Transpose(table)  x0 = Gather(rows, input_ids)"
        if bits is None
        else f"""rows = Reshape(table, flat)
            x0 = com.microsoft.GatherBlockQuantized<bits = {bits}, block_size = 32>(
                rows, input_ids, table_scales)""",
        """count = ReduceSum<keepdims = 0>(attention_mask, one)  last = Sub(count, one)
        ends = Cast<to = 6>(last)
        shape = Shape(attention_mask)  length = Gather(shape, second)  total = Cast<to = 6>(length)
        n0 = SimplifiedLayerNormalization(x0, gain)""",
    ]
    for k in range(2):
        lines += [
            linear(f"qkv{k}", f"n{k}", f"w{k}", WIDTH, (HEADS + 2 * KEY_HEADS) * SIZE),
            f"""a{k}, "present.{k}.key", "present.{k}.value" = com.microsoft.GroupQueryAttention<
                num_heads = {HEADS}, kv_num_heads = {KEY_HEADS}, do_rotary = 1, local_window_size = {window}>(
                qkv{k}, "", "", "past_key_values.{k}.key", "past_key_values.{k}.value",
                ends, total, cosines, sines)""",
            linear(f"o{k}", f"a{k}", f"u{k}", WIDTH, WIDTH),
            f'n{k + 1}, "", "", x{k + 1} = com.microsoft.SkipSimplifiedLayerNormalization(x{k}, o{k}, gain)',
        ]
    past, present = ports(2, size="kv_cache_dim")
    return save_model(
        f"""(int64[batch, fresh] input_ids, int64[batch, total_length] attention_mask, {past})
            => (float[] logits, {present}) {{ {" ".join(lines)} {head} }}""",
        weights,
    )


SHAPES = {
    "zero": np.array(0),
    "one": np.array(1),
    "two": np.array(2),
    "axis1": np.array([1]),
    "axis2": np.array([2]),
    "axes12": np.array([1, 2]),
    "in_heads": np.array([0, 0, -1, SIZE]),
    "joined": np.array([0, 0, -1]),
    "repeats": np.array([1, 1, HEADS // KEY_HEADS, 1, 1]),
    "all_heads": np.array([0, HEADS, -1, SIZE]),
    "nothing": np.float32(0),
    "hidden": np.float32(-np.inf),
    "root": np.float32(SIZE**-0.25),
}


def heads_of(name, data, matrix):
    return f"""{name}_flat = MatMul({data}, {matrix})  {name}_split = Reshape({name}_flat, in_heads)
        {name} = Transpose<perm = [0, 2, 1, 3]>({name}_split)"""


def attention(name, queries, keys, values, mask=None):
    """As PyTorch writes scaled_dot_product_attention out."""
    masked = f"Add({name}_products, {mask})" if mask else f"Identity({name}_products)"
    return f"""{name}_t = Transpose<perm = [0, 1, 3, 2]>({keys})  {name}_k = Mul({name}_t, root)
        {name}_q = Mul({queries}, root)  {name}_products = MatMul({name}_q, {name}_k)
        {name}_scores = {masked}  {name}_soft = Softmax({name}_scores)  {name}_nan = IsNaN({name}_soft)
        {name}_weights = Where({name}_nan, nothing, {name}_soft)
        {name}_heads = MatMul({name}_weights, {values})
        {name}_rows = Transpose<perm = [0, 2, 1, 3]>({name}_heads)  {name} = Reshape({name}_rows, joined)"""


def causal(name, keys):
    """Which of the keys each of the run's positions may see."""
    return f"""{name}_shape = Shape({keys})  {name}_total = Gather({name}_shape, two)
        {name}_ids = Shape(input_ids)  {name}_fresh = Gather({name}_ids, one)
        {name}_past = Sub({name}_total, {name}_fresh)  {name}_keys = Range(zero, {name}_total, one)
        {name}_own = Range({name}_past, {name}_total, one)  {name}_column = Unsqueeze({name}_own, axis1)
        {name} = LessOrEqual({name}_keys, {name}_column)"""


def save_optimum_decoder(present_keys='Concat<axis = 2>("past_key_values.0.key", k)'):
    """As Optimum writes one, with grouped heads and a mask for padding."""
    past, present = ports(1)
    repeated = " ".join(
        f"""{part}5 = Unsqueeze("present.0.{part}", axis2)  {part}_wide = Expand({part}5, repeats)
            {part}s = Reshape({part}_wide, all_heads)"""
        for part in ("key", "value")
    )
    return save_model(
        f"""(int64[batch, fresh] input_ids, {past}, int64[batch, total] attention_mask,
            int64[batch, fresh] position_ids) => (float[] logits, {present}) {{
            words = Gather(table, input_ids)  places = Gather(positions, position_ids)  x = Add(words, places)
            {heads_of("q", "x", "wq")} {heads_of("k", "x", "wk")} {heads_of("v", "x", "wv")}
            "present.0.key" = {present_keys}
            "present.0.value" = Concat<axis = 2>("past_key_values.0.value", v)
            {repeated} {causal("earlier", "keys")}
            kept = Cast<to = 9>(attention_mask)  kept4 = Unsqueeze(kept, axes12)  seen = And(earlier, kept4)
            mask = Where(seen, nothing, hidden)  {attention("a", "q", "keys", "values", "mask")}
            y = Add(x, a)  n = LayerNormalization(y, gain)
            tied = Transpose(table)  logits = MatMul(n, tied) }}""",
        SHAPES
        | {
            "table": random(VOCABULARY, WIDTH),
            "positions": random(POSITIONS, WIDTH),
            "wq": random(WIDTH, WIDTH) / 2,
            "wk": random(WIDTH, KEY_HEADS * SIZE) / 2,
            "wv": random(WIDTH, KEY_HEADS * SIZE, seed=1),
            "gain": random(WIDTH),
        },
    )


def save_merged_decoder():
    """The decoder of an encoder-decoder: one branch for the first run, and one for those after it."""

    def branch(b, keys, values, cross):
        return f"""{b} () => (
            float[] {b}logits, float[] {b}keys, float[] {b}values, float[] {b}ck, float[] {b}cv) {{
            {b}x = Gather(table, input_ids)  {heads_of(f"{b}q", f"{b}x", "wq")}
            {heads_of(f"{b}k", f"{b}x", "wk")} {heads_of(f"{b}v", f"{b}x", "wv")}
            {b}keys = {keys}  {b}values = {values}  {cross[0]}
            {causal(f"{b}seen", f"{b}keys")}  {b}mask = Where({b}seen, nothing, hidden)
            {attention(f"{b}a", f"{b}q", f"{b}keys", f"{b}values", f"{b}mask")}
            {heads_of(f"{b}cq", f"{b}a", "wq")}
            {attention(f"{b}c", f"{b}cq", *cross[1:])}  {b}y = Add({b}a, {b}c)
            {b}logits = MatMul({b}y, head) }}"""

    def stored(name):
        return f'"past_key_values.0.{name}"'

    later = branch(
        "later",
        f"Concat<axis = 2>({stored('decoder.key')}, laterk)",
        f"Concat<axis = 2>({stored('decoder.value')}, laterv)",
        (
            "laterck = Identity(empty)  latercv = Identity(empty)",
            stored("encoder.key"),
            stored("encoder.value"),
        ),
    )
    encoded = (
        heads_of("firstck", "encoder_hidden_states", "wk")
        + " "
        + heads_of("firstcv", "encoder_hidden_states", "wv")
    )
    first = branch(
        "first",
        "Identity(firstk)",
        "Identity(firstv)",
        (encoded, "firstck", "firstcv"),
    )
    own, cross = ports(1, HEADS, "decoder."), ports(1, HEADS, "encoder.", "frames_out")
    outputs = f"float[] logits, {own[1]}, {cross[1]}"
    return save_model(
        f"""(int64[batch, fresh] input_ids, float[batch, frames, {WIDTH}] encoder_hidden_states,
            {own[0]}, {cross[0]}, bool[1] use_cache_branch) => ({outputs}) {{
            {outputs.replace("float[] ", "")} = If<
                then_branch = {later}, else_branch = {first}>(use_cache_branch) }}""",
        SHAPES
        | {name: random(WIDTH, WIDTH, seed=seed) / 4 for seed, name in enumerate(("wq", "wk", "wv"))}
        | {
            "table": random(VOCABULARY, WIDTH),
            "head": random(WIDTH, VOCABULARY),
            "empty": np.zeros((0, HEADS, 1, SIZE), np.float32),
        },
    )


def feed_for(names, held, fresh, batch=1, frames=9):
    """Those of the usual inputs that are named, for so many positions after those that are held."""
    usual = {
        "input_ids": np.random.default_rng([held, fresh]).integers(0, VOCABULARY, (batch, fresh)),
        "attention_mask": np.ones((batch, held + fresh), np.int64),
        "position_ids": np.tile(np.arange(held, held + fresh), (batch, 1)),
        "encoder_hidden_states": random(batch, frames, WIDTH),
    }
    return {name: usual[name] for name in names}


class Oracle:
    """ONNX Runtime, with the caches carried from run to run."""

    def __init__(self, model="model.onnx", batch=1):
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = ort.InferenceSession(model, options)
        inputs = {port.name: port.shape for port in self.session.get_inputs()}
        self.is_merged = "use_cache_branch" in inputs
        self.caches = {
            name: np.zeros((batch, shape[1], 0, SIZE), np.float32)
            for name, shape in inputs.items()
            if "past" in name
        }
        self.positions = 0

    def run(self, feed):
        flag = {"use_cache_branch": np.array([self.positions > 0])} if self.is_merged else {}
        names = [name.replace("past_key_values", "present") for name in self.caches]
        logits, *present = self.session.run(["logits", *names], feed | flag | self.caches)
        self.caches |= {name: value for name, value in zip(self.caches, present, strict=True) if value.size}
        self.positions += feed["input_ids"].shape[1]
        return logits

    def rewind(self, positions):
        self.caches |= {
            name: it[:, :, :positions] for name, it in self.caches.items() if "encoder" not in name
        }
        self.positions = positions
