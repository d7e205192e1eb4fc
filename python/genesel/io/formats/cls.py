"""GenePattern's CLS, which lists the class of each sample by position."""

import re
from itertools import islice

from genesel.io.records import ReadOptions
from genesel.io.text.cells import clean_cell
from genesel.io.text.stream import TextStream
from genesel.utils.formatting import format_name_list

_SIZE_LINE = re.compile(r"\s*\d{1,9}[\s,;]+\d{1,9}[\s,;]+1[\s,;]*")


def matches_content(stream: TextStream) -> bool:
    lines = list(islice(filter(str.strip, stream.peek_lines()), 2))
    has_header = bool(_SIZE_LINE.fullmatch(lines[0])) and lines[-1].startswith("#")
    return has_header or stream.name.lower().endswith(".cls")


def read_labels(stream: TextStream, options: ReadOptions) -> list[str]:
    lines = [line.strip() for line in stream.peek_lines() if line.strip()]
    if len(lines) < 2 or not _SIZE_LINE.fullmatch(lines[0]):
        message = "a CLS file must start with the numbers of samples and classes, and a 1."
        raise stream.make_error(1, message)
    sizes, *rows = (re.findall(r"[^\s,;]+", line.removeprefix("#")) for line in lines)
    names = list(map(clean_cell, rows.pop(0))) if lines[1].startswith("#") else []
    labels = [clean_cell(label) for row in rows for label in row]
    codes = list(dict.fromkeys(labels))
    if len(labels) != int(sizes[0]) or len(codes) > int(sizes[1]):
        raise stream.make_error(
            1,
            f"{sizes[0]} samples in {sizes[1]} classes are declared, but the file has "
            f"{len(labels):,} in {len(codes):,}. Correct one or the other.",
        )
    if not names or set(codes) <= set(names):
        return labels
    for start in (0, 1):
        name_by_code = {str(code): name for code, name in enumerate(names, start)}
        if set(codes) <= set(name_by_code):
            break
    else:
        if len(codes) != len(names) or set(codes) & set(names):
            message = (
                f"the labels {format_name_list(codes)} do not match {format_name_list(names)}."
            )
            raise stream.make_error(3, message)
        name_by_code = dict(zip(codes, names, strict=True))
    if [name_by_code[code] for code in codes] != names[: len(codes)] or not codes[0].isdecimal():
        options.add_note(
            f"read {', '.join(f'{code} as {name_by_code[code]!r}' for code in sorted(codes))}. "
            "Programs differ in this mapping, so check it, or use the class names as the labels.",
            stream.name,
        )
    return [name_by_code[label] for label in labels]
