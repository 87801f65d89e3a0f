import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sortline_service.vision import Detection
from sortline_service.vision.model_file import BUNDLED, Model, Thresholds
from sortline_training.average_precision import Truth, average_precision, by_score
from sortline_training.evaluation import Observation, choose_thresholds, score
from sortline_training.report import bounds

MANIFEST = Model.read(BUNDLED).manifest.model_copy(update={"thresholds": Thresholds()})


def observed(truth, named, certainty, x=100, ignored=False):
    found = [Detection(named, certainty, (x, 100, x + 100, 200), 1, certainty)]
    return Observation(Path(), (640, 480), [Truth(truth, (100, 100, 200, 200), ignored)], found, found)


@pytest.mark.parametrize("more", [[], [observed("A", "A", 1, ignored=True)]])
def test_scores(more):
    # For A, a wrong name ranks first and half are found: AP 0.5 x 51/101. For B, one of two is found.
    pictures = [
        observed("A", "A", 0.95),
        observed("B", "A", 0.99),
        observed("A", "A", 0.5, 300),
        observed("B", "B", 0.8),
    ]
    figures = score(pictures + more, MANIFEST)
    assert figures["map50"] == figures["map50_95"] == pytest.approx(0.75 * 51 / 101, abs=1e-4)
    assert (figures["precision"], figures["recall"]) == (0.5, 0.5)
    assert (figures["types"]["B"]["precision"], figures["types"]["B"]["recall"]) == (1, 0.5)
    assert figures["single_part"] == {"right": 1 + len(more), "wrong": 1, "recheck": 2}


def test_cocos_reference_answer(real_data):
    labels, results = (json.loads(path.read_text()) for path in sorted((real_data / "map").glob("*.json")))
    pictures = defaultdict(lambda: ([], []))
    for entry in labels["annotations"] + results:
        x, y, width, height = entry["bbox"]
        name, box = str(entry["category_id"]), (x, y, x + width, y + height)
        if "score" in entry:
            pictures[entry["image_id"]][1].append(Detection(name, entry["score"], box, 1, 1))
        else:
            pictures[entry["image_id"]][0].append(Truth(name, box, bool(entry["iscrowd"])))
    curves = np.array(list(average_precision([pictures[image] for image in sorted(pictures)]).values()))
    assert [curves.mean(), curves[:, 0].mean(), curves[:, 5].mean()] == pytest.approx(
        [0.504581, 0.696973, 0.572982], abs=2e-6
    )


def test_thresholds_give_up_twenty_parts_to_avoid_one_wrong_bin():
    held_out = [observed("B", "A", 0.96), *[observed("A", "A", 0.96)] * 20, *[observed("A", "A", 0.985)] * 50]
    assert choose_thresholds({0.25: held_out}, MANIFEST).certainty == 0.98


def test_thresholds_look_for_faint_neighbours_if_that_avoids_a_wrong_bin():
    one = observed("A", "A", 1)
    hidden = replace(one, truth=[*one.truth, Truth("B", (120, 100, 220, 200))])
    noticed = replace(hidden, found=[*one.found, Detection("B", 0.12, (120, 100, 220, 200), 0.12, 1)])
    assert choose_thresholds({0.25: [one, hidden], 0.1: [one, noticed]}, MANIFEST).present == 0.1


def test_faint_neighbours_are_ignored_only_if_that_saves_more_than_a_wrong_bin_costs():
    one = observed("A", "A", 1)
    haunted = replace(one, found=[*one.found, Detection("B", 0.12, (120, 100, 220, 200), 0.12, 1)])
    for count, present in ((20, 0.1), (40, 0.25)):
        assert choose_thresholds({0.25: [one] * count, 0.1: [haunted] * count}, MANIFEST).present == present


def test_an_unseen_neighbour_does_not_raise_the_certainty():
    one = observed("A", "A", 0.96)
    hidden = replace(one, truth=[*one.truth, Truth("B", (120, 100, 220, 200))])
    assert choose_thresholds({0.25: [one] * 20 + [hidden]}, MANIFEST).certainty == 0.95


def test_confidence_bounds():
    assert bounds(0, 100) == pytest.approx((0, 0.037), abs=1e-3)
    assert bounds(50, 100) == pytest.approx((0.404, 0.596), abs=1e-3)


def test_the_curves_follow_the_least_score():
    pictures = [observed("A", "A", 0.9), observed("A", "A", 0.6, 300), observed("A", "A", 0.4), observed("A", "A", 0.2)]
    curves = by_score([(one.truth, one.faint) for one in pictures])
    at = {score: np.abs(np.array(curves["score"]) - score).argmin() for score in (0.95, 0.75, 0.3, 0.1)}
    assert [curves["recall"][index] for index in at.values()] == [0, 0.25, 0.5, 0.75]
    assert [curves[key][at[0.1]] for key in ("precision", "F1")] == [0.75, 0.75]
