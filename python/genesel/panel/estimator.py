"""The training pipeline as one scikit-learn classifier."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from genesel import _core
from genesel.data.identifiers import clean_symbols
from genesel.data.matrix import ExpressionMatrix
from genesel.data.outcomes import ClassOutcome, Outcome
from genesel.data.samples import SampleSet
from genesel.methods.base import Method
from genesel.methods.registry import DEFAULT_METHOD
from genesel.model.archive import write_model
from genesel.model.input_checks import PreparedInput, match_training_samples, prepare_input
from genesel.model.input_profile import CLASS_QUANTILES
from genesel.model.panel_model import PanelModel
from genesel.panel.config import PanelConfig, build_config, serialise_settings
from genesel.panel.freezing import freeze_model, select_sentinel_genes, summarise_classes
from genesel.panel.table import build_panel_table
from genesel.panel.training import FittedSearch, fit_model
from genesel.utils.arrays import BoolArray, FloatArray, IntArray
from genesel.utils.diagnostics import Diagnostic, emit_warnings
from genesel.utils.errors import InputError
from genesel.utils.formatting import format_name_list
from genesel.utils.runtime import Runtime, limit_library_threads


class GenePanel(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Normalise, select a few genes and classify, learning every step from training samples.

    Parameters
    ----------
    method : str or method, default="compact"
        A name such as "epsvm", or a configured method such as `EPSVM(l1_ratio=0.9)`.
    n_genes : int, optional
        At most this many distinct genes. By default the size is chosen inside training.
    scale : {"auto", "counts", "linear", "log", "ct"}, default="auto"
        What the values are. "auto" takes it from the file format or else the values.
    include, exclude, panel : list of str, optional
        Genes that must be in the panel, must not be in it, or are the whole of it.
    reference_genes : "auto" or list of str, optional
        Normalise on a few stable genes, so that the model needs only them and its panel.
    rank : bool, default=False
        Use each gene's rank within its sample.
    normalise : {"auto", "none"}, default="auto"
        "none" takes linear, log and Ct values as already comparable between samples.
    portable : bool, default=False
        Fit a model that needs only its panel, and ignores each sample's offset and scale.
    candidates : list of str, optional
        Use only these genes, also for normalisation, such as those of a target platform.
    anova_p : float, optional
        Search only the genes whose ANOVA p-value in training is at most this.
    positive, specificity : optional
        Learn the threshold at which a screen for class `positive` has this specificity.
    annotation : mapping, optional
        Symbols by gene id, such as `Cohort.symbols`. The gene lists may then hold symbols.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads. By default all usable cores, unless an outer level is already parallel.

    Attributes
    ----------
    genes_ : list of str
        The panel, by decreasing importance.
    class_genes_ : dict
        The genes selected for each class.
    genes_needed_ : list of str
        The panel and the genes that samples are normalised on.
    table_ : DataFrame
        Each gene's symbol, class, direction, fold change, expression and stand-ins.
    scale_ : str
    threshold_ : float or None
        A probability of `positive` above this is a positive screen.
    held_out_ : dict or None
        The held-out estimate, for a model that `run` fitted.
    notes_ : list of str
        The diagnostics of the fit.
    search_diagnostics_ : object or None
        The method's record of its search, for plots. It is not saved.
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    outcome_type: ClassVar[type[Outcome]] = ClassOutcome
    horizon: float | None = None

    def __init__(
        self,
        method: str | Method = DEFAULT_METHOD,
        *,
        n_genes: int | None = None,
        scale: str = "auto",
        include: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        panel: Iterable[str] | None = None,
        reference_genes: Iterable[str] | str | None = None,
        rank: bool = False,
        normalise: str = "auto",
        portable: bool = False,
        candidates: Iterable[str] | None = None,
        anova_p: float | None = None,
        positive: Any = None,
        specificity: float | None = None,
        annotation: Mapping[str, str] | pd.Series | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.n_genes = n_genes
        self.scale = scale
        self.include = include
        self.exclude = exclude
        self.panel = panel
        self.reference_genes = reference_genes
        self.rank = rank
        self.normalise = normalise
        self.portable = portable
        self.candidates = candidates
        self.anova_p = anova_p
        self.positive = positive
        self.specificity = specificity
        self.annotation = annotation
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        batch: ArrayLike | None = None,
        clinical: pd.DataFrame | None = None,
    ) -> Self:
        """Learn the model from samples x genes.

        No inner fold divides one of `groups`. Class differences are learnt within each `batch`.
        The `clinical` variables enter the model, and genes are selected for what they add.
        """
        matrix = ExpressionMatrix.from_input(X, clinical=clinical)
        samples = SampleSet.from_input(matrix, y, groups, batch, self.horizon)
        config = build_config(self, matrix, samples)
        self.fit_config(matrix, samples, config, Runtime.from_n_jobs(self.n_jobs))
        emit_warnings(self.notes_)
        return self

    def fit_config(
        self, matrix: ExpressionMatrix, samples: SampleSet, config: PanelConfig, runtime: Runtime
    ) -> Self:
        """Run the final fit on validated input, without emitting warnings."""
        matrix = replace(matrix, symbols=self.get_symbols(matrix))
        with limit_library_threads():
            model, search = fit_model(matrix, samples, config, runtime)
            table, summaries = self._describe_panel(matrix, samples, model, search)
            sentinels = select_sentinel_genes(model, search)
            final_model = freeze_model(model, sentinels, matrix, **summaries)
        self.set_model(final_model, table, serialise_settings(self, config, matrix.genes))
        usable = search.normaliser.scaler.columns
        self.notes_ = [*config.notes, *model.notes]
        if constant := format_name_list(matrix.genes[np.setdiff1d(config.include, usable)]):
            self.notes_.append(Diagnostic(f"{constant} do not vary in training, and were dropped."))
        searched_genes = matrix.genes.to_numpy()[usable[search.searched_indices]]
        self.search_diagnostics_ = search.search.get_diagnostics(searched_genes)
        self.n_usable_genes_ = len(usable)
        self.__dict__.pop("feature_names_in_", None)
        if matrix.has_gene_names:
            self.feature_names_in_ = matrix.genes.to_numpy(dtype=object)
        return self

    def _describe_panel(
        self, matrix: ExpressionMatrix, samples: SampleSet, model: PanelModel, search: FittedSearch
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        table = build_panel_table(matrix, samples, model, search)
        return table, summarise_classes(model, matrix, samples)

    def predict_proba(self, X: ArrayLike, **options: Any) -> FloatArray:
        """Return samples x classes at equal class proportions, in the order of `classes_`.

        Parameters
        ----------
        X : samples x genes
            Genes are matched by id, or else by symbol.
        scale : str, default="auto"
            That of `X`, if it differs from the training scale.
        impute_missing : bool, default=False
            Give absent panel genes their training means instead of raising an error.
        annotation : mapping, optional
            Symbols for the ids of `X`.
        clinical : DataFrame, optional
            The clinical variables, if the model was fitted with any.
        """
        prepared = self._prepare_input(X, **options)
        return self.model_.compute_probabilities(prepared.matrix)

    def predict(self, X: ArrayLike, **options: Any) -> NDArray[Any]:
        """Return each sample's most probable class. `genesel.predict` adds flags and "no call"."""
        codes = self.predict_proba(X, **options).argmax(axis=1)
        return self.classes_[codes]

    def decision_function(self, X: ArrayLike, **options: Any) -> FloatArray:
        """Return log probabilities, or with two classes the log odds of the second."""
        scores = np.log(self.predict_proba(X, **options).clip(min=np.finfo(float).tiny))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def transform(self, X: ArrayLike, **options: Any) -> FloatArray:
        """Return the panel's normalised log2 values, with missing ones filled in.

        Genes are in the order of the training columns, as in `get_feature_names_out`.
        """
        prepared = self._prepare_input(X, **options)
        return self.model_.compute_panel_values(prepared.matrix)[:, np.argsort(self.model_.panel)]

    def compute_contributions(self, X: ArrayLike, **options: Any) -> pd.DataFrame:
        """Return each gene's part in the log odds of the predicted class over the runner-up.

        The options are those of `predict_proba`. Clinical terms follow the genes as columns.
        """
        prepared = self._prepare_input(X, **options)
        return self.model_.compute_contributions(prepared.matrix)

    def match_training_samples(self, X: ArrayLike) -> BoolArray:
        """Mark the samples that this was fitted on. None match if `X` does not fit the model."""
        matrix = ExpressionMatrix.from_input(X)
        try:
            prepared = prepare_input(self.model_, matrix, "auto", impute_missing=True)
        except InputError:
            return np.zeros(matrix.n_samples, bool)
        return match_training_samples(self.model_, prepared)

    @property
    def class_expression_(self) -> pd.DataFrame | None:
        """Quantiles of each panel gene's normalised values in each training class."""
        if (quantiles := self.model_.get_profiles().class_quantiles) is None:
            return None
        index = pd.MultiIndex.from_product(
            [self.classes_, CLASS_QUANTILES], names=["class", "quantile"]
        )
        return pd.DataFrame(quantiles.reshape(len(index), -1), index, self.genes_)

    def get_support(self, indices: bool = False) -> BoolArray | IntArray:
        """Return the mask, or the indices, of the panel among the training columns."""
        check_is_fitted(self)
        columns = np.sort(self.model_.get_profiles().input_columns[self.model_.panel])
        return columns if indices else np.isin(np.arange(self.n_features_in_), columns)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """Return the names of the columns of `transform`."""
        columns = self.get_support(indices=True)
        if input_features is None:
            return self.model_.gene_ids[np.sort(self.model_.panel)].to_numpy(dtype=object)
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)[columns]

    def _prepare_input(
        self, X: ArrayLike, scale: str = "auto", impute_missing: bool = False, **metadata: Any
    ) -> PreparedInput:
        check_is_fitted(self)
        matrix = ExpressionMatrix.from_input(X, **metadata)
        prepared = prepare_input(self.model_, matrix, scale, impute_missing)
        emit_warnings([*prepared.notes, *prepared.describe_no_calls()])
        return prepared

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model, for `genesel.load` and `genesel predict`."""
        check_is_fitted(self)
        metadata = {
            "genesel": _core.__version__,
            "settings": self.settings_,
            "table": self.table_.to_dict("list"),
            "held_out": self.held_out_,
        }
        write_model(self.model_, metadata, Path(path))

    def get_symbols(self, matrix: ExpressionMatrix | None = None) -> dict[str, str]:
        """Return the symbols of `annotation`, and those that came with `matrix`."""
        return dict(matrix.symbols if matrix else {}) | clean_symbols(self.annotation)

    def set_model(self, model: PanelModel, table: pd.DataFrame, settings: dict[str, Any]) -> Self:
        """Set the fitted attributes from a final model."""
        self.model_, self.table_, self.settings_ = model, table, settings
        self.notes_, self.search_diagnostics_ = list(model.notes), None
        self.held_out_: dict[str, Any] | None = None
        self.classes_ = model.classes
        self.n_features_in_ = model.get_profiles().n_input_genes
        self.scale_ = model.normaliser.scale
        self.threshold_ = model.threshold
        self.genes_ = model.get_gene_ids(model.panel)
        self.genes_needed_ = model.get_gene_ids(model.required_columns)
        self.class_genes_ = {
            name: model.get_gene_ids(model.panel[mask])
            for name, mask in zip(model.classes.tolist(), model.class_gene_mask, strict=True)
        }
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
