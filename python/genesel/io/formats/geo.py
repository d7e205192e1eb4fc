"""GEO series matrix files, and DataSet files in SOFT."""

import re

from genesel.io.headings import make_unique
from genesel.io.inference.orientation import orient_table
from genesel.io.records import Fields, ParsedMatrix, ReadOptions
from genesel.io.text.cells import clean_cell, trim_trailing_blanks
from genesel.io.text.delimited import Layout, read_table
from genesel.io.text.stream import Row, TextStream
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError

# The other tags are for protocols, dates and addresses.
_SAMPLE_TAG = re.compile(
    r"!sample_(title|geo_accession|source_name|description|platform_id|supplementary_file"
    r"|characteristics)"
)
_REPLICATE = re.compile(r"[\W_]*((biological|technical)[\W_]*)?(rep(licate)?[\W_]*)?\d+\W*$", re.I)


def matches_content(stream: TextStream) -> bool:
    prefixes = (
        line[:10].lstrip('"')[:8].lower() for line in stream.peek_lines() if "!" in line[:2]
    )
    return any(prefix in ("!series_", "!sample_", "!subset_") for prefix in prefixes)


def read_matrix(stream: TextStream, options: ReadOptions) -> ParsedMatrix:
    sheet = read_sample_fields(stream)
    rows = [row for row in stream.peek_rows() if any(row.cells)]
    if len(rows) < 2 or rows[1].cells[0].startswith("!"):
        raise InputError(
            t"{stream.name} contains no expression values, only metadata. Get counts from "
            t"the supplementary files of the series, and pass this file as {Parameter('labels')}."
        )
    header = Row(rows[0].line_number, trim_trailing_blanks(rows[0].cells))
    # A DataSet has annotation columns on both sides of its samples.
    accessions = set(sheet.get("geo_accession", []))
    is_sample = [cell in accessions or cell.startswith("GSM") for cell in header.cells]
    has_annotation = header.cells[1:2] == ["IDENTIFIER"]
    text_columns = [j for j, flag in enumerate(is_sample) if not j or (has_annotation and not flag)]
    if len(header.cells) <= len(text_columns):
        message = "this header has no sample ids. Download the file again."
        raise stream.make_error(header.line_number, message)
    layout = Layout(header.cells, text_columns, [header], rows[1].line_number)
    table = read_table(stream, layout, options)
    if "_table_end" not in stream.last_nonblank_line.lower():
        options.add_note("the closing line is absent, so the file may be truncated.", stream.name)
    matrix = orient_table(table, options, "rows")
    indices = {sample: i for i, sample in enumerate(sheet.get("geo_accession", []))}
    order = [indices.get(sample, -1) for sample in matrix.samples]
    if max(order) >= 0:
        for name, cells in sheet.items():
            matrix.sheet[name] = [cells[i] if i >= 0 else "" for i in order]
    return matrix


def read_sample_fields(stream: TextStream) -> Fields:
    """Return the sample metadata, and leave `stream` at the table of values."""
    if any(line.lower().startswith("!subset_") for line in stream.peek_lines()):
        return _read_subsets(stream)
    lines = []
    for _, cells in stream.read_rows():
        tag = clean_cell(cells[0]).lower() if cells else ""
        if tag == "!series_matrix_table_begin":
            break
        if _SAMPLE_TAG.match(tag):
            cells = list(map(clean_cell, trim_trailing_blanks(cells)[1:]))
            lines.append((tag.removeprefix("!sample_"), cells))
    n_samples = max((len(cells) for _, cells in lines), default=0)
    if not n_samples:
        raise InputError(f"{stream.name} describes no samples. Use the series matrix file.")

    fields, characteristics = [], dict[str, list[str]]()
    for tag, cells in lines:
        if not tag.startswith("characteristics"):
            fields.append((tag.removesuffix("_ch1"), cells + [""] * (n_samples - len(cells))))
            continue
        # Samples may list their characteristics in different orders, so each cell has its own key.
        for sample, cell in enumerate(cells):
            name, colon, value = cell.partition(":")
            name, value = (name.strip(), value.strip()) if colon else ("characteristics", cell)
            if value:
                name += " (channel 2)" * tag.endswith("ch2")
                column = characteristics.setdefault(name, [""] * n_samples)
                column[sample] += "; " * bool(column[sample]) + value
    titles = dict(fields).get("title")
    if titles and all(len(set(cells)) == 1 for cells in characteristics.values()):
        characteristics["title group"] = [_REPLICATE.sub("", title[:200]) for title in titles]
    fields += characteristics.items()
    names = make_unique(name for name, _ in fields)
    return dict(zip(names, (cells for _, cells in fields), strict=True))


def _read_subsets(stream: TextStream) -> Fields:
    """Return a column for each type of subset of a DataSet, such as "disease state"."""
    subsets: list[dict[str, str]] = []
    for line in stream:
        tag, _, value = (clean_cell(part) for part in line.partition("="))
        if tag.lower() == "!dataset_table_begin":
            break
        if tag.upper() == "^SUBSET":
            subsets.append({})
        elif subsets:
            subsets[-1][tag.lower().removeprefix("!subset_")] = value
    columns: dict[str, dict[str, str]] = {"geo_accession": {}}
    for subset in subsets:
        column = columns.setdefault(subset.get("type", "subset"), {})
        for sample in re.findall(r"\w+", subset.get("sample_id", "")):
            columns["geo_accession"][sample] = sample
            labels = (column.get(sample), subset.get("description"))
            column[sample] = "; ".join(filter(None, labels))
    stream.separator = "\t"
    samples = columns["geo_accession"]
    return {name: [cells.get(s, "") for s in samples] for name, cells in columns.items()}
