"""All that the Classify dock does, from a script with no viewer at all."""

import logging
from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.errors import ALLOW_MISMATCH
from napari_mrs.viewer.messages import worded
from napari_mrs.viewer.session import Session, Worker
from viewer_driving import dice


def started(*values):
    session = Session()
    for value in values:
        session.open(value)
    classifier = session.start_classifier()
    session.wait()
    return session, classifier


def test_a_script_picks_inputs_paints_and_thresholds(prostate):
    session, classifier = started(prostate)
    tumour, organ = prostate.truth["truth"].array > 0, prostate.mask.array > 0
    assert classifier.choice.name == "sfcm-svm"
    classifier.use_channel("kep", False)
    strokes = session.drawings.start_strokes("normal, tumour")
    session.wait()
    assert (classifier.choice.name, session.result) == ("svm", None)
    assert "paint" in classifier.problem.problem

    strokes.array[::3, ::3] = (organ * (1 + tumour))[::3, ::3]
    session.drawings.edited(strokes)
    session.wait()
    assert list(session.result.provenance["channels"]) == ["t2", "adc", "ktrans", "pet"]
    assert dice(session.result.labels == 2, tumour) > 0.7
    assert (session.model, classifier.problem) == (session.case.made_by[0], None)

    marked = np.count_nonzero(session.result.labels == 2)
    classifier.set_threshold(0.99)
    session.wait()
    assert np.count_nonzero(session.result.labels == 2) < marked
    classifier.use_mask("truth")
    session.wait()
    assert session.result is None, "no normal stroke lies inside that mask"


def test_a_method_learns_from_the_outline_or_the_strokes_whichever_is_newer(prostate):
    session, classifier = started(prostate)
    tumour = prostate.truth["truth"].array > 0
    session.outliner.adopt("acceptance", prostate.truth["truth"])
    session.wait()
    classifier.choose_method("svm", spacing_mm=2)
    session.wait()
    assert session.result is None, "an outline starts no fit by itself"
    classifier.classify()
    session.wait()
    assert dice(session.result.labels == 2, tumour) > 0.7

    strokes = session.drawings.start_strokes("normal, tumour")
    strokes.array[0, 0, 0] = 1
    session.drawings.edited(strokes)
    assert np.count_nonzero(classifier.case().truth["truth"].array) == 1
    session.drawings.undo()
    assert classifier.case().truth["truth"] is session.outline


def test_a_script_gets_the_error_and_can_take_its_remedy(brain):
    session, classifier = started(brain)
    classifier.use_model("1.5 T", mrs.train("smm", phantoms.single_voxels(1.5, counts=(6, 6, 6))))
    with pytest.raises(mrs.InputError) as raised:
        session.wait()
    assert (raised.value.remedy, session.result) == (ALLOW_MISMATCH, None)
    classifier.allow_mismatch = True
    classifier.apply_model()
    session.wait()
    assert session.result.mismatches
    session.open(replace(brain, name="next"))
    assert not classifier.allow_mismatch, "that was allowed for one patient only"


def test_the_classes_field_orders_a_tables_labels_as_the_warning_says(tmp_path):
    names = {"normal": "white", "low": "rim", "high": "core"}
    cases = [replace(c, label=names[c.label]) for c in phantoms.single_voxels(3, counts=(5, 5, 5))]
    table = mrs.save(cases, tmp_path / "single.csv")
    session, classifier = started()
    warnings = []
    session.reported.connect(lambda warning: warnings.append(worded(warning)))
    classifier.choose_method("smm")
    for classes, graded in (((), False), (tuple(names.values()), True)):
        session.classes = classes
        classifier.train_on_table(table)
        session.wait()
        assert session.model.graded == graded
    assert session.model.classes == ("white", "rim", "core")
    assert len(warnings) == 1 and "the Classes field" in warnings[0]


def test_a_labelled_table_trains_a_method_that_learns_in_place_of_the_suggested(brain, tmp_path):
    table = mrs.save(phantoms.single_voxels(3, counts=(6, 6, 6)), tmp_path / "single.csv")
    session, classifier = started(brain)
    assert classifier.choice.name == "cni"
    classifier.train_on_table(table)
    session.wait()
    assert (session.model.method.name, session.result.classes) == ("smm", ("normal", "low", "high"))


def test_a_new_job_cancels_the_old_and_only_its_own_warnings_are_passed_on():
    session, got = Session(), []
    session.reported.connect(lambda warning: got.append(warning.problem))

    def work(name):
        logging.getLogger("napari_mrs").warning("about %s", name)
        yield from (f"{name} 1", f"{name} 2")

    worker = Worker(session.workers)
    for name in ("old", "new"):
        worker.run(lambda name=name: work(name), got.append)
    session.wait()
    assert got == ["about new", "new 1", "new 2"]
