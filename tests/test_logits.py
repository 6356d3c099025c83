import numpy as np
import pytest
from scipy import special

from whatwhere import logits

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_each_function_is_scipys_even_far_out(kind):
    values = np.array([[-2000, -30, -1, 0], [1e-3, 2, 30, 2000]], kind)
    shares = np.array([0, 1e-9, 0.35, 0.999, 1], kind)
    cases = [("expit", values), ("log_expit", values), ("logit", shares)]
    cases += [(name, values, axis) for name in ("softmax", "log_softmax") for axis in (0, 1, None)]
    for name, *given in cases:
        ours, theirs = (getattr(module, name)(*given) for module in (logits, special))
        assert ours.dtype == kind
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-12, err_msg=name)
