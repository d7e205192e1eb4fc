"""The model file: a zip of `model.json` and `.npy` arrays. Loading runs no code from it."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genesel.model import format_v1, format_v2
from genesel.model.panel_model import PanelModel
from genesel.model.schema import Context
from genesel.utils.atomic_write import write_atomically
from genesel.utils.errors import InputError

SCHEMAS = {1: format_v1.MODEL, 2: format_v2.MODEL}
FORMAT_VERSION = max(SCHEMAS)
MAX_BYTES = 2**30
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
)


def write_model(model: PanelModel, metadata: dict[str, Any], path: Path) -> None:
    context = Context()
    document = {
        "format_version": FORMAT_VERSION,
        "about": metadata,
        "model": SCHEMAS[FORMAT_VERSION].encode(model, "model", context),
    }
    members = {"model.json": json.dumps(document, indent=1).encode()}
    for name, array in context.arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[name] = buffer.getvalue()
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        for name, content in members.items():
            # ZipInfo has a constant timestamp, so equal models give equal bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def read_model(path: Path) -> tuple[PanelModel, dict[str, Any]]:
    """Return the model and the metadata that was saved with it."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MiB")
            document = json.loads(archive.read("model.json"))
            if (version := document["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {version}, and this genesel reads up to "
                    f"{FORMAT_VERSION}. Upgrade genesel."
                )
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            context = Context({name: _read_array(archive.read(name)) for name in names})
        model = SCHEMAS[version].decode(document["model"], "model", context)
        metadata = dict(document["about"])
        if model.threshold is not None:
            positive = str(metadata["settings"]["positive"])
            model = replace(model, positive=list(map(str, model.classes)).index(positive))
        _check_model(model)
        return model, metadata
    except InputError:
        raise
    except _CORRUPTION_ERRORS as error:
        raise make_corrupt_model_error(path, error) from None


def make_corrupt_model_error(path: Path, cause: Exception) -> InputError:
    return InputError(f"{path} is corrupt or is not a genesel model ({cause}). Get a new copy.")


def _read_array(content: bytes) -> NDArray[Any]:
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize != len(stream.read()):
        raise ValueError("an array does not have the size in its header")
    return np.load(io.BytesIO(content), allow_pickle=False)


def _check_model(model: PanelModel) -> None:
    """Raise ValueError for inconsistencies that span several fields."""
    profiles = model.get_profiles()
    if profiles.input_columns.max() >= profiles.n_input_genes:
        raise ValueError("a gene position exceeds the number of input genes")
    if model.normaliser.scale == "linear" and model.normaliser.transform_parameter <= 0:
        raise ValueError("the cofactor of its linear scale is not positive")
    n_features = len(model.panel) + (len(model.clinical.variables) if model.clinical else 0)
    with np.errstate(all="ignore"):
        probabilities = model.head.compute_probabilities(np.zeros((1, n_features)))
    if probabilities.shape != (1, len(model.classes)) or not np.isclose(probabilities.sum(), 1):
        raise ValueError("its head returns no probabilities")
