import pickle

from genesel import InputError
from genesel.utils.diagnostics import Diagnostic, Parameter


def test_render_replaces_parameters_but_not_user_text():
    remedy = Diagnostic(t"set {Parameter('scale', 'log')}")
    error = pickle.loads(pickle.dumps(InputError(t"Gene {'scale'!r} is {0.5:.2f}; {remedy}.")))
    assert str(error) == "Gene 'scale' is 0.50; set scale='log'."
    rendered = error.diagnostic.render(lambda parameter: f"--{parameter.name} {parameter.value}")
    assert rendered == "Gene 'scale' is 0.50; set --scale log."
