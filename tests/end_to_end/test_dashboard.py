"""The dashboard and the report, as Chromium shows them."""

import base64
import html.parser
import os
import re
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from driver import hone, refusal, save_classifier, wait_for
from farms import Farm
from logs import HOSTILE, make_log


class Page(html.parser.HTMLParser):
    """What is in the browser's document once the page has loaded. The browser can resolve no name."""

    def __init__(self, url):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        flags = [
            "--headless",
            "--no-sandbox",
            "--no-proxy-server",
            "--disable-background-networking",
            f"--user-data-dir={Path.cwd()}/profile",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--dump-dom",
        ]
        self.feed(
            subprocess.run(
                ["chromium", *flags, url], capture_output=True, text=True, check=True, timeout=120
            ).stdout
        )

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]
        self.text += "|" * (tag in ("td", "div"))

    def handle_data(self, data):
        self.text += data


def status_of(url, context=None, **headers):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, headers=headers), context=context).status
    except urllib.error.HTTPError as error:
        return error.code


def test_a_report_stands_alone_and_keeps_names_as_text():
    make_log()
    hone("report", "-o", "rapport été.html")
    page = Page(Path("rapport été.html").absolute().as_uri())
    assert not page.tags & {"script", "img"}
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert page.text.count(HOSTILE.replace("\x1b", "\\x1b")) >= 6
    assert "|march8|bert.onnx|epyc-9654|1|done|6|3|26.40 us|13.20 us|2.00×|ada|2026-03-08 10:00" in page.text  # noqa: RUF001
    assert "|2|wrong_result|element 2 is 2.5" in page.text
    assert re.search(
        r"\|conv 1x3x8x8[^|]*for i in 0 .. bert.onnx:\n  12 updates"
        r"\|2\|45.5%\|6.00 us\|3.00 us\|2.00.\|20% of memory",
        page.text,
    )


def test_a_report_replaces_only_a_report():
    assert "cannot open the log" in refusal("report", "-o", "r.html")
    make_log()
    for _ in range(2):
        hone("report", "-o", "r.html", "--job", "march7")
    assert re.findall(r"march\d", Path("r.html").read_text()) == ["march7"] * 2
    assert "no job april" in refusal("report", "-o", "r.html", "--job", "april")
    assert "is no report" in refusal("report", "-o", "hone.db")


@pytest.mark.parametrize("command", ["report", "db export", "quantize model.onnx --calibration samples.npz"])
def test_an_output_is_a_plain_file_in_a_folder_that_exists(command):
    save_classifier()
    os.mkfifo("pipe")
    for output, words in [("pipe", "not a plain file"), (".", "not a plain file"), ("no/file", "no folder")]:
        assert words in refusal(*command.split(), "-o", output)


def test_the_dashboard_takes_no_unix_socket(start):
    server = start("hone", "serve", "--listen", "127.0.0.1:0", "--http", "unix:pages")
    assert server.wait(60) == 2
    assert "--http takes HOST:PORT" in server.stderr.read()


def test_the_dashboard_follows_a_job(farm):
    farm.add_agent("box")
    job = farm.submit(save_classifier(), "--time", "10m", "--trials", "100000")
    url = f"{farm.dashboard_url}jobs/{job}"
    wait_for(lambda: b"<svg" in urllib.request.urlopen(url).read())
    assert re.search(r"\|conv 1x3x32x32[^|]*\|1\|[\d.]+%", Page(url).text)
    hone("jobs", "cancel", job, *farm.flags)

    job = hone("tune", "model.onnx", "--trials", "30", "-o", "out", *farm.flags)["job"]
    overview = Page(farm.dashboard_url)
    assert f"jobs/{job}" in overview.links
    assert "|box|idle" in overview.text
    page = Page(f"{farm.dashboard_url}jobs/{job}")
    assert re.search(r"for \S+ in .*\n +\d+ updates", page.text)
    assert "% of arithmetic" in page.text
    hone("report", "-o", "r.html", "--job", job, *farm.flags)
    assert (
        Path("r.html").read_text().split("<main>")[1]
        == urllib.request.urlopen(f"{farm.dashboard_url}jobs/{job}").read().decode().split("<main>")[1]
    )


def test_without_tls_it_only_reads_and_only_by_loopbacks_names(farm):
    url = farm.dashboard_url
    assert [status_of(url, Host=host) for host in ("localhost", "[::1]:80", "example.org", "unix:x")] == [
        200,
        200,
        403,
        403,
    ]
    assert status_of(url + "jobs/none") == 404
    assert status_of(url + "farm.db") == 404


def test_with_tls_it_needs_a_token_that_may_read(start):
    farm = Farm(start, tls=True)
    context = ssl.create_default_context(cafile="certs/ca.pem")
    url = farm.dashboard_url.replace("127.0.0.1", "localhost")

    def status_as(name, role):
        farm.flags_of(name, role)
        password = base64.b64encode(b"anyone:" + Path(f"{name}.token").read_bytes()).decode()
        return status_of(url, context, Authorization=f"Basic {password}")

    assert [status_as("screen", "read-only"), status_as("box", "agent")] == [200, 403]
    for headers in ({}, {"Authorization": "Basic !!"}, {"Authorization": "Basic YTpi"}):
        assert status_of(url, context, **headers) == status_of(url + "jobs/x", context, **headers) == 401
