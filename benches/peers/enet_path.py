"""Elastic-net paths of other libraries. glmnet and adelie are timed inside their own processes.

Run as a module, this file is the adelie process, whose environment need not contain genesel.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from support.timing import measure_times

L1_RATIO = 0.5
REPEATS = 3
# benches/run installs both peers, and sets ADELIE_PYTHON.
COMMANDS = {"glmnet": ["Rscript", "peers/glmnet_path.R"]}
if "ADELIE_PYTHON" in os.environ:
    COMMANDS["adelie"] = [os.environ["ADELIE_PYTHON"], "-m", "peers.enet_path"]


def measure_peer_path(peer, X, y, alphas):
    """Return the CPU seconds of each warm run, and the coefficients as genes x alphas."""
    with tempfile.TemporaryDirectory() as directory:
        for name, values in {"X": X.T, "y": y, "alphas": alphas}.items():
            np.ascontiguousarray(values, np.float64).tofile(Path(directory, name))
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = [*COMMANDS[peer], directory, str(L1_RATIO), str(REPEATS)]
        subprocess.run(command, check=True, env=environment, cwd=Path(__file__).parents[1])
        coefficients = np.fromfile(Path(directory, "coefficients")).reshape(len(alphas), -1).T
        return np.fromfile(Path(directory, "times")).tolist(), coefficients


def measure_sklearn_path(X, y, alphas):
    from sklearn.linear_model import enet_path

    options = {"l1_ratio": L1_RATIO, "alphas": alphas, "tol": 1e-5, "max_iter": 100_000}
    return measure_times(lambda: enet_path(X, y, **options)[1], 1)


def run_adelie(directory, l1_ratio, repeats):
    import adelie

    X, y, alphas = (np.float32(np.fromfile(directory / name)) for name in ("X", "y", "alphas"))
    X = X.reshape(-1, len(y)).T
    options = {"intercept": False, "early_exit": False, "tol": 1e-11, "progress_bar": False}

    def fit_path():
        loss = adelie.glm.gaussian(y)
        return adelie.grpnet(X, loss, alpha=l1_ratio, lmda_path=alphas, **options).betas

    times, coefficients = measure_times(fit_path, repeats + 1)
    np.array(times[1:]).tofile(directory / "times")
    coefficients.toarray().astype(np.float64).tofile(directory / "coefficients")


if __name__ == "__main__":
    run_adelie(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]))
