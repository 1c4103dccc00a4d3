"""The day's density and the true airspeed, from whatever air data a log has."""

import functools

import jax
import numpy as np
import scipy

from jaxsim.logs.series import Log, Series
from jaxsim.model.atmosphere import atmosphere

_GAS_CONSTANT = 287.05287  # J/(kg·K)
_HEAT_RATIO = 1.4
_USUAL_ALTITUDE = 2000.0  # m, with its density in kg/m³ near 1
_SMOOTHING = 5  # s
_WIDEST_DAY = 0.2  # share of the standard density: beyond it two airspeeds simply disagree


@functools.cache
def _standard() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Altitudes with their density and pressure. A table, so that a new log compiles nothing."""
    altitude = np.arange(-1000.0, 25_001.0, 20.0)
    with jax.ensure_compile_time_eval():
        air = jax.jit(atmosphere)(altitude)
    return altitude, np.asarray(air.density, float), np.asarray(air.pressure, float)


def standard_air(altitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Density in kg/m³ and pressure in Pa."""
    altitudes, density, pressure = _standard()
    return np.interp(altitude, altitudes, density), np.interp(altitude, altitudes, pressure)


def _impact_pressure(mach: np.ndarray) -> np.ndarray:
    """As a share of the static pressure: isentropic, or Rayleigh's behind a shock."""
    fast = np.maximum(mach, 1)
    shocked = 166.92158 * fast**7 / (7 * fast**2 - 1) ** 2.5
    return np.where(mach < 1, (1 + 0.2 * mach**2) ** 3.5, shocked) - 1


def _mach(calibrated: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    sea_density, sea_pressure = standard_air(np.zeros(1))
    sound = np.sqrt(_HEAT_RATIO * sea_pressure / sea_density)
    impact = sea_pressure * _impact_pressure(np.abs(calibrated) / sound)
    machs = np.linspace(0, 7, 7001)
    return np.sign(calibrated) * np.interp(
        np.sqrt(impact / pressure), np.sqrt(_impact_pressure(machs)), machs
    )


def altitude_at(log: Log, time: np.ndarray) -> np.ndarray:
    """m, from the altitude, or else the static pressure, or else a usual one."""
    if "altitude_m" in log:
        return log.series["altitude_m"].at(time)
    if "static_pressure_Pa" in log:
        altitudes, _, pressures = _standard()
        return np.interp(-log.series["static_pressure_Pa"].at(time), -pressures, altitudes)
    return np.full(len(time), _USUAL_ALTITUDE)


def _pressure_at(log: Log, time: np.ndarray) -> np.ndarray:
    if "static_pressure_Pa" in log:
        return log.series["static_pressure_Pa"].at(time)
    return standard_air(altitude_at(log, time))[1]


def density_ratio(log: Log) -> Series | None:
    """The density over the standard one at the log's altitude, if the log tells it."""
    series = log.series
    time = np.unique(np.round(log["time_s"]))
    density, standard_pressure = standard_air(altitude_at(log, time))
    pressure = _pressure_at(log, time)

    def mean(name: str) -> np.ndarray:
        return series[name].thinned(1.0).at(time)

    if "density_kg_m3" in log:
        ratio = mean("density_kg_m3") / density
    elif "temperature_K" in log:
        ratio = pressure / (_GAS_CONSTANT * mean("temperature_K") * density)
    elif "airspeed_m_s" in log and "indicated_airspeed_m_s" in log:
        mach = _mach(mean("indicated_airspeed_m_s"), pressure)
        ratios = _HEAT_RATIO * pressure * (mach / mean("airspeed_m_s").clip(1)) ** 2 / density
        if abs(np.median(ratios) - 1) > _WIDEST_DAY:
            return None
        ratio = np.full(len(time), np.median(ratios))
    elif "static_pressure_Pa" in log:
        ratio = pressure / standard_pressure
    else:
        return None
    return Series(time, scipy.ndimage.uniform_filter1d(ratio, _SMOOTHING, mode="nearest"))


def temperature_offset(altitude: np.ndarray, density: np.ndarray) -> np.ndarray:
    """K above the standard day's, at which the standard pressure gives this density."""
    standard, pressure = standard_air(altitude)
    return pressure / _GAS_CONSTANT * (1 / density - 1 / standard)


def with_true_airspeed(log: Log, ratio: Series | None) -> Log:
    """With `airspeed_m_s` in place of the indicated airspeed, which is taken as calibrated."""
    series = dict(log.series)
    if (indicated := series.pop("indicated_airspeed_m_s", None)) and "airspeed_m_s" not in series:
        time = indicated.time
        pressure = _pressure_at(log, time)
        density = standard_air(altitude_at(log, time))[0] * (ratio.at(time) if ratio else 1)
        sound = np.sqrt(_HEAT_RATIO * pressure / density)
        series["airspeed_m_s"] = indicated.with_values(sound * _mach(indicated.values, pressure))
    return log.with_series(series)
