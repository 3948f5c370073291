"""Both generators make every form and every look-alike, with the properties that their names promise."""

import numpy as np
import pytest
from support import app, healthy, read_tsv, tool, verdict

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.zones import zones
from bids_epiloc.simulation import backgrounds, cases
from bids_epiloc.simulation.focus import Dose, plant
from bids_epiloc.simulation.forms import TESTING, TRAINING, draw_disease
from bids_epiloc.simulation.kinds import FORMS, LOOK_ALIKES

DOSE = Dose(4000, 2, 6)
both = pytest.mark.parametrize("generator", [TRAINING, TESTING], ids=["training", "testing"])


@both
def test_every_form_lies_and_spreads_as_its_name_says(generator):
    rng = np.random.default_rng(0)
    diseases = {form: draw_disease(form, generator, rng, healthy().mask, DOSE) for form in FORMS}
    patches = {form: disease.foci[0].patch for form, disease in diseases.items()}
    assert patches["compact"].volume_mm3 == pytest.approx(4000, rel=0.3) and patches["large"].volume_mm3 > 12000
    assert abs(patches["mesial-wall"].peak_mm[0]) <= 15
    assert zones().sensorimotor.flat[patches["sensorimotor"].voxels].mean() > 0.4
    assert (zones().hypothalamic | zones().periventricular).flat[patches["deep"].voxels].mean() > 0.5
    assert diseases["lesion"].lesion.flat[patches["lesion"].voxels].mean() > 0.5
    assert {focus.patch.side for focus in diseases["bilateral"].foci} == {"left", "right"}
    opposite = diseases["mirrored"].foci[0].network.weight.flat[grid.mirror()[patches["mirrored"].voxels]]
    assert 0.2 < opposite.max() < 0.87
    assert diseases["spreading"].foci[0].network.weight.max() >= 0.3


@both
def test_only_a_share_of_the_discharges_reaches_the_network(generator):
    rng = np.random.default_rng(1)
    (focus,) = draw_disease("mirrored", generator, rng, healthy().mask, Dose(4000, 2, 1.5)).foci
    events = focus.timing(6000, 0.4, rng)
    assert events.spread.sum() / events.response.sum() == pytest.approx(0.4, abs=0.12)
    events, scan, voxel = focus.discharge(190, rng), healthy(), focus.network.weight.argmax()
    column = grid.columns(scan.mask)[voxel]
    change = (plant(scan, [(focus, events)]).data - scan.data)[:, column] / scan.baseline[column]
    response = events.at(np.arange(95) * 2.0 - focus.network.delay_s.flat[voxel], spread=True)
    assert change == pytest.approx(0.02 * focus.sign * focus.network.weight.flat[voxel] * response, abs=5e-4)


@both
def test_every_look_alike_changes_its_own_place_most(generator):
    scan, rng = healthy(), np.random.default_rng(2)
    assert tuple(generator.look_alikes) == LOOK_ALIKES
    for kind, make in generator.look_alikes.items():
        made = make(scan, rng, rng)
        change = (made.scan.data / made.scan.baseline - scan.data / scan.baseline).std(axis=0)
        assert change[made.where[scan.mask]].mean() > 0.001 > 100 * np.median(change), kind


def test_a_look_alike_keeps_its_place_over_runs_but_not_its_timing():
    runs = cases.with_look_alike([healthy(0), healthy(1)], "malformation", np.random.default_rng(3))
    inside = runs[0].look_alikes[healthy().mask]
    added = [(run.scan.data - healthy(number).data)[:, inside].mean(axis=1) for number, run in enumerate(runs)]
    assert (runs[0].look_alikes == runs[1].look_alikes).all() and abs(np.corrcoef(added)[0, 1]) < 0.6


def test_one_volume_in_twelve_is_spoilt_and_its_displacement_says_so():
    spoilt = backgrounds.with_spoilt_volumes(healthy(), np.random.default_rng(4))
    changed = (spoilt.data != healthy().data).any(axis=1)
    assert changed.sum() == 95 // 12 and (changed == (spoilt.fd_mm > 1)).all()


def test_simulate_offers_forms_and_look_alikes_that_the_app_reads(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    planted = ["--form", "lesion", "bilateral", "--look-alike", "vein", "--amplitude", 3, "--rate", 4, "--volume", 5]
    tool("simulate", data, "--patients", 2, "--controls", 1, "--runs", 1, "--volumes", 95, *planted)
    table = read_tsv(data / "participants.tsv").set_index("participant_id")
    assert table.at["sub-planted02", "side"] == "bilateral" and table.at["sub-control01", "look_alike"] == "vein"
    app(data, out, "participant", "--participant-label", "planted01")
    found = verdict(out, "sub-planted01")
    assert found["Verdict"] == "localized" and found["Candidates"][0]["InLesion"] > 0.5
