"""Reading compressed files, listing folders and replacing files."""

import bz2
import gzip
import lzma
import os
import threading

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import detlab as dl
from detlab.core.source import Source
from detlab.io import output
from detlab.io.files import CutOffError, chunk_bytes, chunks
from detlab.io.folders import entries, files_under

TEXT = b"".join(b"line %d\n" % n for n in range(300))
COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}
each_format = pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)


def read(path, data):
    """The text that arrived, and whether it passed for whole."""
    path.write_bytes(data)
    text = b""
    try:
        for chunk in chunks(Source.of(path), 1000):
            text += chunk_bytes(chunk)
    except CutOffError:
        return text, False
    return text, True


@each_format
def test_joined_streams_are_one_text(tmp_path, compress):
    assert read(tmp_path / "f", compress(TEXT) + compress(b"") + compress(TEXT)) == (TEXT * 2, True)


@each_format
@given(st.data())
def test_a_cut_or_foreign_tail_is_never_taken_for_the_end(tmp_path, compress, data):
    whole = compress(TEXT)
    cut = st.integers(1, len(whole) - 1).map(lambda size: whole[:size])
    tail = data.draw(cut | st.binary(max_size=30).map(lambda junk: b"x" + junk))
    text, passed = read(tmp_path / "f", whole + tail)
    assert not passed and (TEXT * 2).startswith(text) and len(text) >= len(TEXT) - 7


def test_a_cut_off_gzip_loses_at_most_a_thousandth(tmp_path):
    text, passed = read(tmp_path / "f", gzip.compress(TEXT * 100)[:-4])
    assert not passed and len(text) >= len(TEXT) * 99.9 - 4


@pytest.mark.skipif(os.name != "posix", reason="making a link needs a privilege on Windows")
def test_links_are_followed_and_a_broken_or_circular_one_is_refused(tmp_path):
    (top := tmp_path / "top").mkdir()
    (other := tmp_path / "other").mkdir()
    (other / "a.json").touch()
    (top / "linked").symlink_to(other)
    (top / ".#lock").symlink_to("nowhere")
    assert list(files_under(top)) == [top / "linked/a.json"]
    (other / "back").symlink_to(top)
    with pytest.raises(dl.InputError, match="back is a link to a folder that contains it"):
        list(files_under(top))
    (top / "b.json").symlink_to("nowhere")
    with pytest.raises(dl.InputError, match="json is a link that cannot be followed"):
        entries(top)


def test_a_file_is_replaced_although_a_reader_has_it_open_for_a_moment(tmp_path):
    target = output.write_file(tmp_path / "f", "old")
    closing = threading.Timer(0.3, target.open().close)
    closing.start()
    assert output.write_file(target, "new").read_text() == "new"
    closing.join()


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses")
def test_a_file_that_stays_open_is_named_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_PATIENCE_SECONDS", 0.1)
    target = output.write_file(tmp_path / "f", "old")
    with target.open(), pytest.raises(dl.DetlabError, match="open in another program"):
        output.write_file(target, "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
