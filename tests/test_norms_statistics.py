"""The arithmetic of norms, on made-up scores and values."""

import numpy as np
import pytest
from scipy import stats

from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.norms.records import Source
from bids_epiloc.analysis.norms.site import Control, Scored
from bids_epiloc.analysis.norms.yardstick import Yardstick, data_ratio
from bids_epiloc.analysis.norms.zscores import Design, Sums

QUIRK, ELSEWHERE = (-45, -70, 30), (50, 10, -25)


def at(peak, margin):
    return Source(peak, "left" if peak[0] < 0 else "right", margin)


def control(*sources):
    return Scored(1, 5.0, sources)


def drawn(rng):
    """A healthy person's sources. A third of people have a strong quirk, in one of two places."""
    chance = [at(tuple(rng.integers(-60, 60, 3)), rng.gumbel(-4, 1)) for _ in range(2)]
    quirk = at((QUIRK, (30, 50, 20))[rng.random() < 0.2], rng.normal(5, 3))
    return control(*chance, *([quirk] if rng.random() < 1 / 3 else []))


@pytest.mark.parametrize("count", [5, 19, 40])
def test_p_is_valid_and_false_alarms_are_held_whoever_the_controls_are(count):
    """Each of a site's people in turn is the one who is tested. The bounds then hold exactly, at every site."""
    rng, alarms = np.random.default_rng(count), []
    for _ in range(12):
        site = [drawn(rng) for _ in range(count + 1)]
        pairs = [(Yardstick([other for other in site if other is not own]), own.sources) for own in site]
        p = np.sort([yardstick.p(sources) for yardstick, sources in pairs])
        assert np.all(p >= np.arange(1, count + 2) / (count + 1) - 1e-9)
        alarms.append(sum(any(map(yardstick.passes, sources)) for yardstick, sources in pairs))
    assert max(alarms) == 1


def test_a_place_counts_for_less_only_where_two_controls_have_a_source():
    quiet = [control(at((40, -20, 50), -5))] * 37
    yardstick = Yardstick([*quiet, control(at(QUIRK, 6)), control(at(QUIRK, 5)), control(at((6, 40, 0), -1))])
    assert (yardstick.discount(at(QUIRK, 0)), yardstick.controls_at(at(QUIRK, 0))) == (8, 2)
    assert yardstick.discount(at((45, -70, 30), 0)) == yardstick.discount(at((6, 40, 0), 0)) == 0
    assert yardstick.controls_at(at((-6, 40, 0), 0)) == 0
    assert yardstick.needed() == 6  # each of the two has only one other, so neither is discounted
    yardstick = Yardstick([*yardstick.controls[1:], control(at(QUIRK, 3))])
    assert yardstick.needed() == -1
    assert yardstick.passes(at(ELSEWHERE, -0.9)) and yardstick.passes(at(QUIRK, 7.1))
    assert not yardstick.passes(at(QUIRK, 6.9))
    assert [yardstick.p(own) for own in ([at(ELSEWHERE, 1)], [at(ELSEWHERE, -1)], [])] == [1 / 41, 3 / 41, 1]


def test_a_tie_with_the_controls_does_not_pass():
    for source in (at(QUIRK, margin / 1000) for margin in range(1, 2000, 37)):
        yardstick = Yardstick([control(source)] * 6)
        assert not yardstick.passes(source) and yardstick.p([source]) == 1


def test_the_threshold_falls_only_with_19_controls_and_a_control_may_pass_it_only_with_many():
    clean, loud = control(at(QUIRK, -6)), control(at(ELSEWHERE, 3))
    assert [Yardstick([clean] * count).needed() for count in (1, 18, 19)] == [0, 0, -2]
    assert Yardstick([clean] * 19, lowest=0).needed() == 0
    assert [Yardstick([loud, *[clean] * count]).needed() for count in (3, 74, 76)] == [3, 3, -2]
    assert stats.binom.cdf(Yardstick([clean] * 500).allowed, 500, 0.05) <= 0.1


def test_more_runs_longer_runs_and_shorter_runs_need_a_higher_score():
    controls = [control(at((40, -20, 50), 1)), *[control(at(QUIRK, -4))] * 19]
    assert [data_ratio(*own, controls) for own in ((1, 5), (3, 15), (1, 20), (1, 2.5))] == [1, 3, 4, 2]
    assert data_ratio(1, 5, [Scored(3, 15, ())]) == 1
    yardstick = Yardstick(controls, data_ratio=4)
    assert (needed := yardstick.needed()) == pytest.approx(-2 + 2 * (1 + np.log(4) + 2))
    assert [yardstick.p([at(ELSEWHERE, needed + step)]) for step in (-0.01, 0.01)] == [2 / 21, 1 / 21]


def sums_of(people, values, design):
    sums = Sums(np.zeros((3, 3, values.shape[-1])), np.zeros((3, *values.shape[1:])), np.zeros(values.shape[1:]))
    for person, own in zip(people, values, strict=True):
        sums.add(design.row(person.age_years, person.motion_mm), own)
    return sums


def aged(ages, motions):
    pairs = zip(ages, motions, strict=True)
    return [Control(age_years=age, motion_mm=mm, minutes=5, methods={}, traces=()) for age, mm in pairs]


def test_z_scores_of_few_controls_are_students_t_for_one_case():
    rng = np.random.default_rng(0)
    people, values, person = aged(range(30, 36), [0.1] * 6), rng.normal(size=(6, 3, 2)), rng.normal(0, 4, (3, 2))
    values[0, :, 1] = np.nan
    design = Design(people)
    z = sums_of(people, values, design).z_scores(design.row(33, 0.2), design.used_for(33, 0.2), person)
    for measure, place in np.ndindex(3, 2):
        test = stats.ttest_ind([person[measure, place]], values[place:, measure, place], alternative="greater")
        assert z[measure, place] == pytest.approx(stats.norm.isf(test.pvalue), abs=1e-4)


def test_z_scores_are_standard_normal_after_age_and_motion_and_a_member_comes_out_whole():
    rng = np.random.default_rng(1)
    ages, motions = np.r_[rng.uniform(20, 60, 22), 62], np.r_[rng.uniform(0.05, 0.3, 22), 0.3]
    values = rng.normal(size=(23, 3, 2000)) + (0.2 * ages + 3 * np.log(motions + 0.01))[:, None, None]
    design = Design(people := aged(ages, motions))
    row, others, member = design.row(62, 0.3), sums_of(people[:-1], values[:-1], design), values[-1]
    z = others.z_scores(row, design.used_for(62, 0.3), member)
    assert stats.kstest(z.ravel(), "norm").pvalue > 0.01
    assert design.used_for(None, 0.3).tolist() == [True, False, True]
    assert others.z_scores(row, design.used_for(None, None), member).mean() > 1
    everyone = sums_of(people, values, design)
    everyone.add(row, member, sign=-1)
    np.testing.assert_allclose(everyone.z_scores(row, design.used_for(62, 0.3), member), z, atol=1e-6)


def test_protocols_differ_only_in_what_both_know():
    site = Protocol(2.0, 0.03, magnetic_field_strength=3, manufacturers_model_name="Prisma_fit")
    assert not Protocol(1.97, None, 80, 2.89, manufacturers_model_name="Prisma Fit").differences(site)
    assert Protocol(0.8, 0.03, manufacturers_model_name="Skyra").differences(site) == [
        "TR 0.8 s against 2 s",
        "scanner Skyra against Prisma_fit",
    ]
