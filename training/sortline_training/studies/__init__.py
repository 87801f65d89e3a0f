"""`sortline study`: the two papers' experiments, each with the controls that it lacks."""

from sortline_training.studies.plans import STUDIES
from sortline_training.studies.running import run_study
from sortline_training.studies.tables import write_study

__all__ = ["STUDIES", "run_study", "write_study"]
