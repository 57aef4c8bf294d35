"""Errors and notices as one line."""

from __future__ import annotations


def one_line(error: BaseException | str) -> str:
    text = " ".join(str(error).split())
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, str | ValueError | OSError | Warning):
        return text
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {text}".strip()
    return f"Unexpected {type(error).__name__}: {text}"
