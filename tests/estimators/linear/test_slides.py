import joblib
import numpy as np
import pandas as pd

from benchmarks import slides


def test_the_study_favours_g_regression_on_any_number_of_workers():
    alone = slides.study({20: 50}, seed=0)
    with joblib.parallel_config(n_jobs=2):
        pd.testing.assert_frame_equal(slides.study({20: 50}, seed=0), alone)
    assert (np.exp(alone[list(slides.RIVALS)].mean()) > 2).all()
    assert slides.ratio_table(alone, slides.SLIDES["true"]).count("\n| ") == 13
    assert "| adj.O | 1 | 0 (0) |" in slides.share_table(alone)
