"""maturin's build backend, except that the wheel installs `isacov-client` as `isacov`.

maturin takes a program's name from Cargo, where `isacov` is the server's.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import maturin

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"

build_sdist = maturin.build_sdist
get_requires_for_build_sdist = maturin.get_requires_for_build_sdist
get_requires_for_build_wheel = maturin.get_requires_for_build_wheel


def rename(text):
    return text.replace(".data/scripts/isacov-client", ".data/scripts/isacov")


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with TemporaryDirectory() as scratch:
        name = maturin.build_wheel(scratch, config_settings, metadata_directory)
        built, renamed = Path(scratch, name), Path(wheel_directory, name)
        with ZipFile(built) as source, ZipFile(renamed, "w") as target:
            for entry in source.infolist():
                content = source.read(entry)
                if entry.filename.endswith(".dist-info/RECORD"):
                    content = rename(content.decode())
                entry.filename = rename(entry.filename)
                target.writestr(entry, content)
    return name
