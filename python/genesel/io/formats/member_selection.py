"""Separation of the expression files of an archive from its logs and other tables."""

import re
from pathlib import PurePath

from genesel.io.inference.id_matching import find_common_prefix
from genesel.io.records import ParsedMatrix, ReadOptions
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_count, format_name_list

_MIN_GENES = 100


def select_expression_members(
    source: str, matrices: list[ParsedMatrix], errors: dict[str, InputError], options: ReadOptions
) -> list[ParsedMatrix]:
    """Return the largest group of `matrices` that share genes. `errors` are the other members'."""
    groups = _group_by_genes(matrices)
    if not groups:
        cause = next(iter(errors.values())).diagnostic if errors else "It has no files."
        raise InputError(t"{source} contains no expression file. {cause}")

    def score_group(group: list[ParsedMatrix]) -> tuple[bool, bool, int, int]:
        genes = group[0].genes
        # Of the gene and transcript tables of the same samples, the shorter has the genes.
        n_genes = -len(genes) if len(genes) >= _MIN_GENES else len(genes)
        return genes[0] != "gene_1", len(genes) >= _MIN_GENES, len(group), n_genes

    selected = max(groups, key=score_group)
    others = [group for group in groups if group is not selected]
    samples = {sample for matrix in selected for sample in matrix.samples}
    names = [PurePath(matrix.name).name for matrix in selected]
    for group in others:
        has_other_samples = not all(samples.issuperset(matrix.samples) for matrix in group)
        if len(group) > 1 and all(score_group(group)[:2]) and has_other_samples:
            raise InputError(
                f"{source} has samples with different genes, such as {selected[0].name} and "
                f"{group[0].name}. Unpack it, and name the files to read."
            )
    # A file that is named like the samples is a sample, and must not be lost to its error.
    pattern = _build_name_pattern(names)
    for name, error in errors.items():
        if pattern.fullmatch(PurePath(name).name):
            raise error
    if skipped := sorted([*errors, *(matrix.name for group in others for matrix in group)]):
        for name in skipped:
            options.remove_notes(name)
        listed = format_name_list(name.removeprefix(f"{source}/") for name in skipped)
        count = format_count(len(skipped), "file")
        options.add_note(f"skipped {count} without the genes of the others: {listed}.", source)
    return selected


def _group_by_genes(matrices: list[ParsedMatrix]) -> list[list[ParsedMatrix]]:
    groups: list[tuple[set[str], list[ParsedMatrix]]] = []
    for matrix in matrices:
        for genes, group in groups:
            is_equal = matrix.genes == group[0].genes
            if is_equal or 2 * len(genes.intersection(matrix.genes)) > min(
                len(genes), len(matrix.genes)
            ):
                group.append(matrix)
                break
        else:
            groups.append((set(matrix.genes), [matrix]))
    return [group for _, group in groups]


def _build_name_pattern(names: list[str]) -> re.Pattern[str]:
    """Match names with the prefix and suffix that `names` share, whatever their numbers."""
    names = [re.sub(r"\d+", "0", name) for name in names]
    prefix = find_common_prefix(names)
    suffix = find_common_prefix([name[len(prefix) :][::-1] for name in names])[::-1]
    infix = ".*" if len(set(names)) > 1 else ""
    return re.compile((re.escape(prefix) + infix + re.escape(suffix)).replace("0", r"\d+"))
