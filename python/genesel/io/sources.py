"""Reading of the `paths` and `annotation` arguments, by default rules or by those of a model."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from genesel.data.identifiers import find_heading, normalise_gene, strip_ensembl_version
from genesel.data.labels import normalise_label
from genesel.io.annotation import read_symbols
from genesel.io.formats.registry import read_matrices
from genesel.io.in_memory import convert_matrix, is_in_memory
from genesel.io.input_file import expand_paths
from genesel.io.merging import merge_probes
from genesel.io.records import ParsedMatrix, ReadOptions
from genesel.utils.diagnostics import Parameter
from genesel.utils.errors import InputError
from genesel.utils.validation import check_choice

type PathLike = str | os.PathLike[str]
# The files that one entry of `paths` expands to, or one object in memory.
type Source = list[Path] | Any


def build_options(
    genes_in: str | None,
    worksheet: str | None,
    layer: str | None,
    known_genes: Iterable[str] | None,
    model: Any,
) -> ReadOptions:
    if genes_in is not None:
        check_choice("genes_in", genes_in, ("rows", "columns"))
    options = ReadOptions(genes_in, worksheet=worksheet, layer=layer)
    genes = [] if known_genes is None else list(map(str, known_genes))
    if model is not None:
        if not hasattr(model, "model_"):
            raise InputError(
                t"{Parameter('model')} must be a fitted panel, such as genesel.load returns."
            )
        fitted = model.model_
        genes += [*fitted.gene_ids, *fitted.symbols.values()]
        rules = fitted.read_options or {}
        options.uses_format_1_rules = fitted.read_options is None
        options.model_layer = rules.get("layer")
        options.model_collapses_probes = bool(rules.get("collapse_probes"))
        options.model_classes = frozenset(map(normalise_label, fitted.classes))
        # Log values are always averaged, which says nothing about counts from another platform.
        if fitted.normaliser.scale in ("counts", "linear"):
            options.model_merge_rule = rules.get("merge")
    options.known_genes = frozenset([*genes, *map(strip_ensembl_version, genes)])
    return options


def resolve_sources(paths: Any) -> list[Source]:
    is_single = is_in_memory(paths) or isinstance(paths, str) or not isinstance(paths, Iterable)
    entries = [paths] if is_single else list(paths)
    if not entries:
        raise InputError(t"{Parameter('paths')} is empty: it must name an expression file.")
    return [entry if is_in_memory(entry) else _expand_entry(entry) for entry in entries]


def _expand_entry(entry: Any) -> list[Path]:
    files = list(entry) if isinstance(entry, list | tuple) and entry else [entry]
    if invalid := [file for file in files if not isinstance(file, str | os.PathLike)]:
        raise InputError(
            t"{Parameter('paths')} must be expression files, data frames, AnnData objects or "
            t"matrices, not {type(invalid[0]).__name__}."
        )
    return expand_paths(files)


def list_files(sources: list[Source]) -> list[Path]:
    return [path for source in sources if isinstance(source, list) for path in source]


def read_sources(
    sources: list[Source], options: ReadOptions, number: int | None = None
) -> list[ParsedMatrix]:
    """Return a matrix for each file or object. `number` is that of the first among all sources."""
    from_files = iter(read_matrices(files, options) if (files := list_files(sources)) else ())
    matrices = []
    for i, source in enumerate(sources, number or 1):
        if isinstance(source, list):
            matrices += [next(from_files) for _ in source]
        else:
            name = f"matrix {i}" if number or len(sources) > 1 else "the matrix"
            matrices.append(convert_matrix(source, name, options))
    return matrices


def read_separate_sources(
    sources: list[Source], options: list[ReadOptions]
) -> list[list[ParsedMatrix]]:
    """Read each source with its own options. A requested layer need exist in only one of them."""
    layer = options[0].layer
    groups = [
        read_sources(
            [source], replace(own, layer=None, model_layer=layer or own.model_layer), i + 1
        )
        for i, (source, own) in enumerate(zip(sources, options, strict=True))
    ]
    layers = [group[0].layer or "" for group in groups]
    if layer and not find_heading(layer, layers):
        i = layers.index(max(layers))
        groups[i] = read_sources([sources[i]], options[i], i + 1)
    return groups


def annotate_genes(
    matrices: list[ParsedMatrix],
    annotation: PathLike | Iterable[PathLike] | None,
    collapse_probes: bool,
    options: ReadOptions,
) -> bool:
    """Add the symbols of `annotation` to each cohort. Return whether probes were collapsed."""
    if annotation is not None:
        files = expand_paths(
            [annotation] if isinstance(annotation, str | os.PathLike) else annotation
        )
        _add_symbols(matrices, files, options)
    annotated = [matrix for matrix in matrices if matrix.symbols]
    if collapse_probes:
        selected = annotated or matrices
    else:
        selected = [
            m for m in annotated if options.model_collapses_probes and _has_probes(m, options)
        ]
    for matrix in selected:
        merge_probes(matrix, options)
    return bool(selected)


def _has_probes(matrix: ParsedMatrix, options: ReadOptions) -> bool:
    """Return whether the model knows more of the symbols of `matrix` than of its ids."""
    known = set(map(normalise_gene, options.known_genes))
    n_ids, n_symbols = (
        len(known.intersection(map(normalise_gene, names)))
        for names in (matrix.genes, matrix.symbols.values())
    )
    return n_symbols > n_ids


def _add_symbols(matrices: list[ParsedMatrix], files: list[Path], options: ReadOptions) -> None:
    """Give each cohort the file that covers most of its genes, or its own if that covers half."""
    errors: dict[Path, InputError] = {}
    matched: set[Path] = set()
    for i, matrix in enumerate(matrices):
        # Two platforms may number their probes alike, so the order of the files counts.
        own = files[i : i + 1] if len(files) == len(matrices) else []
        results = []
        for file in dict.fromkeys([*own, *files]):
            trial_options = replace(options, _notes=[])
            try:
                results.append((read_symbols(file, matrix.genes, trial_options), trial_options))
            except InputError as error:
                errors.setdefault(file, error)
                continue
            matched.add(file)
            if file in own and 2 * len(results[0][0]) >= len(matrix.genes):
                break
        if results:
            symbols, trial_options = max(results, key=lambda result: len(result[0]))
            matrix.symbols = matrix.symbols | symbols
            for note in trial_options.get_notes(1):
                options.add_note(note)
    for file, first_error in errors.items():
        if file not in matched:
            if not (matched and file.is_file()):
                raise first_error
            options.add_note(f"{file} was not used: it has no symbol for any gene of the input.")
