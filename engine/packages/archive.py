"""A package as a zip file. It is read in memory, and never unpacked onto a disk."""

import io
import stat
import zlib
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from engine.packages.package import Package, check_path, check_size, gather
from engine.refusal import Refused
from engine.skills.files import (
    MANIFEST,
    MARKDOWN_MANIFESTS,
    MAX_BYTES,
    Kind,
    Missing,
    entries_among,
    siblings,
    text_in,
)

_REMEDY = 'Make one with "skillrelay publish FOLDER".'
_UNIX = 3


def pack(package: Package) -> bytes:
    """The same bytes on any machine: no dates, no owners, and no compressor that could differ."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for path, text in sorted(package.texts.items()):
            entry = ZipInfo(f"{package.id}/{path}")
            entry.create_system, entry.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, text)
    return buffer.getvalue()


def unpack(file: Path) -> Package:
    check_size(0, file.stat().st_size - MAX_BYTES)  # as much again for names and headers
    try:
        with ZipFile(file) as archive:
            contents = _contents(archive)
    except (BadZipFile, EOFError, ValueError, RuntimeError, zlib.error):
        raise Refused(f"{file.name} is not a package, or is damaged. {_REMEDY}") from None
    split = [path.partition("/") for path in contents]
    roots = [top for top, _, name in split if name == MANIFEST]
    roots = roots or list({top for top, _, name in split if name in MARKDOWN_MANIFESTS})
    if len(roots) != 1:
        raise Refused(
            f"{file.name} must hold one folder with a {MANIFEST} or a SKILL.md in it. {_REMEDY}"
        )
    top = f"{roots[0]}/"
    inside = {p.removeprefix(top): data for p, data in contents.items() if p.startswith(top)}
    return gather(_ArchiveFiles(Path(roots[0]), inside))


def _contents(archive: ZipFile) -> dict[str, bytes]:
    entries = archive.infolist()
    check_size(len(entries), sum(entry.file_size for entry in entries))
    contents = {}
    for entry in entries:
        path = entry.orig_filename
        check_path(path.removesuffix("/"))
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise Refused(f"{path!r} is a link or a device, which no package may hold. {_REMEDY}")
        if path in contents:
            raise Refused(f"{path!r} is in the package twice. {_REMEDY}")
        # The other methods expand without a bound, whatever size the entry declares.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise Refused(f"{path!r} is compressed in a way that packages do not use. {_REMEDY}")
        with archive.open(entry) as member:
            contents[path] = member.read(entry.file_size + 1)
    return contents


@dataclass(frozen=True)
class _ArchiveFiles:
    folder: Path
    contents: dict[str, bytes]

    def read(self, path: str) -> str:
        if path not in self.contents:
            raise Missing("is not in the package.")
        return text_in(io.BytesIO(self.contents[path]))

    def beside(self, path: str) -> list[str]:
        return siblings(path, self.contents)

    def entries(self, folder: str) -> dict[str, Kind]:
        return entries_among(folder, self.contents)
