"""The names by which the model knows tools."""

import hashlib
import re
import unicodedata

LONGEST = 64
# What every provider accepts. Gemini wants a letter or an underscore first.
_ACCEPTED = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{LONGEST - 1}}}")
_ALIAS = re.compile(r".*_[0-9a-f]{10}-\d+")


def offered_name(tool: str, index: int) -> str:
    """`tool-index`, or an alias. It depends on no other tool, so it holds when a server's list changes."""
    plain = f"{tool}-{index}"
    # A name that looks like an alias gets one too, or it could take another tool's.
    if _ACCEPTED.fullmatch(plain) and not _ALIAS.fullmatch(plain):
        return plain
    ending = f"_{hashlib.sha256(tool.encode(errors='surrogatepass')).hexdigest()[:10]}-{index}"
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", unicodedata.normalize("NFKD", tool)))
    stem = stem if stem[:1].isalpha() else f"tool_{stem}".rstrip("_")
    return stem[: LONGEST - len(ending)] + ending
