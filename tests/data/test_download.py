import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import layouts
import pytest

from zvos.data import download as sources
from zvos.data.download import Archive, download
from zvos.data.sets import open_set
from zvos.errors import ZvosError


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """Serve FBMS's two archives on the loopback address. The result replaces every real address with local ones."""
    served = tmp_path / "served"
    layouts.fbms(served)
    for part in ("Trainingset", "Testset"):
        shutil.make_archive(str(served / part), "zip", served, part)
    (served / "cut.zip").write_bytes((served / "Testset.zip").read_bytes()[:5000])
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    base = f"http://127.0.0.1:{server.server_port}"
    first = Archive(
        f"{base}/Trainingset.zip", f"md5:{hashlib.md5((served / 'Trainingset.zip').read_bytes()).hexdigest()}"
    )

    def offer(second, checksum=None):
        monkeypatch.setattr(sources, "ARCHIVES", {"fbms": (first, Archive(f"{base}/{second}", checksum))})

    yield offer
    server.shutdown()
    server.server_close()


def test_a_download_can_be_read_and_is_never_overwritten(tmp_path, offer):
    offer("Testset.zip")
    folder = download("fbms", tmp_path / "sets")
    data = open_set("fbms", folder)
    assert (len(data.train), len(data.test)) == (1, 3)
    assert list((tmp_path / "sets").iterdir()) == [folder]
    with pytest.raises(ZvosError, match="already exists"):
        download("fbms", tmp_path / "sets")


@pytest.mark.parametrize(
    ("file", "checksum", "message"),
    [("absent.zip", None, "404"), ("cut.zip", None, "not a whole zip"), ("Testset.zip", "md5:" + "0" * 32, "checksum")],
)
def test_a_failure_in_the_second_archive_leaves_nothing(tmp_path, offer, file, checksum, message):
    offer(file, checksum)
    with pytest.raises(ZvosError, match=message):
        download("fbms", tmp_path / "sets")
    assert list((tmp_path / "sets").iterdir()) == []
