import gzip
import io
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from omics_files import FAMILY, MATRIX, PLATFORM, SERIES_MATRIX, SHEET, saved

SERIES = "/geo/series/GSE45nnn/GSE45484/matrix/GSE45484_series_matrix.txt.gz"


def packed(text):
    return gzip.compress(text.encode())


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """Answers by path, on loopback. Each is used once: a body, or an HTTP status."""
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers[self.path].pop(0) if answers.get(self.path) else 404
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(b"" if isinstance(answer, int) else answer)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        for site in ("GEO", "GO", "PHYSIONET"):
            url = f"http://127.0.0.1:{server.server_port}/{site.lower()}"
            monkeypatch.setenv(f"NOSOMAP_{site}_URL", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("NOSOMAP_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield answers
        server.shutdown()


def test_a_download_is_retried_cached_and_loaded_with_its_platform(nosomap, mirror):
    mirror[SERIES] = [503, packed(SERIES_MATRIX)[:-9], packed(SERIES_MATRIX)]
    mirror["/geo/platforms/GPLnnn/GPL1/annot/GPL1.annot.gz"] = [packed(PLATFORM)]
    path = nosomap("download", "gse45484").out.strip()
    assert gzip.decompress(Path(path).read_bytes()).decode() == SERIES_MATRIX
    assert nosomap("download", "GSE45484").out.strip() == path
    assert nosomap("download", "GPL1").code == 0
    assert "annotated from GPL1.annot.gz" in nosomap("load", path, "--name", "geo").err
    assert "A /// B" in nosomap("sql", "FROM geo.features").out


def test_each_kind_of_file_is_found(nosomap, mirror, tmp_path):
    with zipfile.ZipFile(demo := io.BytesIO(), "w") as archive:
        archive.writestr("README", "demo")
    physionet = "/physionet/static/published-projects/mimic-iv-demo"
    kinds = {
        "GSE781": {"/geo/series/GSEnnn/GSE781/soft/GSE781_family.soft.gz": packed(FAMILY)},
        "GDS5393": {"/geo/datasets/GDS5nnn/GDS5393/soft/GDS5393.soft.gz": packed("^DATASET")},
        "GPL1": {"/geo/query/acc.cgi?targ=self&acc=GPL1&form=text&view=full": PLATFORM.encode()},
        "mimic-iv-demo": {f"{physionet}/mimic-iv-clinical-database-demo-2.2.zip": demo.getvalue()},
        "go": {
            "/go/ontology/go-basic.obo": b"format-version: 1.2\n",
            "/go/annotations/goa_human.gaf.gz": packed("!gaf-version: 2.2\n"),
        },
    }
    for what, files in kinds.items():
        mirror.update({path: [body] for path, body in files.items()})
        paths = list(map(Path, nosomap("download", what, "-o", tmp_path / "here").out.splitlines()))
        assert [path.read_bytes() for path in paths] == list(files.values())
        assert paths[0].parent == tmp_path / "here"


@pytest.mark.parametrize(
    ("what", "answers", "message"),
    [
        ("GSE45484", [packed(SERIES_MATRIX)[:-9]] * 4, "in 4 tries: it arrived damaged"),
        ("GSE45484", [500] * 4, "in 4 tries: 500"),
        ("GSE45484", [b"<html>Not found</html>"], "The server has no GSE45484"),
        ("GSE45484", [], "The server has no GSE45484"),
        ("../GSE1", [], "cannot be downloaded"),
    ],
)
def test_a_failed_download_leaves_no_file(nosomap, mirror, tmp_path, what, answers, message):
    mirror[SERIES] = list(answers)
    failed = nosomap("download", what)
    assert (failed.code, failed.out) == (2, "")
    assert message in failed.err
    assert not list(tmp_path.glob("cache/*"))


def test_load_prints_the_shape_and_the_notes(nosomap, tmp_path):
    matrix, sheet = saved(tmp_path / "m.csv", MATRIX), saved(tmp_path / "s.csv", SHEET)
    loaded = nosomap("load", matrix, "--name", "mine", "--samples", sheet)
    assert re.search(r"mine.samples +3\nmine.features +4\nmine.measurements +12\n", loaded.out)
    assert "1 of 12 values are missing" in loaded.err
    assert "plain matrix" in nosomap("list").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["load", "m.csv", "--name", "a", "--samples", "absent.csv"], "does not exist"),
        (["load", "m.csv", "--name", "a", "--format", "transpose"], "Did you mean 'transposed'"),
        (["load", "m.csv", "--name", "a", "--table", "all"], "--table is for MIMIC"),
        (["load", ".", "--name", "a", "--samples", "m.csv"], "Give the matrix file itself"),
        (["simulate", "snp", "out", "--patients", "3"], "patients is 3. Give 12 to"),
    ],
)
def test_a_mistake_exits_2_with_its_fix(nosomap, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(saved(tmp_path / "m.csv", MATRIX).parent)
    failed = nosomap(*arguments)
    assert failed.code == 2
    assert message in failed.err
