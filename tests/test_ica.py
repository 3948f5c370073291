from dataclasses import replace

import numpy as np
import pytest
from support import SHARED, ball, healthy, needs_data

from bids_epiloc.anatomy import grid
from bids_epiloc.features.temporal import correlations
from bids_epiloc.ica import fastica
from bids_epiloc.ica.decomposition import decompose
from bids_epiloc.ica.mixture import fit_mixture
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.settings import Settings
from bids_epiloc.simulation.controls import find_people
from bids_epiloc.workflow.reading import read_preprocessed


@pytest.fixture(scope="module")
def phantom():
    rng, scan = np.random.default_rng(0), healthy()
    xyz = grid.world(np.flatnonzero(scan.mask))
    maps, courses = np.array([ball(xyz, centre, 14) for centre in rng.choice(xyz, 15)]), rng.normal(size=(95, 15))
    data = 1000 + 15 * courses @ maps + rng.normal(0, 10, scan.data.shape)
    return clean(replace(scan, data=data.astype(np.float32)), Settings(high_pass_hz=0)), courses


def test_planted_sources_come_back_with_their_number_and_sign(phantom):
    ica = decompose(phantom[0], None, 0)
    assert 15 <= len(ica.maps) <= 18 and ica.fit.converged
    assert correlations(phantom[1], ica.mixing).max(axis=1).min() > 0.9
    assert ica.mixing.std(axis=0) == pytest.approx(1, abs=1e-4)


def test_the_same_seed_gives_the_same_result(phantom):
    assert np.array_equal(decompose(phantom[0], 12, 5).maps, decompose(phantom[0], 12, 5).maps)


def test_the_order_is_bounded_and_a_failure_to_converge_is_recorded(phantom, monkeypatch):
    monkeypatch.setattr(fastica, "MAX_ITERATIONS", 1)
    ica = decompose(phantom[0], 500, 0)
    assert (len(ica.maps), ica.fit.converged, ica.fit.attempts) == (92, False, fastica.MAX_ATTEMPTS)


def test_the_mixture_finds_the_background_and_the_tail():
    rng = np.random.default_rng(0)
    z, thresholds = fit_mixture(np.concatenate([rng.normal(0, 1, 57000), rng.gamma(16, 0.4, 3000)])[None] * 3 + 2)
    assert (z[0, :57000].mean(), z[0, :57000].std()) == pytest.approx((0, 1), abs=0.03)
    assert thresholds[0, 1] == pytest.approx(3.3, abs=0.3) and thresholds[0, 0] < -3


@needs_data
def test_order_and_time_courses_follow_melodic():
    ratios, medians = [], []
    for person in find_people(SHARED / "real-mni", Filters()):
        as_melodic_saw_it = read_preprocessed(person.session.dataset, person.session.runs[0], Settings()).scan
        run = clean(as_melodic_saw_it, Settings())
        first, second = (np.loadtxt(SHARED / f"melodic/sub-{person.label}_run-1/mix_seed{n}.txt") for n in (1, 2))
        repeatable = first[:, np.abs(correlations(first, second)).max(axis=1) > 0.95]
        ica = decompose(run, first.shape[1], 0)
        ratios.append(ica.fit.estimated_order / first.shape[1])
        medians.append(np.median(np.abs(correlations(repeatable, ica.mixing)).max(axis=1)))
    print("Order over MELODIC's:", np.round(ratios, 2), "Median |r|:", np.round(medians, 3))
    assert len(ratios) == 5 and np.sum(np.abs(np.subtract(ratios, 1)) <= 0.3) >= 4
    assert min(medians) >= 0.92
