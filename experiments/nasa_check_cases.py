"""NASA's six-degree-of-freedom check cases 1 to 3: a dropped sphere and a tumbling brick.

    python experiments/nasa_check_cases.py FOLDER

FOLDER holds case01*.csv to case03*.csv: simulator 04 of nasa/simupy-flight in SI units, with the
columns named below.
"""

import sys
from pathlib import Path

import jax
import numpy as np
from scipy.spatial.transform import Rotation

import jaxsim as js

COLUMNS = ("t_s", "alt_m", "phi_rad", "theta_rad", "psi_rad", "p_rad_s", "q_rad_s", "r_rad_s")
CHANNELS = ("altitude_m", "roll_rad", "pitch_rad", "yaw_rad", "p_rad_s", "q_rad_s", "r_rad_s")
# The cases fly over a rotating Earth. This is its gravity there, less the centrifugal part.
GRAVITY = 9.7544

SPHERE = {
    "mass": 14.5939029372,
    "inertia": dict.fromkeys(("xx", "yy", "zz"), 4.880944613990913),
    "reference": {"area": 0.01824146545248, "span": 0.1524, "chord": 0.1524},
}
BRICK = {
    "mass": 2.2679618958554433,
    "inertia": {
        "xx": 0.0025682174740871856,
        "yy": 0.008421011037623674,
        "zz": 0.009754655939227481,
    },
    "reference": {"area": 0.0206449135488, "span": 0.101598984, "chord": 0.203201016},
}
DAMPING = {"Cl": {"p": -1}, "Cm": {"q": -1}, "Cn": {"r": -1}}
CASES = {
    1: (SPHERE, {}, (0, 0, 0)),
    2: (BRICK, {}, (10, 20, 30)),
    3: (BRICK, DAMPING, (10, 20, 30)),
}


def errors(case, rows):
    """The greatest differences from NASA's rows, which hold COLUMNS at multiples of 0.1 s."""
    body, coefficients, rates = CASES[case]
    aircraft = js.load_aircraft({"format": 1, **body, "coefficients": coefficients})
    flight = js.rollout(
        aircraft,
        js.make_state(aircraft, airspeed=0, altitude=9144, rates=np.radians(rates)),
        js.make_controls(aircraft),
        environment=js.make_environment(gravity=GRAVITY),
        steps=6000,
        dt=0.005,
        save_every=20,
    )
    ours = np.stack([flight[name] for name in CHANNELS], -1)[np.round(rows[:, 0] * 10).astype(int)]
    theirs = rows[:, 1:]
    mine, nasa = (Rotation.from_euler("ZYX", each[:, 3:0:-1]) for each in (ours, theirs))
    return {
        "height, m": np.abs(ours - theirs)[:, 0].max(),
        "attitude, °": np.degrees((mine.inv() * nasa).magnitude()).max(),
        "body rates, °/s": np.degrees(np.abs(ours - theirs)[:, 4:]).max(),
    }


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for number in CASES:
        (path,) = Path(sys.argv[1]).glob(f"case0{number}*.csv")
        table = np.genfromtxt(path, delimiter=",", names=True)
        found = errors(number, np.stack([table[name] for name in COLUMNS], -1))
        print(f"case {number}:", "; ".join(f"{name} {error:.3g}" for name, error in found.items()))
