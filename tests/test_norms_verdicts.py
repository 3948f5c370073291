"""What norms do to a verdict: one measured run with a clear left focus, against made-up controls."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from support import LEFT, ball, near, sick, with_focus

from bids_epiloc.analysis.hypotheses import Answers, Searched
from bids_epiloc.analysis.labels import Label
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.norms.choosing import refuse_other_recipe
from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.norms.records import Source
from bids_epiloc.analysis.norms.site import Cohort, Control, Norms, Recipe, Scored
from bids_epiloc.analysis.pipeline import Context, conclude, with_answers
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.signatures import signatures_of
from bids_epiloc.analysis.verdict import RegionSearch
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.errors import NormsError
from bids_epiloc.ica.components import kind_of
from bids_epiloc.methods.conclusion import Follower
from bids_epiloc.settings import Settings

(EPILOC,) = load_methods(["epiloc"], [])
RIGHT_FRONT, FAR = (42, 33, 21), (-20, -80, 40)


def person(peak=FAR, margin=-5, age=30, traces=()):
    scored = Scored(1, 3.17, (Source(peak, "left" if peak[0] < 0 else "right", margin),))
    return Control(age_years=age, motion_mm=None, minutes=3.17, methods={"epiloc": scored}, traces=traces)


def site(*controls, tr_s=2.0):
    recipe = Recipe({kind: model.identity for kind, model in EPILOC.models.items()}, EPILOC.revisions, -2)
    return Norms(
        format_version=1,
        description="",
        id="site",
        made_with="",
        settings=Settings(),
        methods={"epiloc": recipe},
        cohorts=(Cohort(Protocol(tr_s), controls),),
    )


def measured(scan):
    return measure_runs([Run.of("run-1", scan, 30)], [EPILOC], Settings(), brief=True)[0]


@pytest.fixture(scope="module")
def run():
    return measured(sick())


@pytest.fixture(scope="module")
def both():
    return measured(with_focus(sick(), RIGHT_FRONT, seed=5))


def judged(run, norms, age=30, method=EPILOC, **given):
    outlines, labels = run.findings["epiloc"].outlines, []
    for name, label in given.items():
        outline = outlines[kind_of(name)]
        labels.append(Label("epiloc", "run-1", name, outline.identity, label, signatures_of(outline, 0)[name]))
    return conclude(method, [replace(run, age_years=age)], Context("01", labels=labels, norms=norms)).verdict


def margin_of(run):
    return judged(run, None).unadjusted.sources[0].margin


def test_a_focus_stands_against_controls_whose_quirk_lies_opposite(run):
    verdict = judged(run, site(*[person()] * 30, *[person((57, -18, -12), 50)] * 10))
    assert verdict.verdict == "localized" and near(verdict.focus.peak_mni, LEFT)
    assert "higher than all 40 of your controls (p = 0.024)" in verdict.reason
    assert (verdict.norms.controls, verdict.norms.p, verdict.norms.left_out) == (40, 1 / 41, False)
    assert verdict.unadjusted == judged(run, None).unadjusted and run.local is None


@pytest.mark.parametrize(
    ("others", "why"),
    [([person(LEFT, 50)] * 4, "4 of your 24 controls have a source here"), ([person(FAR, 50)], "the threshold")],
)
def test_what_the_norms_withhold_is_a_lead(run, others, why):
    verdict = judged(run, site(*[person(RIGHT_FRONT)] * 20, *others))
    lead = verdict.candidates[0]
    assert (verdict.verdict, verdict.focus, verdict.findings) == ("none", None, [])
    assert lead.grade == "lead" and near(lead.peak_mni, LEFT) and why in lead.reasons[0] and lead.score < 0.5
    assert "The norms withheld a strong source" in verdict.reason and verdict.norms.p > 0.05
    assert verdict.lateralisation.side != "right"


def test_a_focus_beside_the_sites_quirk_is_named_but_a_raised_threshold_makes_no_one_answer(both):
    plain = judged(both, None)
    between = sum(source.margin for source in plain.unadjusted.sources[:2]) / 2
    raised = judged(both, site(*[person()] * 20, person(FAR, between)))
    assert (plain.verdict, raised.verdict) == ("ambiguous", "ambiguous") and raised.candidates[1].score < 0.5
    verdict = judged(both, site(*[person()] * 20, *[person(RIGHT_FRONT, 50)] * 4))
    assert near(verdict.focus.peak_mni, LEFT) and near(verdict.leads[0].peak_mni, RIGHT_FRONT)


class Linking(type(EPILOC)):
    """It says that each of its candidates follows every other."""

    def conclude(self, runs):
        found = super().conclude(runs)
        spread = tuple(Follower(own.cluster, 1, 0) for own in found.candidates)
        return replace(found, candidates=tuple(replace(own, spread=spread) for own in found.candidates))


def test_a_place_that_shares_the_focuss_time_course_is_not_explained_away(both):
    verdict = judged(both, site(*[person()] * 20, *[person(RIGHT_FRONT, 50)] * 4), method=Linking(EPILOC.models))
    assert (verdict.verdict, verdict.lateralisation.side) == ("ambiguous", None)


def test_a_quirk_of_the_site_supports_no_hypothesis(run):
    region = ball(grid.world(np.arange(np.prod(grid.SHAPE))), LEFT).reshape(grid.SHAPE) > 0.5
    found = RegionSearch(peak_mni=LEFT, region="", height=9, needed=3, p=0.001, opposite=1, rest=2, searched=1)
    answers = Answers((Searched("left", region, found),))
    for peak, support in ((FAR, "supported"), (LEFT, "neutral")):
        analysis = conclude(EPILOC, [run], Context("01", norms=site(*[person(peak, 50)] * 4)))
        (record,) = with_answers(analysis, answers).verdict.hypotheses
        assert record.support == support and ("4 of your 4 controls" in record.evidence) == (peak == LEFT)


def test_enough_controls_lower_a_sites_own_threshold_and_fewer_do_not(run):
    strict = EPILOC.with_threshold(EPILOC.threshold + margin_of(run) + 1)
    plain, few, enough = (
        judged(run, own, method=strict) for own in (None, site(*[person()] * 18), site(*[person()] * 19))
    )
    assert [own.verdict for own in (plain, few, enough)] == ["none", "none", "localized"]
    assert enough.candidates[0].score == pytest.approx(0.731, abs=0.01)
    assert any("It takes 19 controls" in note for note in few.notes) and few.norms.p == 1 / 19


def test_a_member_is_known_by_their_run_and_left_out(run):
    verdict = judged(run, site(*[person()] * 19, person(LEFT, margin_of(run), traces=(run.check.trace[12:],))))
    assert verdict.verdict == "localized" and "all 19 of your other controls" in verdict.reason
    assert (verdict.norms.controls, verdict.norms.left_out) == (19, True)


def test_enough_children_lift_the_age_limit_for_their_ages_alone(run):
    children = [person(age=8 + index / 5) for index in range(20)]
    norms = site(*children, *[person(margin=50)] * 3)
    child = judged(run, norms, age=10)
    assert child.verdict == "localized" and child.norms.age_limit_lifted and child.norms.controls == 20
    assert any("has not been measured" in note for note in child.notes)
    assert judged(run, norms, age=30).norms.controls == 3
    for age, own in ((3, norms), (7.2, norms), (14, norms), (10, site(*children[:18], *[person()] * 30))):
        verdict = judged(run, own, age=age)
        assert (verdict.verdict, verdict.norms.p, verdict.candidates[0].grade) == ("unassessable", None, "lead")
        assert any("would lift the limit" in note for note in verdict.notes)
    with pytest.raises(NormsError, match="age group"):
        judged(run, site(*children), age=30)


def test_a_reviewer_can_reject_a_finding_and_confirm_a_lead(run):
    source = judged(run, None).candidates[0].components[0].component
    rejected = judged(run, site(*[person()] * 19), **{source: "rsn"})
    assert rejected.focus is None and rejected.norms.p >= rejected.automatic.norms.p == 1 / 20
    assert rejected.unadjusted == judged(run, None).unadjusted
    confirmed = judged(run, site(*[person(LEFT, 50)] * 19), **{source: "soz"})
    assert confirmed.is_reviewers and near(confirmed.focus.peak_mni, LEFT) and confirmed.automatic.verdict == "none"


def test_norms_of_another_protocol_setting_model_or_release_are_refused(run):
    norms = site(person(), person())
    with pytest.raises(NormsError, match=r"run-1 has another protocol than the norms: TR 2 s against 0\.8 s"):
        judged(run, site(person(), tr_s=0.8))
    own_model = type(EPILOC)({**EPILOC.models, "epiloc": replace(EPILOC.model, identity="ours")})
    older = msgspec.structs.replace(norms.methods["epiloc"], revisions=(0,))
    for own, methods, settings, said in (
        (norms, [EPILOC], Settings(smoothing_fwhm_mm=4), "smoothing_fwhm_mm 6.0 against 4"),
        (norms, [own_model], Settings(), "another epiloc model"),
        (norms, load_methods(["epik"], []), Settings(), "not epik"),
        (msgspec.structs.replace(norms, methods={"epiloc": older}), [EPILOC], Settings(), "scores differ"),
    ):
        with pytest.raises(NormsError, match=said):
            refuse_other_recipe(own, methods, settings)
    refuse_other_recipe(norms, [EPILOC, *load_methods(["eeg"], [])], Settings(template="MNIInfant"))
