import pytest

from genesel import EPSVM, SVMRFE, InputError
from genesel.methods.registry import METHODS, create_method, get_method_name


@pytest.mark.parametrize("name", METHODS)
def test_created_method_maps_back_to_its_name(name):
    assert get_method_name(create_method(name)) == name


def test_name_depends_on_registered_parameters_only():
    assert get_method_name(EPSVM(0.9, calibrate=False)) == "esvm"
    assert get_method_name(SVMRFE(step=2)) == "SVMRFE"


def test_unknown_name_raises_input_error():
    with pytest.raises(InputError, match=r"method must be one of compact, .* not 'lasso'"):
        create_method("lasso")
