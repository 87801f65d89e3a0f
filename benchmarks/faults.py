"""Sends a million parts through the seeded simulation of faults. A seed replays its run exactly."""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from rigs.simulation import FAULTS, ordeal

PARTS_PER_SEED = 5000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help=f"each has {PARTS_PER_SEED} parts")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    parts, broken, outcomes, faults = 0, Counter(), Counter(), Counter()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        # A third of the belts have no encoder. In a quarter of the runs, two faults are at work at most times.
        every_s = 0.7 if seed % 4 == 3 else 2.5
        # One camera in seven has no timestamps. Such a one needs a trigger wire that is free of noise.
        stamps = seed % 7 != 6
        chosen = [fault for fault in FAULTS if stamps or fault != "stray frames"]
        options = {"encoder": seed % 3 != 2, "stamps": stamps, "faults": chosen, "fault_every_s": every_s}
        world, calm_share = ordeal(seed, PARTS_PER_SEED, **options)
        violations = world.violations() + Counter({"no return to normal sorting": int(calm_share < 1)})
        if violations:
            print(f"seed {seed}: {dict(violations)}", flush=True)
        parts += world.fed
        broken += violations
        outcomes += world.outcomes()
        faults += world.injected
    print(f"Simulated: {parts} parts, {faults.total()} faults of {len(faults)} kinds, {outcomes.total()} records")
    for outcome, count in outcomes.most_common():
        print(f"{count:9} {outcome}")
    print(f"Broken promises: {dict(broken) or 'none'}")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
