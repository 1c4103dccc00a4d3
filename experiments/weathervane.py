"""The trainer on a pivot in a wind tunnel, free only in pitch.

    python experiments/weathervane.py [PICTURE]

No damping is written into the aircraft. It comes from the tail's own velocity as it swings: give
every surface the CG's velocity instead, and the swing hardly dies.
"""

import sys

import numpy as np
from scipy.integrate import solve_ivp

import jaxsim as js

DENSITY = 1.225  # kg/m³


def pitch_acceleration(aircraft, airspeed, pitch, rate, own_velocity=True):
    rates = (0.0, float(rate) * own_velocity, 0.0)
    moment = js.coefficients(aircraft, airspeed=float(airspeed), alpha=float(pitch), rates=rates).Cm
    area, _, chord = map(float, aircraft.reference)
    moment = float(moment) * 0.5 * DENSITY * airspeed**2 * area * chord
    return moment / np.asarray(aircraft.inertia)[1, 1] - float(aircraft.angular_damping) * rate


def frequency_and_damping(aircraft, airspeed, own_velocity=True, nudge=1e-3):
    """Of small swings: rad/s, and the ratio."""
    stiffness = -pitch_acceleration(aircraft, airspeed, nudge, 0, own_velocity) / nudge
    damping = -pitch_acceleration(aircraft, airspeed, 0, nudge, own_velocity) / nudge
    return np.sqrt(stiffness), damping / (2 * np.sqrt(stiffness))


def release(aircraft, airspeed, own_velocity=True, degrees=10.0, seconds=3.0):
    """Time in s and pitch in degrees."""

    def motion(_, state):
        return state[1], pitch_acceleration(aircraft, airspeed, *state, own_velocity)

    time = np.linspace(0, seconds, 601)
    path = solve_ivp(
        motion, (0, seconds), [np.radians(degrees), 0], t_eval=time, rtol=1e-6, atol=1e-8
    )
    return time, np.degrees(path.y[0])


if __name__ == "__main__":
    from matplotlib.figure import Figure

    trainer, figure = js.load_aircraft("trainer"), Figure(layout="constrained")
    axes = figure.subplots()
    for speed, own in ((30, True), (44, True), (70, True), (44, False)):
        label = f"{speed} m/s, " + ("each point's velocity" if own else "the CG's velocity")
        print(
            "{}: {:.2f} rad/s, damping ratio {:.3f}".format(
                label, *frequency_and_damping(trainer, speed, own)
            )
        )
        axes.plot(*release(trainer, speed, own), "-" if own else "k:", label=label)
    axes.set(xlabel="time, s", ylabel="pitch, °", title="The weathervane rig, released from 10°")
    figure.legend(loc="outside lower center", ncols=2)
    if len(sys.argv) > 1:
        figure.savefig(sys.argv[1])
