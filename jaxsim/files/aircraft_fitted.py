"""The keys of an aircraft file that `fit` writes: `corrections` and `fitted`."""

import dataclasses

import numpy as np

from jaxsim.airframe.aircraft import Aircraft
from jaxsim.airframe.fitted import Estimate, Fitted, Provenance
from jaxsim.checks import InputError, located, require_known
from jaxsim.files.aircraft_format import AircraftFile, FittedEntry
from jaxsim.model.corrections import COEFFICIENTS, VARIABLES, with_corrections


def _corrections(file: AircraftFile) -> dict[str, float]:
    if file.corrections and file.coefficients is not None:
        raise InputError(
            "they are for an aircraft without `coefficients`: change its terms instead"
        )
    gains = {}
    for coefficient, terms in file.corrections.items():
        require_known("coefficient", coefficient, COEFFICIENTS)
        for term, gain in terms.items():
            variables = term.replace(" ", "").split("*")
            for variable in variables:
                require_known("variable", variable, (*VARIABLES, *file.surfaces))
            gains[f"{coefficient}.{'*'.join(variables)}"] = gain
    return gains


def _fitted(entry: FittedEntry) -> Fitted:
    count = len(entry.parameters)
    correlation = np.eye(count)
    if entry.correlation:
        if list(map(len, entry.correlation)) != list(range(1, count + 1)):
            raise InputError(
                "correlation must hold a row for each parameter, up to the diagonal: remove it if "
                "you changed the parameters"
            )
        correlation[np.tril_indices(count)] = np.concatenate(entry.correlation)
        # Rounding in the file may have taken a variance below zero.
        variances, axes = np.linalg.eigh(correlation, UPLO="L")
        correlation = (axes * variances.clip(1e-9)) @ axes.T
    std = np.array([std for _, std in entry.parameters.values()])
    for name, (value, _) in entry.calibration.items():
        if name.startswith("scale.") and not value:
            raise InputError(f"calibration.{name} cannot be 0: remove it")
    return Fitted(
        {name: Estimate(*x) for name, x in entry.parameters.items()},
        correlation * std * std[:, None],
        {name: Estimate(*x) for name, x in entry.calibration.items()},
        entry.noise,
    )


def with_what_was_fitted(aircraft: Aircraft, file: AircraftFile) -> Aircraft:
    with located("corrections"):
        aircraft = with_corrections(aircraft, _corrections(file))
    with located("fitted"):
        fitted = None if file.fitted is None else _fitted(file.fitted)
    return dataclasses.replace(aircraft, provenance=Provenance(fitted))
