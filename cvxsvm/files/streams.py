"""Bytes in and out: limits on the way in, and all or nothing on the way out."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import secrets
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from cvxsvm.errors import InputError
from cvxsvm.options import MEGABYTE

STANDARD_INPUT = "-"
MAX_UNPACKED = 2048 * MEGABYTE
# Past this size a file may unpack to at most MAX_RATIO times its own.
_SMALL, MAX_RATIO = 256 * MEGABYTE, 300
_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91AY&SY": bz2, b"\xfd7zXZ\x00": lzma, b"(\xb5/\xfd": zstd}
_PACKERS[b"P*M\x18"] = zstd  # pzstd starts with a frame that readers skip.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]  # The strictest first.
# Text in which every letter beyond ASCII is one of a pair. "ação" is, and so is any Chinese text in GB2312.
_PAIRED = re.compile(rb"(?:[\x00-\x7f]++|[\xa1-\xf7][\xa1-\xfe])*+")

FileName = str | os.PathLike[str]


def display_name(path: FileName) -> str:
    return "standard input" if str(path) == STANDARD_INPUT else Path(path).name or str(path)


def read_bytes(path: FileName) -> bytes:
    """A file's contents, unpacked if it is gzip, bzip2, xz or Zstandard."""
    name = display_name(path)
    if str(path) == STANDARD_INPUT and sys.stdin is None:
        raise InputError("Cannot read standard input: it is closed.")
    try:
        data = sys.stdin.buffer.read() if str(path) == STANDARD_INPUT else Path(path).read_bytes()
    except FileNotFoundError:
        raise InputError(f"The file {str(path)!r} does not exist.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {str(path)!r}: {getattr(error, 'strerror', None) or error}.") from None
    start = data[:3] + b"9" + data[4:10] if data.startswith(b"BZh") else data[:10]  # Any bzip2 block size.
    for magic, packer in _PACKERS.items():
        if start.startswith(magic):
            data = _unpacked(data, packer, name)
    if not data or data.isspace():
        raise InputError(f"{name} is empty.")
    return data


def _unpacked(packed: bytes, packer: Any, name: str) -> bytes:
    try:
        with packer.open(io.BytesIO(packed)) as stream:
            pieces, size = [], 0
            while piece := stream.read(16 * MEGABYTE):
                check_unpacked(size := size + len(piece), len(packed), name)
                if size <= _SMALL:  # Beyond this, only count, so that a refusal costs no memory.
                    pieces.append(piece)
        return b"".join(pieces) if size <= _SMALL else packer.decompress(packed)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(f"{name} is compressed but damaged: {error}.") from None


def unpacked_limit(packed: int) -> int:
    return min(MAX_UNPACKED, max(_SMALL, MAX_RATIO * packed))


def check_unpacked(size: int, packed: int, name: str) -> None:
    if size > (limit := unpacked_limit(packed)):
        raise InputError(f"{name} unpacks to more than {limit // MEGABYTE:,} MB, the limit for a file of its size.")


@contextmanager
def damage_as(message: str) -> Iterator[None]:
    """Around a library's reader, which may raise any kind of error on bytes that are not as they should be."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(message) from error


def open_zip(data: bytes, name: str) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_unpacked(sum(entry.file_size for entry in archive.infolist()), len(data), name)
    return archive


def as_utf8(data: bytes, name: str, given: str | None = None) -> tuple[bytes, str]:
    """The same text in UTF-8 without a byte-order mark, and the encoding that it was in."""
    encoding = given or _encoding_of(data)
    if not given and encoding == "cp1252" and _PAIRED.fullmatch(data):
        raise InputError(
            f"{name} may be Western or Chinese text; say which with --encoding cp1252 or --encoding gb2312."
        )
    try:
        if given or not (encoding == "utf_8" or (encoding == "ascii" and data.isascii())):
            data = data.decode(encoding).encode()
        if 8 * data.count(b"\0", 0, 4096) > min(len(data), 4096):  # Binary, or UTF-16 read byte by byte.
            raise UnicodeError
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}.") from None
    except ValueError:
        raise InputError(
            f"{name} is not text in {given or 'a usual encoding'}, nor in a format that cvxsvm reads; "
            "if it is text, name its encoding with --encoding."
        ) from None
    return data.removeprefix(codecs.BOM_UTF8), encoding


def _encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Tables are not prose, so none is too messy to be text, and the library's ranking by language means nothing.
    sample = data[:100_000] if data.isascii() else data
    fitting = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100.0, preemptive_behaviour=False)
    return min((match.encoding for match in fitting), key=_ENCODINGS.index, default="ascii")


def check_destination(path: FileName, inputs: Iterable[FileName | None] = ()) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is one of the inputs."""
    target = Path(path)
    if target.is_dir() or not target.resolve().parent.is_dir():
        raise InputError(f"Cannot write {str(path)!r}: {'it is a folder' if target.is_dir() else 'no such folder'}.")
    for source in filter(None, inputs):
        if target.resolve() == Path(source).resolve() or (target.exists() and _same_file(target, source)):
            raise InputError(f"Cannot write {str(path)!r}: this job also uses that file, which would be lost.")


def _same_file(target: Path, source: FileName) -> bool:
    try:
        return os.path.samestat(target.stat(), os.fstat(0) if str(source) == STANDARD_INPUT else os.stat(source))
    except OSError:
        return False


@contextmanager
def replacing(path: FileName) -> Iterator[IO[bytes]]:
    """Write beside ``path`` and then rename, so that it holds either the old contents or the new."""
    check_destination(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        if target.exists() and not target.is_file():  # A pipe or a device has nothing to lose, and must stay.
            with target.open("wb") as stream:
                yield stream
            return
        with partial.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from None
    finally:
        if partial.exists():
            partial.unlink()
