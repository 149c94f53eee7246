import numpy as np

from pybridge.data.rows import Rows
from pybridge.models.learners.folds import Folds


def shares(folds, split=0):
    return np.array(list(folds.held_out(split)))


def test_each_row_is_held_out_once_and_each_fold_gets_its_share_of_a_rare_arm():
    arm = (np.arange(200) < 10) * 1.0
    held = shares(Folds(Rows(arm[:, None]), arm))
    assert (held.sum(axis=0) == 1).all()
    assert (held @ arm == 2).all()


def test_the_seed_and_the_split_change_the_folds_but_the_labels_do_not():
    arm = np.arange(99) % 3
    rows = Rows(np.zeros((99, 1)))
    assert (shares(Folds(rows, arm)) == shares(Folds(rows, 7 - arm))).all()
    assert (shares(Folds(rows, arm)) != shares(Folds(rows, arm, seed=1))).any()
    assert (shares(Folds(rows, arm)) != shares(Folds(rows, arm), split=1)).any()
    assert Folds(rows).splits > Folds(Rows(np.zeros((20_000, 1)))).splits == 1


def test_clusters_stay_whole_unless_a_predictor_is_confined_to_them():
    cluster = np.arange(120) // 6
    folds = Folds(Rows(np.zeros((120, 1)), None, cluster))
    assert (np.ptp(shares(folds).reshape(5, 20, 6), axis=2) == 0).all()
    assert folds.for_predictor(np.arange(120.0) % 4) is folds
    assert folds.for_predictor(np.arange(120.0) // 3).clusters is None
    assert Folds(Rows(np.zeros((120, 1)), None, cluster), whole_clusters=False).clusters is None


def test_a_counted_row_is_dealt_copy_by_copy():
    counts = np.array([1.0, 3, 10, 101])
    held = shares(Folds(Rows(np.zeros((4, 1)), counts), counted=True)) * counts
    np.testing.assert_allclose(held, held.round(), atol=1e-8)
    np.testing.assert_allclose(held.sum(axis=0), counts)
    assert np.ptp(held, axis=0).max() < 1.001
