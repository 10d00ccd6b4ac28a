"""Free text as tokens: lower-case Unicode words, and for Chinese and Japanese, which put no
spaces between words, single characters and pairs of them."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from tan_core.text import Tokens

from ..config.learning import ColumnSettings

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
ENGLISH = """a about all am an and any are as at be been but by can did do does for from had has
have he her him his how i if in into is it its me my of on or our she so some than that the their
them then there these they this those to us was we were what when which who will with would you
your"""


@dataclass(frozen=True)
class Tokeniser:
    stop_words: tuple[str, ...]
    min_length: int
    presence: bool

    @classmethod
    def of(cls, settings: ColumnSettings) -> Tokeniser:
        lists = (ENGLISH if word == "english" else word.lower() for word in settings.stop_words)
        words = tuple(sorted({word for each in lists for word in each.split()}))
        return cls(words, settings.min_token_length, settings.tokens == "presence")

    def __call__(self, array: pa.Array) -> pl.DataFrame:
        """A `row` and a `token` for each occurrence."""
        texts = pl.Series("token", array).cast(pl.String).to_frame().with_row_index("row")
        token = pl.col("token")
        is_ascii = token.str.len_bytes() == token.str.len_chars()
        plain = texts.filter(is_ascii).with_columns(token.str.to_lowercase())
        other = texts.filter(~is_ascii).with_columns(token.str.normalize("NFKC").str.to_lowercase())
        found = pl.concat(
            [_matches(plain, "[a-z0-9_]+"), _matches(other, rf"[\w--[{_UNSPACED}]]+")]
        )
        if self.min_length > 1:
            found = found.filter(token.str.len_chars() >= self.min_length)
        runs = _matches(other, f"[{_UNSPACED}]+").with_row_index("run")
        characters = runs.with_columns(token.str.split("")).explode("token")
        follows = pl.col("run") == pl.col("run").shift()
        pairs = characters.select(
            "row", pl.when(follows).then(token.shift() + token).alias("token")
        )
        found = pl.concat([found, characters.drop("run"), pairs]).drop_nulls()
        if self.stop_words:
            found = found.filter(~token.is_in(list(self.stop_words)))
        return found.unique(maintain_order=True) if self.presence else found

    def encode(self, array: pa.Array, vocabulary: pl.Enum) -> Tokens:
        ids = pl.col("token").cast(vocabulary, strict=False).to_physical()
        known = self(array).with_columns(ids).drop_nulls()
        return Tokens(known["row"].to_numpy(), known["token"].to_numpy())


def _matches(texts: pl.DataFrame, pattern: str) -> pl.DataFrame:
    return (
        texts.with_columns(pl.col("token").str.extract_all(pattern)).explode("token").drop_nulls()
    )
