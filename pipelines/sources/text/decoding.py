"""The bytes of a text file, as UTF-8 in large pieces."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

from tan_core.errors import TanError

from ...runtime.location import Location

PIECE_BYTES = 2**23
CANDIDATES = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "gb18030"]


def _raw_pieces(location: Location) -> Iterator[bytes]:
    with location.filesystem.open_input_stream(location.path, compression="detect") as stream:
        while piece := stream.read(PIECE_BYTES):
            yield piece


def utf8_pieces(location: Location, encoding: str | None) -> Iterator[bytes]:
    """The encoding is that of the first piece that is not plain ASCII."""
    decoder = None
    try:
        for piece in _raw_pieces(location):
            if decoder is None and not encoding and piece.isascii() and b"\0" not in piece[:64]:
                yield piece
                continue
            if decoder is None:
                encoding = encoding or _detect(piece, location)
                decoder = codecs.getincrementaldecoder(encoding)()
                yield decoder.decode(piece).removeprefix("\ufeff").encode()
            else:
                yield decoder.decode(piece).encode()
        if decoder:
            decoder.decode(b"", final=True)
    except (UnicodeError, LookupError) as error:
        raise TanError(f"{location}: {str(error)[:200]}; name the file's encoding") from None


def _detect(piece: bytes, location: Location) -> str:
    from charset_normalizer import from_bytes

    if b"\0" in piece[:256] or piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample = piece[: 2**16]
    else:  # only whole lines with other characters say anything
        lines = piece.splitlines(keepends=True)[: -1 if len(piece) == PIECE_BYTES else None]
        sample = b"".join([line for line in lines if not line.isascii()][:1000])
    best = from_bytes(sample, cp_isolation=CANDIDATES, threshold=1.0).best()
    if best is None:
        raise TanError(f"{location}: is not text in a known encoding; name the file's encoding")
    return best.encoding


def whole_lines(pieces: Iterator[bytes], quote: bytes = b"") -> Iterator[bytes]:
    """The pieces cut again at line ends, and outside `quote`d fields where there are any."""
    rest = b""
    for piece in pieces:
        if len(piece) < PIECE_BYTES // 4:
            rest += piece
            continue
        rest += piece
        end = rest.rfind(b"\n") + 1
        cut, inside = end, quote and quote in rest and rest.count(quote, 0, end) % 2
        while inside and cut:
            earlier = rest.rfind(b"\n", 0, cut - 1) + 1
            cut, inside = earlier, (inside + rest.count(quote, earlier, cut)) % 2
        if cut := cut or end:
            yield rest[:cut]
            rest = rest[cut:]
    if rest:
        yield rest
