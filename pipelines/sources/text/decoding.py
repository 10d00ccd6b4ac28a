"""The bytes of a text file, as UTF-8 in large pieces."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

from tan_core.errors import TanError

from ...runtime.location import Location

# Large enough that Python's work for a piece is small beside Arrow's, and a piece for each thread
# still takes little memory.
PIECE_BYTES = 2**23
# A short list, since a few accents fit dozens of encodings equally well.
CANDIDATES = ("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "gb18030")
# UTF-16 gives each delimiter and line end a zero byte, so one comes early.
UTF16_SIGN_BYTES = 256
# Detection is slow, and so sees only this much.
SAMPLE_BYTES = 2**16
SAMPLE_LINES = 1000


def utf8_pieces(location: Location, encoding: str | None) -> Iterator[bytes]:
    """Unless given, the encoding is that of the first piece that is not plain ASCII."""
    decoder = None
    try:
        for piece in _raw_pieces(location):
            if decoder:
                yield decoder.decode(piece).encode()
            elif not encoding and piece.isascii() and not _may_be_utf16(piece):
                yield piece
            else:
                decoder = codecs.getincrementaldecoder(encoding or _detect(piece, location))()
                yield decoder.decode(piece).removeprefix("\ufeff").encode()
        if decoder:
            decoder.decode(b"", final=True)
    except (UnicodeError, LookupError) as error:
        raise TanError(f"{location}: {str(error)[:200]}; name the file's encoding") from None


def whole_lines(pieces: Iterator[bytes], quote: bytes = b"") -> Iterator[bytes]:
    """The pieces cut again at line ends, and outside `quote`d fields where there are any."""
    rest = b""
    for piece in pieces:
        rest += piece
        if len(piece) < PIECE_BYTES // 4:  # too short to be worth a batch, as a last one may be
            continue
        end = _last_row_end(rest, quote)
        if end:
            yield rest[:end]
            rest = rest[end:]
    if rest:
        yield rest


def _last_row_end(text: bytes, quote: bytes) -> int:
    """The last line end with an even number of quotes before it or, failing that, the last."""
    last_line_end = text.rfind(b"\n") + 1
    if not quote or quote not in text:
        return last_line_end
    end = last_line_end
    quotes = text.count(quote, 0, end)
    while quotes % 2:
        earlier = text.rfind(b"\n", 0, end - 1) + 1
        quotes -= text.count(quote, earlier, end)
        end = earlier
    return end or last_line_end


def _raw_pieces(location: Location) -> Iterator[bytes]:
    with location.filesystem.open_input_stream(location.path, compression="detect") as stream:
        while piece := stream.read(PIECE_BYTES):
            yield piece


def _may_be_utf16(piece: bytes) -> bool:
    has_mark = piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return has_mark or b"\0" in piece[:UTF16_SIGN_BYTES]


def _detect(piece: bytes, location: Location) -> str:
    from charset_normalizer import from_bytes

    if _may_be_utf16(piece):
        sample = piece[:SAMPLE_BYTES]
    else:  # only whole lines with other characters say anything
        lines = piece.splitlines(keepends=True)
        if len(piece) == PIECE_BYTES:
            lines.pop()
        telling = [line for line in lines if not line.isascii()]
        sample = b"".join(telling[:SAMPLE_LINES])
    best = from_bytes(sample, cp_isolation=list(CANDIDATES), threshold=1.0).best()
    if best is None:
        raise TanError(f"{location}: is not text in a known encoding; name the file's encoding")
    return best.encoding
