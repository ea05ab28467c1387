"""Archives, folders and side-cars, and what an archive may not do."""

import gzip
import io
import json
import random
import stat
import subprocess
import sys
import tarfile
import zipfile

import pytest

from fusion.errors import FusionError
from fusion.products.delivery.unpacking import UNPACKED, deliver
from fusion.raster.inputs import Limits

FILES = {"scene/b.tif": b"second", "scene/a.tif": b"first", "scene/notes.txt": b"text"}


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return file.getvalue()


def gzipped(members):
    return gzip.compress(tarred(members), mtime=0)


def wrapped(members):
    return gzipped({"order/product.ZIP": zipped(members), "order/readme.html": b""})


def header(kind, size=0):
    info = tarfile.TarInfo("a.tif")
    info.type, info.size, info.linkname = kind, size, "b.tif"
    return info.tobuf(tarfile.GNU_FORMAT)


def opened(folder, content):
    (path := folder / "download").write_bytes(content)
    return deliver([path], "hsi", Limits())


def names(files):
    return [file.name for file in files]


@pytest.mark.parametrize("pack", [zipped, tarred, gzipped, wrapped])
def test_an_archive_is_known_by_its_content(tmp_path, pack):
    (delivery,) = opened(tmp_path, pack(FILES | {"__MACOSX/._a.tif": b""}))
    assert names(delivery.files) == ["a.tif", "b.tif", "notes.txt"]
    assert [file.read_bytes() for file in delivery.images] == [b"first", b"second"]
    folder = delivery.files[0].parent
    del delivery
    assert not folder.exists()


def test_an_archive_is_unpacked_once_where_it_is_kept(tmp_path):
    (tmp_path / UNPACKED).mkdir()
    first = opened(tmp_path, wrapped(FILES))[0].files[0].stat()
    assert opened(tmp_path, b"PK\x03\x04")[0].files[0].stat().st_ino == first.st_ino


def test_members_that_no_reader_opens_stay_packed(tmp_path):
    members = ["MTD_MSIL2A.xml", "T_B02_10m.jp2", "T_B02_20m.jp2", "T_TCI_10m.jp2"]
    (delivery,) = opened(tmp_path, zipped(dict.fromkeys(members, b"")))
    assert names(delivery.files) == members[:2]


def test_a_file_brings_its_own_side_cars(tmp_path):
    for name in ("a.tif", "a.tfw", "a.tif.aux.xml", "a.img", "a.hdr", "b.tfw"):
        (tmp_path / name).touch()
    for sent, expected in {
        "a.tif": ["a.tfw", "a.tif", "a.tif.aux.xml"],
        "a.img": ["a.hdr"],
    }.items():
        (delivery,) = deliver([tmp_path / sent], "hsi", Limits())
        assert set(expected) <= set(names(delivery.files))
        assert ("a.hdr" in names(delivery.files)) == (sent == "a.img")
        assert names(delivery.images) == [sent]


def test_files_of_one_name_keep_their_order(tmp_path):
    paths = [tmp_path / folder / "band.tif" for folder in "ba"]
    for path in paths:
        path.parent.mkdir()
        path.write_text(path.parent.name)
    for sent, expected in ((paths, ["b", "a"]), ([tmp_path], ["a", "b"])):
        (delivery,) = deliver(sent, "msi", Limits())
        assert [file.read_text() for file in delivery.images] == expected


CAPPED = """
import json, resource, sys
from pathlib import Path
import psutil
from fusion.errors import FusionError
from fusion.products.delivery.unpacking import deliver
from fusion.raster.inputs import Limits

memory = psutil.Process().memory_info().vms + 64 * 2**20
seconds = int(sum(psutil.Process().cpu_times()[:2])) + 4
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
answers = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        deliver([path], "hsi", Limits(max_members=100))
    except FusionError as error:
        answers[path.name] = error.code, error.detail
print(json.dumps(answers))
"""


def test_refusals_take_little_memory_and_time(tmp_path):
    link = zipfile.ZipInfo("a.tif")
    link.external_attr = stat.S_IFLNK << 16
    zeros = gzip.compress(bytes(2**20)) * 400
    unreadable = {
        "outside": [zipped({"../a.tif": b""}), tarred({str(tmp_path / "a.tif"): b""})],
        "link": [zipped({link: b"b.tif"}), header(tarfile.SYMTYPE), header(tarfile.LNKTYPE)],
        "download it again": [
            zipped(FILES)[:-30],
            tarred(FILES)[:1024],
            tarred(FILES)[:515],
            gzipped(FILES)[:-30],
        ],
        "bad name": [zipped({"a" * 300: b""})],
        "no file": [zipped({"folder/": b""})],
    }
    large = {
        "members": [pack({f"{i}.tif": b"" for i in range(101)}) for pack in (zipped, gzipped)],
        "deep": [zipped({"a/" * 20 + "a.tif": b""}), wrapped({"a.tgz": wrapped(FILES)})],
        "too many bytes": [gzip.compress(header(tarfile.REGTYPE, 400 * 2**20)) + zeros],
        "too long": [gzip.compress(header(tarfile.GNUTYPE_LONGNAME, 400 * 2**20)) + zeros],
    }
    expected = {}
    for code, cases in (("unreadable-raster", unreadable), ("too-large", large)):
        for words, contents in cases.items():
            for index, content in enumerate(contents):
                (tmp_path / f"{words} {index}").write_bytes(content)
                expected[f"{words} {index}"] = code, words
    output = subprocess.check_output([sys.executable, "-c", CAPPED, tmp_path], timeout=120)
    answers = json.loads(output)
    for name, (code, words) in expected.items():
        assert answers[name][0] == code and words in answers[name][1], name
    assert set(names(tmp_path.iterdir())) == set(expected)


@pytest.mark.parametrize("pack", [zipped, tarred, gzipped])
def test_a_damaged_archive_opens_or_is_refused(tmp_path, pack):
    rng, whole = random.Random(0), pack(FILES)
    for _ in range(150):
        content = bytearray(whole)
        for _ in range(3):
            content[rng.randrange(min(len(whole), 3000))] = rng.randrange(256)
        try:
            opened(tmp_path, content)
        except FusionError as error:
            assert str(tmp_path) not in error.detail
