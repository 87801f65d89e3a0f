"""Leaves each real type out of the identity check's training. Does it go to recheck, and can it be taught?

The second look starts from the bundled one, and never sees the type. The student is the parts' own, with that name
taken away. So it still finds such parts, and must give them a wrong name: the worst case for the second look.
"""

import argparse
import os
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from identity import PARTS, fate, show
from sortline_hardware.pictures import read_picture
from sortline_service.teaching import teach
from sortline_service.vision import Detector
from sortline_service.vision.model_file import Model, bundled_embedder
from sortline_training.collage import Variation
from sortline_training.crops import Crops
from sortline_training.datasets import open_dataset
from sortline_training.material import prepare_material
from sortline_training.methods import DEFAULT
from sortline_training.school import Budget, School
from sortline_training.tuning import add_identity

_TAUGHT_FROM = 40


def quiet(*_):
    pass


def without(dataset, name):
    gone, examples = dataset.types.index(name), []
    for example in dataset.examples:
        if gone not in example.labels[:, 0]:
            labels = example.labels.copy()
            labels[:, 0] -= labels[:, 0] > gone
            examples.append(replace(example, labels=labels))
    return replace(dataset, types=[other for other in dataset.types if other != name], examples=examples)


def train(dataset, crop_count, work):
    material = prepare_material(dataset, 320, Variation(stretch=0.12), work, quiet)
    school, crops = School(material, 0, quiet), Crops(material, quiet)
    student = school.successor(Model.read(PARTS), DEFAULT.schooling, Budget(epochs=0.1))
    embedder = school.embedder(crops, bundled_embedder(), Budget(epochs=crop_count / len(material.learnt)))
    return add_identity(school.export(student), school.export(embedder), crops, material, quiet)


def singles(dataset, split):
    return [(dataset.types[int(one.labels[0, 0])], one.path) for one in dataset.split(split) if len(one.labels) == 1]


def trial(dataset, name, model):
    paths = [path for truth, path in singles(dataset, "train") if truth == name]
    paths = paths[:: len(paths) // _TAUGHT_FROM][:_TAUGHT_FROM]
    taught = teach(model, name, [partial(read_picture, path) for path in paths], None)
    print(f"{name}: teaching " + (f"gives {taught.verdict()}" if taught.model else f"is refused: {taught.refusal()}"))
    for when, tried in (("left out", model), ("taught", taught.model)):
        if tried:
            detector, fates = Detector.of(tried), defaultdict(Counter)
            for truth, path in singles(dataset, "val"):
                fates["itself" if truth == name else "the others"][fate(detector, read_picture(path), {truth})] += 1
            for whose, counted in sorted(fates.items()):
                show(f"{name} {when}: {whose}", counted)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*", help="by default, each in turn")
    parser.add_argument("--crops", type=int, default=250_000, help="that each second look learns from")
    parser.add_argument("--work", type=Path, default=Path("runs/left-out"), help="for checkpoints")
    arguments = parser.parse_args()
    if not os.environ.get("SORTLINE_DATA"):
        parser.error("set SORTLINE_DATA to the folder of real photographs; see docs/development.md")
    dataset = open_dataset(Path(os.environ["SORTLINE_DATA"]) / "parts")
    for name in arguments.types or dataset.types:
        model = train(without(dataset, name), arguments.crops, arguments.work)
        model.write(arguments.work / f"{name}.sortline")
        trial(dataset, name, model)


if __name__ == "__main__":
    main()
