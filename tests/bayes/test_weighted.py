import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.bayes.calibration import calibrate
from spamnb.bayes.estimators import estimate
from spamnb.bayes.groups import POOLS
from spamnb.bayes.model import Model
from spamnb.bayes.ordering import learning_order, mix_has_shifted
from spamnb.bayes.pools import pool_scores
from spamnb.settings import METHODS, Settings
from tests.bayes.arrays import bags_from, fitted, posteriors, topics

seeds = st.integers(0, 10_000)


def empty(matrix, classes=2, **changes):
    model = Model.empty(Settings().changed(changes), classes, np.arange(matrix.shape[1]))
    return model, bags_from(matrix, model.settings)


def state_of(model):
    totals = model.counts.totals
    return [
        array.tolist() for array in (model.counts.table, totals.messages, totals.amounts, totals.vocabulary)
    ]


@pytest.mark.parametrize("changes", [{}, {"m_estimate": 5}])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_held_out_score_is_the_score_from_just_before_learning(changes, classes):
    matrix, labels = topics(1, classes, messages=40)
    matrix[20] = 0
    model, bags = empty(matrix, classes, **changes)
    held_out = model.learn(bags, labels).held_out
    for row in (15, 20, 39):
        earlier, one = empty(matrix, classes, **changes)[0], bags.between(row, row + 1)
        earlier.learn(bags.between(0, row), labels[:row])
        scores = pool_scores(*estimate(earlier.settings, earlier.counts, one).by_group(one))[0][:, 0]
        assert held_out[row] == pytest.approx(scores - scores[0], abs=1e-9)
    assert np.isnan(held_out[0]).all()


@given(seeds, st.sampled_from(METHODS), st.integers(0, 30))
def test_learning_in_two_runs_equals_learning_in_one(seed, method, cut):
    matrix, labels = topics(seed, messages=30, words=20)
    (whole, bags), (parts, _) = empty(matrix, method=method), empty(matrix, method=method)
    whole.learn(bags, labels)
    parts.learn(bags.between(0, cut), labels[:cut])
    parts.learn(bags.between(cut, 30), labels[cut:])
    assert state_of(parts) == state_of(whole)
    assert parts.baseline() == pytest.approx(whole.baseline())


@given(seeds, st.sampled_from(METHODS), st.integers(1, 29))
def test_unlearning_restores_the_counts_exactly(seed, method, cut):
    matrix, labels = topics(seed, messages=30, words=20)
    model, bags = empty(matrix, method=method)
    model.learn(bags.between(0, cut), labels[:cut])
    before = state_of(model)
    weights = model.learn(bags.between(cut, 30), labels[cut:]).weights
    model.unlearn(bags.between(cut, 30), labels[cut:], weights)
    assert state_of(model) == before


@given(seeds, st.sampled_from(METHODS), st.integers(2, 4))
def test_the_parts_of_an_explanation_add_up_to_the_logits(seed, method, classes):
    matrix, labels = topics(seed, classes, messages=200, words=20)
    model = fitted(matrix, labels, method=method)
    one = bags_from(matrix[:1], model.settings)
    parts = model.explain(one).sum(axis=1) + model.baseline()
    assert parts == pytest.approx(model.logits(one)[0])


def test_a_token_counts_once_however_often_it_is_repeated():
    matrix, labels = topics(2)
    model = fitted(matrix, labels)
    assert (posteriors(model, matrix * 50) == posteriors(model, matrix)).all()


def test_a_label_that_the_model_flatly_contradicts_is_doubted_unless_trusted():
    matrix, labels = topics(3, messages=300, words=400)
    weights = []
    for trusted in (False, True):
        model, bags = empty(matrix)
        model.learn(bags, labels)
        weights += model.learn(bags.between(0, 1), 1 - labels[:1], [trusted]).weights.tolist()
    assert weights[0] < 400 and weights[1] > 900


def test_good_words_count_for_nothing_when_all_else_says_spam():
    known = np.full((2, 6), 100.0)
    likelihoods = np.zeros((2, 2, 6))
    likelihoods[1] = [[-40, 20, 20, 0, 0, 0], [-40, -5, 0, 0, 0, 0]]
    padded, honest = pool_scores(likelihoods, known)[1][:, 0]
    assert padded == 0 < honest


def test_calibration_recovers_the_true_probabilities():
    random = np.random.default_rng(4)
    scores = np.zeros((1500, 2, POOLS))
    scores[:, 1, 0] = random.normal(0, 2, 1500)
    truth = 1 / (1 + np.exp(-(0.7 * scores[:, 1, 0] - 1)))
    labels = (random.random(1500) < truth).astype(np.int64)
    logits = calibrate(scores, labels, np.bincount(labels)).logits(scores)
    assert np.abs(1 / (1 + np.exp(logits[:, 0] - logits[:, 1])) - truth).max() < 0.06


def test_classes_that_do_not_overlap_in_time_are_dealt_out_evenly():
    labels = np.array([0] * 60 + [1] * 30)
    order = learning_order(labels)
    assert [labels[order][start : start + 30].sum() for start in (0, 30, 60)] == [10, 10, 10]
    assert order[labels[order] == 0].tolist() == list(range(60))


def test_classes_that_overlap_stay_in_arrival_order():
    assert learning_order(np.array([0] * 500 + [0, 1, 0] * 60)).tolist() == list(range(680))


def test_the_order_never_ends_on_mostly_spam():
    labels = np.array([0, 1] * 150 + [1] * 450)
    assert labels[learning_order(labels)][-100:].sum() == 80


def test_a_class_that_ends_early_is_spread_to_the_end():
    labels = np.array([0, 1] * 500 + [1] * 1000)
    assert labels[learning_order(labels)][-100:].sum() == 75


@pytest.mark.parametrize(
    ("before", "now", "shifted"),
    [([500, 0], [500, 200], True), ([500, 0], [5000, 0], False), ([50, 50], [500, 400], False)],
)
def test_the_mix_shifts_when_one_class_outgrows_another(before, now, shifted):
    assert mix_has_shifted(np.array(before), np.array(now)) is shifted
