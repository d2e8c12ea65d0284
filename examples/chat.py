"""Chats with a language model, a line at a time, until the input ends.

    hone tune smollm2/model.onnx --context 2048 --last-position --name model -o out
    python3 chat.py out smollm2

It needs NumPy, and for the model's tokenizer and chat template, transformers and Jinja2 (but not PyTorch).
"""

import argparse
import importlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


class Chat:
    """A conversation, and a session whose cache holds as much of it as has been run."""

    def __init__(self, model: Any, tokenizer: Any, threads: int, longest_reply: int) -> None:
        self.session = model.Session(threads)
        self.manifest = model.manifest
        self.context: int = model.manifest["context"]["positions"]
        self.tokenizer = tokenizer
        self.longest_reply = longest_reply
        self.messages: list[dict[str, str]] = []
        self.cached: list[int] = []

    def run(self, tokens: list[int]) -> int:
        """Adds these to the cache, and gives the likeliest token after them."""
        held = len(self.cached)
        positions = np.arange(held, held + len(tokens))
        values: dict[str, Any] = {
            "input_ids": [tokens],
            "attention_mask": np.ones((1, held + len(tokens))),
            "position_ids": positions[None],
            "cache_position": positions,
        }
        inputs = (np.asarray(values[port["name"]], port["dtype"]) for port in self.manifest["inputs"])
        logits = self.session.run(*inputs)[0]
        self.cached += tokens
        return int(logits[0, -1].argmax())

    def tokens_of(self, messages: list[dict[str, str]]) -> list[int]:
        text = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def prompt_for(self, text: str) -> list[int]:
        """Adds the user's message, and forgets the oldest turns until there is room for a reply."""
        message = {"role": "user", "content": text}
        if len(self.tokens_of([message])) > self.context:
            raise ValueError(f"that does not fit the context of {self.context} tokens")
        self.messages.append(message)
        room = min(self.longest_reply, self.context // 2)
        while len(self.messages) > 1 and len(self.tokens_of(self.messages)) + room > self.context:
            del self.messages[:2]
        return self.tokens_of(self.messages)

    def reply(self, text: str) -> Iterator[str]:
        """In pieces, as they are generated."""
        prompt = self.prompt_for(text)
        # The cache is of use as far as it agrees with the prompt. The last token must run, for its logits.
        kept = 0
        while kept < min(len(self.cached), len(prompt) - 1) and self.cached[kept] == prompt[kept]:
            kept += 1
        self.session.rewind(kept)
        del self.cached[kept:]

        new, said = prompt[kept:], ""
        tokens: list[int] = []
        while len(tokens) < self.longest_reply and len(self.cached) + len(new) <= self.context:
            new = [self.run(new)]
            if new == [self.tokenizer.eos_token_id]:
                break
            tokens += new
            # A token may end within a character, which then waits for the next.
            whole = self.tokenizer.decode(tokens).rstrip("\N{REPLACEMENT CHARACTER}")
            yield whole[len(said) :]
            said = whole
        self.messages.append({"role": "assistant", "content": said})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("library", help="the folder that hone wrote")
    parser.add_argument("tokenizer", help="a folder with the model's tokenizer, or its name on Hugging Face")
    parser.add_argument("--name", default="model", help="the library's (default: model)")
    parser.add_argument("--threads", type=int, default=0, help="default: as tuned")
    parser.add_argument("--longest-reply", type=int, default=256, metavar="TOKENS", help="default: 256")
    args = parser.parse_args()

    sys.path.insert(0, args.library)
    try:
        model = importlib.import_module(args.name)
    except ModuleNotFoundError:
        parser.error(f"{args.library} has no library named {args.name}")
    if not model.manifest.get("context"):
        parser.error("the library was built without --context")

    from transformers import AutoTokenizer  # It takes seconds, which --help and a mistake need not wait for.

    tokenizer = AutoTokenizer.from_pretrained(args.tokenizer, clean_up_tokenization_spaces=False)
    if not tokenizer.chat_template:
        parser.error(f"{args.tokenizer} has no chat template")
    chat = Chat(model, tokenizer, args.threads, args.longest_reply)
    while True:
        try:
            for piece in chat.reply(input("> " if sys.stdin.isatty() else "")):
                print(piece, end="", flush=True)
            print()
        except ValueError as error:
            print(f"error: {error}", file=sys.stderr)
        except (EOFError, KeyboardInterrupt):
            return


if __name__ == "__main__":
    main()
