"""The docs, held against the programs: their commands run, their links resolve and their flags exist."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError

from bench.checkout import BIN, ROOT
from driver import IS_SANITIZED, output_of

DOCS = ROOT / "docs"
GUIDES = sorted((DOCS / "guides").glob("*.md"))
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *(ROOT / "deploy").rglob("*.md")]
BLOCK = re.compile(r"^(.*)\n+```(\w+)\n((?:.*\n)*?)```$", re.MULTILINE)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def is_on_hub(repository):
    try:
        hf_hub_download(repository, "config.json")
    except HfHubHTTPError:
        return False
    return True


def script_of(page):
    """Writes the files that the page says to save, and gives its other blocks as one shell script."""
    steps = []
    for before, language, code in BLOCK.findall(page.read_text()):
        if before.startswith("<!-- CI leaves this out") or language == "text":
            continue
        if saved := re.search(r"Save this as `(.+)`:$", before):
            Path(saved[1]).write_text(code)
        elif language == "sh":
            # The wheel has a test of its own.
            steps.append([language, re.sub(r"^pip install hone_compiler.*\n", "", code, flags=re.MULTILINE)])
        elif language == "python" and steps and steps[-1][0] == "python":
            steps[-1][1] += code
        else:
            assert language == "python"
            steps.append([language, code])
    script = "".join(code if kind == "sh" else f"python - <<'END'\n{code}END\n" for kind, code in steps)
    script = re.sub(r'(--time |time=")\d+[ms]', r"\g<1>5s", script)
    for port in ("7070", "8080"):
        script = script.replace(f"127.0.0.1:{port}", f"127.0.0.1:{free_port()}")
    return script


@pytest.mark.skipif(IS_SANITIZED, reason="the pages' models are too large for a sanitizer")
@pytest.mark.parametrize(
    "page", [ROOT / "README.md", DOCS / "architecture.md", *GUIDES], ids=lambda p: p.stem
)
def test_a_page_runs_from_top_to_bottom(page, users_paths):
    if page.stem == "language-model" and not is_on_hub("HuggingFaceTB/SmolLM2-135M-Instruct"):
        pytest.skip("the model hub does not serve SmolLM2 here")
    script = script_of(page)
    assert "hone" in script
    # With no index, `pip install` passes only if the pinned packages are what the page asks for.
    environment = os.environ | users_paths | {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1"}
    shell = subprocess.Popen(["bash", "-exo", "pipefail", "-c", script], env=environment, process_group=0)
    try:
        assert shell.wait(timeout=900) == 0
    finally:
        if shell.returncode != 0:  # It may have left a farm running.
            subprocess.run(["kill", f"-{signal.SIGKILL}", "--", f"-{shell.pid}"], check=False)


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_resolves_and_every_page_is_linked():
    broken, linked = [], set()
    for page in PAGES:
        for link in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
            file, _, anchor = link.partition("#")
            target = (page.parent / file).resolve() if file else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
            if page == ROOT / "README.md":
                linked.add(target)
    assert broken == []
    assert set(DOCS.rglob("*.md")) - linked == set()


def commands_under(*words):
    """Each command's words, with its flags."""

    def completions(start):
        return output_of(BIN / words[0], "--complete", *words[1:], start).split()

    children = completions("")
    found = {} if children else {" ".join(words): set(completions("--")) - {"--help", "--version"}}
    for child in children:
        found |= commands_under(*words, child)
    return found


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def test_the_commands_page_agrees_with_the_help():
    commands = commands_under("hone")
    page = (DOCS / "commands.md").read_text()
    listed = set()
    for cell in re.findall(r"^\| (`hone .*?) \|", page, re.MULTILINE):
        first, *others = (re.match(r"[a-z]+( [a-z]+)*", it)[0] for it in re.findall(r"`(.*?)`", cell))
        named = [first, *(f"{first.rpartition(' ')[0]} {other}" for other in others)]
        assert flags_in(cell) <= set().union(*(commands[name] for name in named)), cell
        listed.update(named)
    assert listed == set(commands)

    flags = set().union(*commands.values())
    assert flags_in(page) - {"--help"} <= flags
    flags |= commands_under("hone-agent")["hone-agent"]
    assert flags - flags_in("".join(each.read_text() for each in PAGES)) == set()
