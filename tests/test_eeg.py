"""The EEG-informed method, and the discharges beside the blind ones."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from heads import add_electrodes
from nilearn.glm import compute_contrast
from nilearn.glm.first_level import compute_regressor, run_glm
from support import LEFT, add_run, app, ball, contents, dataset, healthy, image_of, near, read_tsv, verdict, write

import bids_epiloc
from bids_epiloc.analysis.events import Acquisition, Events, marks_of
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.pipeline import Context, conclude
from bids_epiloc.analysis.runs import Run
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.errors import DataError
from bids_epiloc.features.discharges import Discharges, agreement
from bids_epiloc.features.glm import Glm
from bids_epiloc.inputs.events import find_discharges
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.settings import Settings

RIGHT = (57, -18, -12)
SPIKES = (11.0, 29.0, 36.0, 62.0, 87.0, 93.0, 121.0, 148.0, 171.0)
OTHERS = (19.0, 47.0, 52.0, 75.0, 104.0, 133.0, 139.0, 160.0)


def responding(scan, centre, onsets, size=0.03, peak_s=5):
    lags = (np.arange(len(scan.data))[:, None] * scan.tr_s - np.array(onsets) - peak_s + 5).clip(0) / 5
    weight = ball(grid.world(np.flatnonzero(scan.mask)), centre) * scan.baseline
    change = size * np.outer(np.sum(lags**5 * np.exp(5 * (1 - lags)), axis=1), weight)
    return replace(scan, data=scan.data + change.astype(np.float32))


def marked(onsets, volumes=95):
    return Discharges(0, volumes, tuple(onsets), (0.0,) * len(onsets), ("spike",) * len(onsets))


def eeg(scan, **types):
    rows = [(onset, 0.0, name) for name, onsets in types.items() for onset in onsets]
    run = replace(Run.of("run", scan, age_years=6), events={"run": Events(*zip(*rows, strict=True))})
    (method,) = load_methods(["eeg"], [])
    return conclude(method, measure_runs([run], [method], Settings(), brief=True), Context("01")).verdict


def table(onsets, trial_type="spike"):
    return pd.DataFrame({"onset": onsets, "duration": 0, "trial_type": trial_type}).to_csv(sep="\t", index=False)


@cache
def cleaned():
    return clean(responding(healthy(0), LEFT, SPIKES), Settings())


def test_responses_are_nilearns_and_peak_when_they_say():
    burst = Discharges(0, 400, (20.0, 90.0), (1.0, 8.0), ("a", "a"))
    theirs = compute_regressor(np.array([[20, 90], [1, 8], [1, 1.0]]), "spm", np.arange(400) * 0.5)[0][:, 0]
    assert np.corrcoef(burst.responses(0.5)[:, 1], theirs)[0, 1] > 0.999
    assert (marked([20.0], 400).responses(0.5).argmax(axis=0) * 0.5).tolist() == [23, 25, 27, 29]


def test_the_t_map_is_nilearns():
    glm, regressor = Glm.of(cleaned()), marked(SPIKES).responses(2.0)[:, [1]]
    design = np.hstack([regressor, glm.confounds])
    fitted = run_glm(cleaned().data[:, ::20].astype(float), design, noise_model="ar1", bins=20)
    theirs = compute_contrast(*fitted, np.eye(design.shape[1])[0], "t").stat()
    assert theirs.max() > 8 and np.percentile(np.abs(glm.t_maps(regressor)[::20, 0] - theirs), 99.9) < 0.01


def test_spoilt_volumes_do_not_count():
    spoilt = np.isin(np.arange(95), [8, 17, 33, 34])
    run, regressor = replace(cleaned(), scan=replace(cleaned().scan, spoilt=spoilt)), marked(SPIKES).responses(2.0)
    wild = replace(run, data=run.data + np.float32(50) * spoilt[:, None])
    first, second = (Glm.of(own, mask=run.mask & (np.indices(grid.SHAPE)[2] == 20)) for own in (run, wild))
    assert np.percentile(np.abs(first.t_maps(regressor) - second.t_maps(regressor)), 99) < 0.02


def test_a_late_fall_is_found_in_a_child():
    scan = responding(healthy(1), RIGHT, SPIKES, -0.03, peak_s=9)
    found = eeg(scan, spike=SPIKES)
    assert found.verdict == "localized" and near(found.focus.peak_mni, RIGHT) and "leads the second" in found.reason
    assert found.candidates[0].agreement.peak_s == 9 and "falls" in found.candidates[0].reasons[0]


def test_two_types_on_two_sides_name_no_side():
    found = eeg(responding(responding(healthy(0), LEFT, SPIKES), RIGHT, OTHERS, 0.02), left=SPIKES, right=OTHERS)
    assert (found.verdict, found.pattern, found.lateralisation.side) == ("ambiguous", "bilateral", None)
    assert {(own.side, own.agreement.trial_type) for own in found.findings} == {("left", "left"), ("right", "right")}


def test_a_networks_fall_is_not_the_focus_however_deep():
    scan = responding(healthy(0), LEFT, SPIKES, 0.015)
    for centre in [(-45, -66, 33), (45, -66, 33)]:
        scan = responding(scan, centre, SPIKES, -0.05)
    found = eeg(scan, spike=SPIKES)
    assert near(found.focus.peak_mni, LEFT) and "withheld is higher" in found.reason
    assert found.leads[0].strength.value > found.candidates[0].strength.value


def test_a_two_sided_rise_names_no_side_and_the_cerebellum_no_place():
    scan = responding(healthy(0), LEFT, SPIKES, 0.02)
    for centre, size in [((12, -87, 15), 0.035), ((-12, -87, 15), 0.032), ((30, -66, -33), 0.06)]:
        scan = responding(scan, centre, SPIKES, size)
    found = eeg(scan, spike=SPIKES)
    assert (found.verdict, found.lateralisation.side) == ("ambiguous", None)
    assert any(near(own.peak_mni, LEFT) for own in found.findings)
    assert "cerebellum" in {own.lobe for own in found.leads} - {own.lobe for own in found.findings}


def test_agreement_is_significant_by_chance_once_in_twenty_at_most():
    rng = np.random.default_rng(0)
    courses = cleaned().data[:, rng.integers(cleaned().data.shape[1], size=150)].T
    chance = [agreement(course, [marked(rng.uniform(0, 180, 8))], 2.0).p for course in courses]
    assert np.mean(np.array(chance) < 0.05) <= 0.07
    true = agreement(marked(SPIKES).responses(2.0)[:, 2], [marked(SPIKES)], 2.0)
    assert (true.r, true.peak_s) == (1, 7) and true.p < 0.01


def test_discharges_are_placed_in_each_joined_run():
    events = {name: Events((1.0, 30.0, 500.0), (0.0,) * 3, ("a",) * 3) for name in "xyz"}
    marks = marks_of(events, [Acquisition("x", 5, 100), Acquisition("z", 0, 90)], 2.0, False)
    assert [(own.first_volume, own.onsets_s) for own in marks.stretches] == [(0, (20,)), (100, (1, 30))]
    assert "2 of the 3 discharges of x lie outside" in marks.notes[0]
    in_ms = marks_of({"x": Events((90.0, 9e3, 5e4), (0.0,) * 3, ("a",) * 3)}, [Acquisition("x", 0, 90)], 2.0, False)
    assert not in_ms.stretches and "in seconds" in in_ms.notes[0]


def test_only_discharges_are_read_from_events(tmp_path):
    rows = ["4\tn/a\tSpike.", "9\t2\tblink", "12\t3\tIED left", "15\t0\tno spike", "18\t0\tvaried"]
    path = tmp_path / "sub-01/func/sub-01_task-rest_run-01_events.tsv"
    write(path, "\n".join(["onset\tduration\ttrial_type", *rows]))
    found = find_discharges([tmp_path], "sub-01_task-rest_run-1")
    assert (found.onsets_s, found.durations_s, found.trial_types) == ((4, 12), (0, 3), ("spike", "ied_left"))
    assert "blink, no_spike, varied" in found.notes[0]
    assert find_discharges([tmp_path], "sub-01_task-rest_run-1", ["Blink"]).onsets_s == (9,)
    write(path, "onset\tduration\n4\t0\nn/a\t0\n")
    assert "line 3" in find_discharges([tmp_path], "sub-01_task-rest_run-1").fault


def test_the_api_takes_events():
    image, events = image_of(responding(healthy(0), LEFT, SPIKES)), pd.DataFrame({"Onset": SPIKES, "trial_type": "S1"})
    result = bids_epiloc.analyse(image, 2.0, method="eeg", events=events, trial_types="S1")
    assert near(result.focus.peak_mni, LEFT)
    assert result.z_map().get_fdata().max() == pytest.approx(result.candidates[0].strength.value, abs=0.01)
    with pytest.raises(DataError, match="'soon' is not a number"):
        bids_epiloc.analyse(image, 2.0, method="eeg", events=pd.DataFrame({"onset": ["soon"]}))


def test_the_app_follows_the_events_and_the_blind_verdict_does_not(tmp_path, monkeypatch):
    data, raw, out = dataset(tmp_path / "data"), dataset(tmp_path / "elsewhere/raw", "raw"), tmp_path / "out"
    sidecar = {"RepetitionTime": 2.0, "StartTime": 4.0}
    add_run(data, responding(healthy(0), LEFT, SPIKES), "sub-01_task-rest_run-1", sidecar=sidecar)
    add_run(data, healthy(1), "sub-01_task-rest_run-2")
    events = write(raw / "sub-01/func/sub-01_task-rest_run-1_events.tsv", table(np.add(SPIKES, 4), "S1"))
    write(data / "participants.tsv", "participant_id\tgroup\tside\tlobe\nsub-01\tpatient\tleft\ttemporal\n")
    words = [data, out, "participant", "--raw-dir", raw, "--dummy-scans", 2, "--trial-type", "S1", "--method"]
    add_electrodes(raw, {"A1": LEFT}, "MNI152Lin")
    app(*words, "epiloc", "eeg")
    assert read_tsv(contacts := out / "sub-01/func/sub-01_desc-eeg_contacts.tsv")["candidate1_t"][0] > 5
    told, blind = verdict(out, method="eeg"), verdict(out)
    assert near(told["Focus"]["PeakMNI"], LEFT) and told["Candidates"][0]["Agreement"]["PeakSeconds"] == 5
    assert [run["Reason"] for run in told["Runs"]] == [None, "it has no discharges"]
    assert blind["Runs"][0]["Discharges"][0]["OnsetSeconds"][0] == SPIKES[0] - 4
    assert blind["Candidates"][0]["Agreement"]["R"] > 0.6 and blind["Candidates"][0]["Agreement"]["P"] < 0.05
    page = (out / "sub-01.html").read_text()
    assert page.count('class="discharge"') == len(SPIKES) * page.count('class="agreement"') > 0
    app(data, out, "group")
    assert "\tTP\t" in (out / "group/desc-eeg_outcomes.tsv").read_text()

    before = contents(out, "sub-01/func/*_run-*desc-[ie][cp]*")
    monkeypatch.setattr("bids_epiloc.workflow.loading.Loader.load", lambda *_: pytest.fail("a scan was read again"))
    monkeypatch.setattr("bids_epiloc.workflow.session.write_report", lambda *_: None)
    write(events, "onset\tduration\nsoon\t0\n")
    assert "desc-eeg_verdict.json was removed" in app(*words, "epiloc").err and not contacts.exists()
    after = verdict(out)
    assert "No discharges are drawn" in after["Runs"][0]["Notes"][-1] and "Agreement" not in after["Candidates"][0]
    assert [own["Score"] for own in after["Candidates"]] == [own["Score"] for own in blind["Candidates"]]
    assert before and contents(out, "sub-01/func/*_run-*desc-[ie][cp]*") == before
    assert "'soon' is not a number" in app(*words, "eeg", expect=65).err
