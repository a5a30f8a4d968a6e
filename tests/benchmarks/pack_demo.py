"""python -m tests.benchmarks.pack_demo OUT

Bundles what `demo_on_gpu` left in OUT. One kernel's reports are mostly the same machine code, so
they share an archive, and OUT has to hold all of them or none.
"""

import gzip
import io
import itertools
import json
import lzma
import sys
import tarfile
import zipfile
from pathlib import Path

from tests.benchmarks.demo_on_gpu import EXAMPLES

_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": 32 << 20}]  # spans a report


def pack_reports(kernel, zips):
    with (
        lzma.open(EXAMPLES / f"measured_{kernel}.tar.xz", "w", filters=_FILTERS) as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
    ):
        for path in zips:
            with zipfile.ZipFile(path) as reports:
                for file in reports.infolist():
                    entry = tarfile.TarInfo(f"{path.stem}/{file.filename}")
                    entry.size = file.file_size
                    tar.addfile(entry, io.BytesIO(reports.read(file)))


if __name__ == "__main__":
    out = Path(sys.argv[1])
    runs = {path.stem: json.loads(path.read_text()) for path in sorted(out.glob("*.json"))}
    measured = EXAMPLES / "measured.json.gz"
    runs = json.loads(gzip.decompress(measured.read_bytes())) | runs
    measured.write_bytes(gzip.compress(json.dumps(runs).encode(), mtime=0))
    for kernel, zips in itertools.groupby(
        sorted(out.glob("*.zip")), lambda x: x.stem.split("-")[0]
    ):
        pack_reports(kernel, zips)
